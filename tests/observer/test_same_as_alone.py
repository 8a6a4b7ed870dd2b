"""Each program runs without the doctor and under it, and must print the same and end the same."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest
from support import DOCTOR, VERSIONS, environment, slow_but

HOT = "total = 0\nfor number in range(300000):\n    total += number\n"

PROGRAMS = {
    "mocks": """
        import builtins, json, os, time
        from unittest import mock
        import helper
        names = ["os.listdir", "builtins.open", "os.stat", "os.path.isfile"]
        for name in (*names, "time.perf_counter", "json.dumps"):
            with mock.patch(name, return_value=["a.txt"]) as mocked:
                helper.shout(name)
                os.environ["STEP"] = name
            print(name, mocked.call_count)
    """,
    "a module named like one of the standard library's": "import token\nprint(token.OURS)",
    "deep recursion": """
        import copy
        def depth(left):
            return 1 + depth(left - 1) if left else 0
        print(depth(990))
        nested = []
        for _ in range(5000):
            nested = [nested]
        try:
            copy.deepcopy(nested)
        except RecursionError:
            print("caught")
    """,
    "endless recursion that imports": """
        def down():
            try:
                import no_such_module
            except ImportError:
                down()
        try:
            down()
        except RecursionError:
            print("caught")
    """,
    "descriptors": "import os\nprint(os.open(os.devnull, os.O_RDONLY), open(7).read())",
    "a new session": "import os\nos.setsid()\nprint('led')",
    "the order of two streams": """
        import os
        for number in range(400):
            os.write(1 + number % 2, b"%d\\n" % number)
    """,
    "a traceback": "import helper\nhelper.fail()",
    "a traceback from a thread": """
        import helper, threading
        thread = threading.Thread(target=helper.fail, name="worker")
        thread.start()
        thread.join()
    """,
    "a traceback from a hot loop": HOT + "    share = 1 / (number - 250000)\n    total -= 1",
    "a warning from an import": "import warnings\nwarnings.simplefilter('always')\n"
    "import deprecated",
    "variables and names after a hot loop": HOT
    + """
import marshal, pickle, types, weakref
class Thing:
    pass
def later():
    thing = Thing()
    for number in range(300000):
        thing.value = number
    gone = weakref.ref(thing)
    del thing
    return gone()
print(later(), {type(name) for name in globals()}, len(marshal.dumps(later.__code__)) > 0)
""",
    "a fork after a hot loop": HOT
    + "import os\nos.waitpid(os.fork() or os._exit(0), 0)\nprint(total)",
    "its own trace function": HOT
    + """
import sys
events = []
def trace(frame, event, argument):
    events.append((frame.f_code.co_name, event, frame.f_lineno))
    return trace
def traced():
    return len(str(total))
sys.settrace(trace)
traced()
sys.settrace(None)
print(events)
""",
    "locals() as arguments, and in a loop": """
        def area(width, height):
            return width * height
        def build(width=4, height=5):
            given = locals()
            for name in given:
                last = name
            return area(**given), last
        print(build())
    """,
    "the references to an object": """
        import sys, time
        class Resource:
            def __del__(self):
                print("released")
        def main():
            resource = Resource()
            time.sleep(0.05)
            print(sys.getrefcount(resource))
            resource = None; print("after")
        main()
    """,
    "exceptions from a signal handler": """
        import signal, time
        def expire(*_):
            raise TimeoutError
        def work(deadline):
            for _ in iter(lambda: time.monotonic() < deadline, False):
                sum(range(30))
        signal.signal(signal.SIGALRM, expire)
        arrived = 0
        for _ in range(60):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                work(time.monotonic() + 2)
            except TimeoutError:
                arrived += 1
        print(arrived)
    """,
    "the code of a function that is hot": """
        import marshal, threading, time
        def score(items):
            if not items:
                raise ValueError("nothing to score")
            return sum([item * item for item in items])
        def forever():
            while True:
                score(range(5000))
        threading.Thread(target=forever, daemon=True).start()
        for _ in range(30):
            time.sleep(0.01)
            code = marshal.loads(marshal.dumps(score.__code__))
        print(code.co_names, {type(name) for name in score.__code__.co_names})
    """,
    "the interpreter's hooks and the functions of os": """
        import faulthandler, os, pickle, signal, sys, threading
        print(sys.gettrace(), sys.getprofile(), sys.excepthook is sys.__excepthook__)
        print(type(getattr(threading, "excepthook", None)), faulthandler.is_enabled())
        print([type(function) for function in (os._exit, os.kill, os.waitpid)])
        print(pickle.loads(pickle.dumps(os._exit)))
        print([line for line in open("/proc/self/status") if line.startswith("SigBlk")])
        handled = int(open("/proc/self/status").read().partition("SigCgt:")[2].split()[0], 16)
        print([number for number in range(3, 32) if handled >> number - 1 & 1])
        print(threading.active_count())
    """,
    "finalizers run in the thread that allocates": """
        import threading, time
        threads = set()
        class Cycle:
            def __del__(self):
                threads.add(threading.get_ident())
        for _ in range(400):
            for _ in range(20):
                cycle = Cycle()
                cycle.itself = cycle
            time.sleep(0.001)
        print(threads <= {threading.get_ident()})
    """,
    "a profile": """
        import cProfile, pstats
        def work():
            import helper
            return [helper.shout("a") for _ in range(2000)]
        profile = cProfile.Profile()
        profile.runcall(work)
        print(sorted({file for file, _, _ in pstats.Stats(profile).stats if file.endswith(".py")}))
    """,
}


def write_neighbours(programs):
    programs.write(
        "def shout(name):\n    return name.upper()\ndef fail():\n    raise KeyError('x')",
        "helper.py",
    )
    programs.write("import warnings\nwarnings.warn('old', stacklevel=2)", "deprecated.py")
    programs.write("seven", "input.txt")


def run_both(programs, python, words, stdin=b""):
    """What was printed and the exit code, alone and under the doctor."""
    interpreter, report = environment(python) / "bin" / "python", programs.folder / "report.json"
    shell = ["sh", "-c", '"$@" 7<input.txt 2>&1; exit $?', "sh"]
    options = {"cwd": programs.folder, "input": stdin, "stdout": subprocess.PIPE, "timeout": 120}
    alone = subprocess.run([*shell, interpreter, *words], **options)
    observed = subprocess.run(
        [*shell, DOCTOR, "run", "--python", interpreter, "-o", report, *words], **options
    )
    printed = re.search(
        r"(?s)Examining.*?\n(.*?)interference-doctor run has ended", observed.stdout.decode()
    )[1]
    saved = json.loads(report.read_text())
    assert (printed, saved["program"]["exit_code"]) == (alone.stdout.decode(), alone.returncode)
    return saved


PYTHONS = ["python3.7", "python3.10", "python3.11", "python3.13", "python3.14", "free-threaded"]


@pytest.mark.parametrize("python", slow_but(PYTHONS, "python3.11", "python3.14"))
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(programs, python, name):
    write_neighbours(programs)
    if "import token" in PROGRAMS[name]:
        programs.write("OURS = 1", "token.py")
    report = run_both(programs, python, [programs.write(PROGRAMS[name]).name])
    assert report["watch"]["processes"][0]["lines"] == "traced"
    assert not report["skipped"] or report["program"]["exit_code"]


@pytest.mark.parametrize("python", VERSIONS)
def test_stepping_in_a_debugger(programs, python):
    write_neighbours(programs)
    script = programs.write("""
        import os, pdb
        def half(number):
            return abs(number) / 2
        pdb.set_trace()
        value = half(4)
        print(value)
        os.environ["SEEN"] = "1"
    """)
    report = run_both(programs, python, [script.name], stdin=b"s\ns\ns\nnumber = 8\ns\ns\ns\nc\n")
    assert [
        change["location"]["line"] for change in report["changes"] if change["subject"] == "SEEN"
    ] == [7]


def test_coverage_measures_the_same(programs):
    write_neighbours(programs)
    programs.write(
        HOT + "import helper\nif helper.shout('a'):\n    print(total)\nelse:\n    print()"
    )
    measure = ["-m", "coverage", "run", "--branch", "--omit=both.py", "program.py"]
    commands = [measure, ["-m", "coverage", "report", "--show-missing"]]
    script = programs.write(
        f"import subprocess, sys\n[subprocess.run([sys.executable, *c]) for c in {commands}]",
        "both.py",
    )
    report = run_both(programs, "ml", [script.name])
    assert "program.py" in {line["location"]["file"] for line in report["lines"]}


@pytest.mark.slow
def test_an_array_can_be_resized_and_a_compiler_sees_the_same_frames(programs):
    write_neighbours(programs)
    script = programs.write("""
        import cv2, numpy, torch
        from torch._dynamo.utils import counters
        def grow():
            values = numpy.zeros(4)
            values.resize(8)
            return values.shape
        double = torch.compile(lambda values: values * 2, backend="eager")
        print(grow(), double(torch.ones(2)), dict(counters["frames"]), type(cv2.setNumThreads))
    """)
    run_both(programs, "ml", [script.name])


@pytest.mark.slow
@pytest.mark.parametrize("python", ["python3.11", "python3.13"])
def test_a_huge_literal_and_very_many_threads(programs, library, python):
    write_neighbours(programs), library("calm")
    words = "".join(f"    'word{number}',\n" for number in range(200_000))
    threads = "threads = [threading.Thread(target=time.sleep, args=[0.3]) for _ in range(1500)]"
    starts = "[thread.start() for thread in threads]"
    source = f"import calm, threading, time\nWORDS = [\n{words}]\n{threads}\n{starts}"
    report = run_both(programs, python, [programs.write(f"{source}\nprint(len(WORDS))").name])
    assert (report["verdict"], report["skipped"]) == ("clear", [])


def test_the_programs_own_faulthandler_prints_its_dump(programs):
    script = programs.write("import ctypes\n\nctypes.string_at(0)")
    result = programs.run(script, python="python3.11", env={"PYTHONFAULTHANDLER": 1})
    assert "Fatal Python error: Segmentation fault" in result.err
    assert result.finding("unexplained:program")["location"]["line"] == 3


def doctor_on(programs, source, *options, **keywords):
    command = [
        DOCTOR,
        "run",
        "--python",
        environment("python3.11"),
        *options,
        programs.write(source),
    ]
    return subprocess.Popen(command, cwd=programs.folder, text=True, **keywords)


def test_a_slow_reader_gets_all_of_stderr(programs):
    source = """
        import sys
        for number in range(1500):
            print(number, "x" * 70, file=sys.stderr)
        raise KeyError("last")
    """
    with doctor_on(programs, source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as running:
        time.sleep(3)
        lines = running.stderr.read().splitlines()
    assert (sum("xxx" in line for line in lines), lines[-2]) == (1500, "KeyError: 'last'")


def test_a_daemon_writes_after_the_doctor_has_gone(programs):
    source = """
        import os, sys, time
        if not os.fork():
            while not os.path.exists("go"):
                time.sleep(0.05)
            print("late", file=sys.stderr)
    """
    with doctor_on(programs, source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as running:
        running.wait(60)
        (programs.folder / "go").touch()
        assert running.stderr.read().splitlines()[-1] == "late"


def test_the_terminal_can_be_opened_with_stdin_a_pipe(programs):
    script = programs.write(
        "import sys\nprint('on the terminal', sys.stderr.isatty(), file=open('/dev/tty', 'w'))"
    )
    pid, terminal = pty.fork()
    if not pid:
        os.execvp("sh", ["sh", "-c", 'echo | "$@"', "sh", DOCTOR, "run", str(script)])
    seen = b""
    with pytest.raises(OSError):
        while True:
            seen += os.read(terminal, 4096)
    assert (os.waitpid(pid, 0)[1], b"on the terminal True" in seen) == (0, True)


def test_a_crash_after_closing_all_descriptors_spares_the_users_files(programs):
    script = programs.write("""
        import ctypes, os
        if not os.fork():
            os.closerange(3, 4096)
            files = [open(name, "w") for name in ("first", "second")]
            ctypes.string_at(0)
        os.wait()
    """)
    result = programs.run(script, python="python3.11")
    assert [(programs.folder / name).read_text() for name in ("first", "second")] == ["", ""]
    assert (
        result.code,
        "died of SIGSEGV" in result.report["watch"]["failures"][0]["message"],
    ) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("twice", [False, True])
def test_a_save_after_ctrl_c_finishes_unless_it_is_pressed_again(programs, send, twice):
    source = """
        import time
        try:
            print("ready", flush=True)
            time.sleep(600)
        except KeyboardInterrupt:
            time.sleep(4)
            open("checkpoint", "w")
    """
    with doctor_on(
        programs, source, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as running:
        running.stdout.readline()
        send(running.pid, signal.SIGINT)
        assert any("Ctrl-C ends it now" in line for line in running.stderr)
        if twice:
            send(running.pid, signal.SIGINT)
        running.communicate(timeout=60)
    assert (running.returncode, (programs.folder / "checkpoint").exists()) == (3, not twice)


def test_every_run_gets_all_its_input_where_files_must_be_small(programs, library):
    library("rounder", "round_up")
    programs.write("""
        import sys, rounder
        inputs = len(sys.stdin.read()), open(sys.argv[1]).read().strip(), open(7).read()
        print(*inputs, file=open("seen", "a"))
    """)
    programs.write("seven", "input.txt")
    command = (
        f"ulimit -f 1024; {DOCTOR} run --verify --in-place program.py <(echo hello) 7<input.txt"
    )
    subprocess.run(
        ["bash", "-c", command], cwd=programs.folder, input=b"x" * 5_000_000, capture_output=True
    )
    seen = (programs.folder / "seen").read_text().splitlines()
    assert (set(seen), len(seen) > 1) == ({"5000000 hello seven"}, True)
