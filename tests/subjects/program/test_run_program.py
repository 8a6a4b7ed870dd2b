"""The program cannot tell that it is observed, and its own troubles are no library's fault."""

import json
import signal
import subprocess

import psutil
import pytest
from support import DOCTOR, TRACE_ONLY, VERSIONS, doctor, environment


def by_number(result):
    return {line["location"]["line"]: line for line in result.report["lines"]}


@pytest.mark.parametrize("python", VERSIONS)
def test_it_runs_as_it_would_alone(programs, python):
    programs.write("import builtins\nbuiltins.CUSTOM = 1", "site/sitecustomize.py")
    script = programs.write("""
        import os, sys, threading
        def count():
            total, lock = 0, threading.Lock()
            def add():
                nonlocal total
                for _ in range(3000):
                    with lock:
                        total += 1
            threads = [threading.Thread(target=add) for _ in range(3)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            return total
        sys.setswitchinterval(1e-5)
        seen = __name__, sys.argv, sys.path, os.getcwd(), input(), CUSTOM, count()
        print(*seen, file=open("seen", "a"))
        print("its own output")
    """)
    env = {"PYTHONPATH": str(programs.folder / "site")}
    plain = [environment(python) / "bin" / "python", script, "--format", "a b"]
    subprocess.run(
        plain, env=env, cwd=programs.folder, input=b"typed\n", check=True, capture_output=True
    )
    result = programs.run(script, "--format", "a b", python=python, env=env, stdin="typed\n")
    alone, observed = (programs.folder / "seen").read_text().splitlines()
    assert observed == alone
    assert (result.code, result.report["program"]["exit_code"]) == (0, 0)
    assert "its own output" in result.err


def test_a_module_and_every_kind_of_worker_are_observed(programs):
    programs.write("import time\ntime.sleep(0.01)", "helper.py")
    programs.write(
        """
        import multiprocessing, subprocess, sys, threading, time
        def work():
            time.sleep(0.01)
        if __name__ == "__main__":
            fork, spawn = map(multiprocessing.get_context, ("fork", "spawn"))
            for make in (threading.Thread, fork.Process, spawn.Process):
                worker = make(target=work)
                worker.start()
                worker.join()
            subprocess.run([sys.executable, "helper.py"])
        """,
        "job.py",
    )
    report = programs.run("--verify", "-m", "job").report
    hits = {
        (line["location"]["file"], line["location"]["line"]): line["hits"]
        for line in report["lines"]
    }
    assert (hits["job.py", 3], hits["helper.py", 2]) == (3, 1)


def test_lines_have_their_own_time_their_library_and_their_shapes(programs):
    script = programs.write("""
        import time
        import numpy
        from cv2 import blur
        def pause():
            time.sleep(0.3)
        pause()
        for size in (600, 600, 700):
            image = numpy.zeros((size, size), "uint8")
            blur(
                image,
                (9, 9),
            )
    """)
    lines = by_number(programs.run(TRACE_ONLY, script))
    assert lines[5]["total_ms"] >= 300 > lines[6]["total_ms"]
    assert (lines[9]["library"], lines[9]["native"], lines[9]["hits"]) == ("cv2", True, 3)
    assert (lines[5]["library"], lines[8]["library"]) == (None, "numpy")
    assert lines[9]["shapes"][0]["shape"] == "600x600"


def test_what_the_user_changes_is_in_the_timeline_and_no_finding(programs):
    script = programs.write("""
        import os
        import numpy
        os.environ["ANSWER"] = "42"
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        numpy.ones(3)
    """)
    report = programs.run(script).report
    own = [
        (change["kind"], change["location"]["line"])
        for change in report["changes"]
        if not change["owner"]
    ]
    assert sorted(own) == [("mask", 4), ("variable", 3)]
    mechanisms = {finding["mechanism"] for finding in report["findings"]}
    assert not mechanisms & {"affinity", "environment"}


@pytest.mark.parametrize(
    "source, code, said",
    [
        ("import numpy\nnumpy.zeros(-1)", 1, "ValueError: negative dimensions"),
        ("import numpy\nimport no_such_module", 1, "ModuleNotFoundError"),
        ("def broken(:", 1, "SyntaxError"),
        ("import os, numpy\nos._exit(7)", 7, ""),
        ("import ctypes, numpy\nctypes.string_at(0)", -signal.SIGSEGV, ""),
    ],
)
def test_a_program_that_fails_by_itself_blames_no_library(programs, source, code, said):
    result = programs.run(programs.write(source))
    assert (result.code, result.errors, result.report["program"]["exit_code"]) == (3, [], code)
    assert said in result.err
    assert "observer" not in result.err


@pytest.mark.parametrize("arguments", [["nothing.py"], ["-m", "no_such_module"], ["."]])
def test_no_program_is_one_line(tmp_path, arguments):
    result = doctor("run", *arguments, cwd=tmp_path)
    assert (result.code, result.err.count("\n"), result.out) == (2, 1, "")
    assert arguments[-1] in result.err


@pytest.mark.slow
def test_duration_stops_an_idle_server_cleanly(programs):
    script = programs.write("""
        import multiprocessing, socket, numpy
        with multiprocessing.Pool(2), socket.create_server(("127.0.0.1", 0)) as server:
            try:
                server.accept()
            finally:
                print("closed")
    """)
    result = programs.run("--duration", "4", "--hang-after", "1", script)
    assert (result.code, result.report["program"]["ended"]) == (0, "stopped by --duration")
    assert "closed" in result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_program_ends_with_the_doctor(programs, number):
    script = programs.write("import os, time\nprint(os.getpid(), flush=True)\ntime.sleep(600)")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [DOCTOR, "run", "--format", "json", script],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        **pipes,
    ) as running:
        program = psutil.Process(
            int(next(line for line in running.stderr if line.strip().isdigit()))
        )
        running.send_signal(number)
        out = running.communicate(timeout=30)[0]
    assert (
        not psutil.wait_procs([program], timeout=5)[1] or program.status() == psutil.STATUS_ZOMBIE
    )
    if number == signal.SIGINT:
        assert json.loads(out)["program"]["ended"] == "interrupted"


def test_what_is_kept_of_a_line_is_bounded(programs):
    script = programs.write("""
        import glob, os, numpy
        values = numpy.ones(100)
        for _ in range(200000):
            values.sum()
        tables = glob.glob(os.environ["INTERFERENCE_DOCTOR_OBSERVE"] + "/*.lines")
        print(max(map(os.path.getsize, tables)))
    """)
    result = programs.run(script)
    assert by_number(result)[4]["estimated"]
    assert int(result.err.split()[-1]) < 50000
