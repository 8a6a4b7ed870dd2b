"""One run tells the same of failures and work, whether it is quiet, observed or traced."""

import contextlib
import subprocess
import sys

import pytest
from support import environment

from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.progress import Progress
from interferencedoctor.subjects.program import surroundings
from interferencedoctor.subjects.program.attribution import Attribution
from interferencedoctor.subjects.program.execution import execute
from interferencedoctor.subjects.program.failures import failures
from interferencedoctor.subjects.program.launch import Launch
from interferencedoctor.subjects.program.measures import metrics_of, side_failures, work_of
from interferencedoctor.subjects.program.options import RunOptions
from interferencedoctor.subjects.program.target import Target
from interferencedoctor.subjects.program.view import watch_of
from interferencedoctor.subjects.program.workspace import InPlaceWorkspace

MODES = [{"quiet": True}, {}, {"traced": True}]
PYTHONS = ["python3.8", "python3.11", "python3.14"]


@pytest.fixture
def run(programs, monkeypatch):
    """Give a function that runs Python with some arguments, and returns the `Attribution`."""
    monkeypatch.chdir(programs.folder)

    def run(*words, python="python3.11", options=None, **launch):
        command = [str(environment(python) / "bin" / "python"), *map(str, words)]
        target = Target(command)
        launch = Launch(target, RunOptions(command, **(options or {})), [], **launch)
        with InPlaceWorkspace(reaper).in_use() as workspace:
            outcome = execute(launch, workspace, reaper, Progress())
        main = surroundings.main_python(outcome.journals, target)
        return Attribution(outcome, surroundings.packages_of(outcome.journals, main))

    with contextlib.closing(Reaper()) as reaper:
        yield run


def lines_of(failures):
    return sorted((failure.location.line, failure.in_thread) for failure in failures)


@pytest.mark.parametrize("python", ["python3.7", *PYTHONS])
def test_a_quiet_run_applies_every_kind_of_fix(programs, run, python):
    programs.write("print('loaded')", "site-packages/heavy.py")
    script = programs.write("""
        import _thread, sys, threading
        import heavy
        def step(done):
            print("step",
                  *[sum(range(3)) for _ in "a"])
            done()
        def last():
            print("last")
        lock = _thread.allocate_lock(); lock.acquire()
        _thread.start_new_thread(step, (lock.release,)); lock.acquire()
        thread = threading.Thread(target=step, args=[last]); thread.start(); thread.join()
        last()
        getattr(heavy, "name", None)
    """)
    outcome = run(
        script,
        python=python,
        quiet=True,
        env={"PYTHONPATH": str(programs.folder / "site-packages")},
        first="print('first')",
        postponed=["heavy"],
        then=[
            ((str(script), 4), "print('each')", True),
            ((str(script), 8), "print('once')", False),
        ],
    ).outcome
    expected = "first step 3 each step 3 each last once last loaded"
    assert outcome.printed.split() == expected.split(), outcome.errors


@pytest.mark.parametrize("python", ["python3.11", "python3.14"])
def test_code_after_a_line_runs_in_every_mode(programs, run, python):
    script = programs.write("for _ in range(2):\n    print('line')\nprint('end')")
    for mode in MODES:
        ran = run(script, python=python, then=[((str(script), 2), "print('fix')", True)], **mode)
        assert ran.outcome.printed.split() == ["line", "fix", "line", "fix", "end"]


@pytest.mark.parametrize("python", ["python3.7", "python3.8", "python3.11"])
@pytest.mark.parametrize("mode", [{"quiet": True}, {"traced": True}], ids=["quiet", "traced"])
def test_a_library_loads_untraced_and_the_users_module_in_it_gets_its_fix(
    programs, run, python, mode
):
    programs.write("import sys, plugin\nprint('loaded')", "site-packages/host.py")
    programs.write("import sys\nprint(sys.gettrace())\nimport host", "site-packages/outer.py")
    plugin = programs.write("print('line')\nprint('end')", "plugin.py")
    script = programs.write("import outer\nprint('main')")
    then = [((str(plugin), 1), "print('fix')", False), ((str(script), 2), "print('last')", False)]
    env = {"PYTHONPATH": str(programs.folder / "site-packages")}
    printed = run(script, python=python, then=then, env=env, **mode).outcome.printed
    assert printed.split() == ["None", "line", "fix", "end", "loaded", "main", "last"]


@pytest.mark.parametrize("python", PYTHONS)
def test_a_quiet_run_keeps_no_tool_in_the_program(programs, run, python):
    script = programs.write("""
        import faulthandler, os, sys
        print(sys.gettrace(), sys.getprofile(), faulthandler.is_enabled())
        print(len(os.listdir("/proc/self/task")))
    """)
    for then in ([], [((str(script), 1), "print(end='')", False)]):
        quiet = run(script, python=python, quiet=True, first="pass", then=then)
        assert quiet.outcome.printed.split() == ["None", "None", "False", "1"]
        assert bool(quiet.journals[0].all("placed")) == bool(then)
        assert [process.lines for process in watch_of(quiet, True).processes] == ["outside"]


@pytest.mark.parametrize("python", PYTHONS)
def test_uncaught_exceptions_of_threads_and_children(programs, run, python):
    programs.write("import ctypes\n" + "\n" * 18 + "ctypes.CDLL('libabsent.so')", "child.py")
    script = programs.write("""
        import _thread, ctypes, multiprocessing, subprocess, sys, threading, time, traceback
        def in_thread(): ctypes.CDLL(None).absent
        def in_raw_thread(): ctypes.CDLL(None).absent
        def in_fork(): ctypes.CDLL(None).absent
        def in_spawn(): ctypes.CDLL(None).absent
        def mistake(): import absent
        def caught():
            try: ctypes.CDLL(None).absent
            except AttributeError: traceback.print_exc()
        if __name__ == "__main__":
            fork, spawn = map(multiprocessing.get_context, ["fork", "spawn"])
            tasks = [(fork.Process, in_fork), (fork.Process, caught), (spawn.Process, in_spawn)]
            tasks += [(threading.Thread, target) for target in (in_thread, mistake, caught)]
            for kind, target in tasks:
                worker = kind(target=target); worker.start(); worker.join()
            _thread.start_new_thread(in_raw_thread, ())
            subprocess.run([sys.executable, "child.py"])
    """)
    for mode in MODES:
        ran = run(script, python=python, **mode)
        watch = watch_of(ran, True)
        assert watch.exit_code == 0
        assert lines_of(watch.failures) == [
            (2, True),
            (3, True),
            (4, False),
            (5, False),
            (20, False),
        ]
        assert lines_of(side_failures(ran, failures(ran))) == [(6, True)]
        work = work_of(ran.outcome)
        assert (work.children_passed, work.children_failed) == (1, 3)


@pytest.mark.parametrize(
    ("failing", "signature"),
    [
        ("raise KeyError('key')", "KeyError: 'key'"),
        ("os.fork() or ctypes.string_at(0); os.wait()", "SIGSEGV"),
        ("stuck.native.deadlock()", "hang"),
        pytest.param("for _ in iter(int, 1):\n        _ += 1", "hang", marks=pytest.mark.slow),
    ],
)
def test_a_failure_is_the_same_in_every_mode(programs, run, library, failing, signature):
    library("stuck")
    helper = f"import ctypes, os, stuck, sys\ndef fail():\n    {failing}"
    programs.write(helper, "helper.py")
    script = programs.write("import helper, sys\nprint('why', file=sys.stderr)\nhelper.fail()")
    options = {"duration": 0.8} if "iter" in failing else {"hang_after": 0.8}
    watches = [watch_of(run(script, options=options, **mode), True) for mode in MODES]
    quiet, observed, traced = (watch.failures[0] for watch in watches)
    assert (quiet.signature, watches[0].said) == (signature, "why")
    assert quiet.is_same_as(observed) and quiet.is_same_as(traced) and observed.is_same_as(traced)
    assert signature == "SIGSEGV" or quiet.location.file == "helper.py"


def test_children_that_the_program_ends_have_not_failed(programs, run):
    script = programs.write("""
        import multiprocessing, time
        with multiprocessing.Pool(2) as pool:
            pool.map_async(time.sleep, [30, 30])
            time.sleep(0.2)
    """)
    quiet = run(script, quiet=True)
    work = work_of(quiet.outcome)
    assert watch_of(quiet, True).succeeded
    assert (work.children_passed, work.children_failed) == (2, 0)


@pytest.mark.parametrize("runner", ["pytest -q -p no:cacheprovider", "pytest -qq", "unittest"])
def test_tests_are_counted_though_stdout_is_hidden(programs, run, runner):
    source = """
        import unittest
        class Some(unittest.TestCase):
            def test_one(self): pass
            def test_two(self): pass
            def test_wrong(self): self.fail()
            def test_absent(self): self.skipTest("absent")
    """
    programs.write(source, "test_some.py")
    work = work_of(run("-m", *runner.split(), python="dev", quiet=True).outcome)
    assert (work.tests_passed, work.tests_failed, work.tests_skipped) == (2, 1, 1)


def test_the_metrics_cover_a_child_that_nobody_waits_for(programs, run):
    script = programs.write("""
        import os, time
        if not os.fork():
            held = b"x" * (100 << 20)
            while time.process_time() < 0.3:
                pass
            print("rate 1,234.5")
    """)
    options = {"metric": r"rate (\S+)"}
    outcome = run(script, quiet=True, options=options).outcome
    metrics = metrics_of(outcome, RunOptions([], **options))
    assert (metrics.figure, metrics.cpu >= 0.3, 100 < metrics.memory_mb < 150) == (
        1234.5,
        True,
        True,
    )


def test_the_metrics_cover_the_workers_of_a_fork_server(programs, run):
    script = programs.write("""
        import multiprocessing, time
        def burn(seconds):
            while time.process_time() < seconds:
                pass
        if __name__ == "__main__":
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                pool.map(burn, [1.5])
    """)
    assert 1.3 < metrics_of(run(script, quiet=True).outcome, RunOptions([])).cpu < 2.8


@pytest.mark.timed
def test_foreign_load_is_only_that_of_others(programs, run):
    script = programs.write("import os, time\nos.fork()\nwhile time.process_time() < 0.3: pass")
    assert min(run(script, quiet=True).outcome.usage.foreign for _ in range(3)) < 0.15
    # The shell ends at once, so the neighbour is no descendant of ours.
    burn = "import time\nend = time.monotonic() + 1.5\nwhile time.monotonic() < end: pass"
    subprocess.run(["sh", "-c", '"$0" -c "$1" &', sys.executable, burn], check=True)
    assert run("-c", "import time; time.sleep(0.5)", quiet=True).outcome.usage.foreign > 0.7
