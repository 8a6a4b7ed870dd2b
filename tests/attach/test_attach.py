import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import psutil
import pytest
from support import DOCTOR, doctor, environment

from interferencedoctor.attach.watching import attach as watch
from interferencedoctor.progress import Progress
from interferencedoctor.rules.report import diagnose

SLEEPER = "import time; print(flush=True); time.sleep({})"


def attach(pid, seconds=1.5):
    return doctor("attach", "--format", "json", "--duration", seconds, pid)


def python(name="demo"):
    return environment(name) / "bin" / "python"


@pytest.mark.timed
def test_a_pinned_main_thread(programs, start):
    process = start(python(), programs.path("pinned.py"), "long")
    result = attach(process.pid)
    findings = result.report["findings"]
    (finding,) = [finding for finding in findings if finding["mechanism"] == "affinity"]
    assert (result.code, finding["severity"]) == (1, "error")
    assert "tvm" in [finding["culprit"], *finding["suspects"]]
    assert "interference-doctor scan" in " ".join(finding["advice"])
    assert len({thread["mask"] for thread in result.report["threads"]}) == 2
    assert any(
        "pinned.py" in frame
        for stack in result.report["program"]["stacks"].values()
        for frame in stack
    )


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize(
    "arguments, prefix", [(["warm"], []), ([], ["taskset", "-c", min(os.sched_getaffinity(0))])]
)
def test_a_harmless_pin_and_a_taskset_are_healthy(programs, start, arguments, prefix):
    process = start(*prefix, python(), programs.path("pinned.py"), "long", *arguments)
    result = attach(process.pid)
    assert (result.code, result.errors) == (0, [])


PINS_ALL = "import os; os.sched_setaffinity(0, [{}]); import cv2, numpy; print(flush=True)\n" + (
    "image, blurred = numpy.ones((2, 999, 999))\nwhile True: cv2.blur(image, (9, 9), blurred)"
)


@pytest.mark.parametrize(
    ("shell", "launcher", "answer"),
    [
        ("bash", "", "pin"),
        ("bash", "taskset -c {}", "taskset started it"),
        ("dash", "", "looks like `taskset`"),
    ],
)
def test_a_mask_that_all_threads_share(start, two_cpus, shell, launcher, answer):
    cpu = min(os.sched_getaffinity(0))
    parent = start(
        shell, "-c", f'{launcher.format(cpu)} "$0" -c "$1"; true', python(), PINS_ALL.format(cpu)
    )
    report = attach(psutil.Process(parent.pid).children()[0].pid, 1).report
    mechanisms = [finding["mechanism"] for finding in report["findings"]]
    assert ("affinity" in mechanisms) == (answer == "pin")
    assert answer == "pin" or answer in str([report["ruled_out"], report["skipped"]])


def test_a_mask_that_the_parent_has_too_is_no_pin(start, two_cpus):
    cpu = min(os.sched_getaffinity(0))
    parent = start(
        "taskset", "-c", cpu, "dash", "-c", '"$0" -c "$1"; true', python(), PINS_ALL.format(cpu)
    )
    report = attach(psutil.Process(parent.pid).children()[0].pid, 1).report
    assert report["findings"] == [] and "its parent has the same" in report["ruled_out"][0]


@pytest.mark.slow
@pytest.mark.timed
def test_pools_that_take_turns_are_a_warning(programs, start, two_cpus):
    process = start(*two_cpus, python(), programs.path("alternating.py"), "long")
    finding = attach(process.pid).finding("spin:unknown")
    assert finding["severity"] == "warning"
    # Samples of native code, where the kernel allows them, tell which of the two it is.
    assert finding["suspects"] == ["numpy"] or {"numpy", "cv2"} <= set(finding["suspects"])


@pytest.mark.slow
def test_a_child_stuck_after_fork(programs, start):
    process = start(python(), programs.path("forked.py"))
    finding = attach(process.pid, 3).finding("fork:sklearn")
    assert finding["location"]["line"] == programs.line("forked.py", "stuck")


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize("threads, errors", [("2", ["oversubscription"]), ("1", [])])
def test_gunicorn_workers(programs, start, two_cpus, threads, errors):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/", listener.fileno()
        command = [
            python("ml"),
            "-m",
            "gunicorn",
            "--workers=2",
            f"--bind=fd://{descriptor}",
            "server:application",
        ]
        env = {
            "OPENBLAS_NUM_THREADS": threads,
            "PYTHONPATH": str(programs.path("")),
            "HOME": str(programs.folder),
        }
        server = start(
            *two_cpus, *command, env=env, pass_fds=[descriptor], stderr=subprocess.STDOUT
        )
    done, answers = threading.Event(), threading.Semaphore(0)

    def ask():
        while not done.is_set():
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                address, timeout=60
            ).close()
            answers.release()

    clients = [threading.Thread(target=ask) for _ in range(4)]
    for client in clients:
        client.start()
    try:
        assert all(answers.acquire(timeout=60) for _ in range(8))
        result = attach(server.pid, 2)
    finally:
        done.set()
        for client in clients:
            client.join()
    assert [id.partition(":")[0] for id in result.errors] == errors
    assert len({thread["process"] for thread in result.report["threads"]}) == 3


@pytest.mark.parametrize(
    "command", [["sh", "-c", "echo; exec sleep 60"], [sys.executable, "-c", SLEEPER.format(60)]]
)
def test_a_process_that_only_sleeps_is_no_pass(start, command):
    result = attach(start(*command).pid, 0.3)
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")


def test_a_process_that_is_gone():
    process = subprocess.Popen(["true"])
    process.wait()
    result = attach(process.pid)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert f"no process {process.pid}" in result.err


def test_a_target_that_ends_gives_a_partial_report(start):
    process = start(sys.executable, "-c", "print(flush=True); input()", stdin=subprocess.PIPE)
    command = [DOCTOR, "attach", "--format", "json", "--duration", "60", str(process.pid)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watching:
        assert "Examining" in watching.stderr.readline()
        process.kill()
        assert "ended while watched" in watching.communicate(timeout=30)[0]
    assert watching.returncode == 3


def test_the_target_outlives_a_killed_doctor(start):
    process = start(sys.executable, "-c", SLEEPER.format(60))
    for delay in (0.2, 0.32):
        command = [DOCTOR, "attach", "--duration", "0.3", str(process.pid)]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as watching:
            watching.stderr.readline()
            time.sleep(delay)
            watching.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 20
    while psutil.Process(process.pid).status() != psutil.STATUS_SLEEPING:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_without_py_spy_the_rest_is_reported(start, monkeypatch):
    process = start(sys.executable, "-c", SLEEPER.format(60))
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    record = watch(process.pid, 0.5, Progress())
    assert [thread.tid for thread in record.threads] == [process.pid]
    assert any(
        gap.check == "stacks" and "pip install py-spy" in gap.reason
        for gap in diagnose(record).skipped
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a process of another user")
def test_another_users_process_is_refused(start):
    process = start("sh", "-c", "echo; exec sleep 60", user=65534)
    result = doctor(
        "attach", process.pid, prefix=["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    )
    assert (result.code, len(result.err.splitlines())) == (2, 1)
    assert "not ours" in result.err


def test_the_busy_thread_is_shown_and_pools_are_not_named_after_the_program(start):
    waits = "".join(
        f"def wait{n}(): time.sleep(60)\nthreading.Thread(target=wait{n}).start()\n"
        for n in range(5)
    )
    work = (
        "def work():\n  while True: cv2.blur(numpy.ones((999, 999)), (9, 9))\n"
        "threading.Thread(target=work).start()\n"
    )
    process = start(
        python(), "-c", f"import threading, time, cv2, numpy\n{waits}{work}print(flush=True)"
    )
    out = doctor("attach", "--duration", 1, process.pid).out
    assert "work (<string>" in out and "(python" not in out.partition("Stacks")[0]


ALTERNATING = """
import cv2, numpy
square, frame = numpy.ones((384, 384), "float32"), numpy.ones((1080, 1920, 3), "uint8")
print(flush=True)
while True:
    square @ square
    cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
"""


@pytest.mark.slow
@pytest.mark.timed
def test_a_finding_goes_once_its_fix_is_in(start, two_cpus):
    def spins(variables):
        process = start(*two_cpus, python(), "-c", ALTERNATING, env=variables)
        findings = attach(process.pid, 3).report["findings"]
        process.kill()
        return [one for one in findings if one["mechanism"] == "spin" and one["severity"] != "note"]

    assert spins(spins({})[0]["fixes"][0]["env"]) == []
