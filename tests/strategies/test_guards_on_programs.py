"""What `run --verify` must not call a cure, or a pass, on real processes."""

import time

import pytest
from fixtures.scans import verified

PLAIN = {"python": "python3.11"}


def verify(programs, source, *options, **keywords):
    script = programs.write(source)
    return programs.run("--verify", "--hang-after", "1", *options, script, **PLAIN | keywords)


def cures(result):
    return [fix for finding in result.report["findings"] for fix in verified(finding)]


def test_a_cure_that_skips_the_test_is_none(programs, library):
    library("inner"), library("outer")
    with (programs.folder / "site-packages" / "outer.py").open("a") as module:
        module.write("\nimport inner")
    source = """
        import unittest
        class Test(unittest.TestCase):
            def test(self):
                try:
                    import outer
                except ImportError:
                    self.skipTest("it is not installed")
                self.assertEqual(1, 2)
        unittest.main()
    """
    result = verify(programs, source)
    assert (result.code, result.errors, cures(result)) == (3, [], [])
    assert "it skips 1 test: without inner" in str(result.finding("unexplained:program"))


def test_nor_is_one_that_has_the_program_leave_its_work_out(programs, library):
    library("inner"), library("outer")
    with (programs.folder / "site-packages" / "outer.py").open("a") as module:
        module.write("\nimport inner")
    source = """
        try:
            import outer
            size = {}["size"]
        except ImportError:
            pass
    """
    result = verify(programs, source)
    assert (result.code, result.errors, cures(result)) == (3, [], [])


@pytest.mark.slow
def test_spawning_is_no_cure_if_the_child_then_dies(programs, library):
    library("pooled")
    source = """
        import multiprocessing, pooled
        def work():
            pooled.native.work()
        work()
        child = multiprocessing.Process(target=work)
        child.start(), child.join()
    """
    result = verify(programs, source)
    assert result.errors == ["fork:pooled"]
    assert not any("spawn" in (fix["code"] or "") for fix in cures(result))


@pytest.mark.slow
def test_two_libraries_that_each_break_it_get_two_cures(programs, library):
    library("first", "set_variables"), library("second", "ignore_children")
    source = """
        import os, first
        assert os.popen("echo $HARMFUL").read() == "\\n"
        import second
        assert os.system("true") == 0
    """
    result = verify(programs, source)
    assert result.report["cure"]["cures"] == ["environment:first", "environment:second"]
    variable, handler = (fix["code"] for fix in result.report["cure"]["fixes"])
    assert "HARMFUL" in variable and "SIGCHLD" in handler


def test_a_failure_that_comes_only_without_the_observer_is_no_pass(programs):
    source = "import sys, time\ntime.sleep(0.2)\nassert len(sys._current_frames()) > 1"
    result = verify(programs, source)
    assert result.code == 3
    assert "only without the doctor's observer" in str(result.finding("unexplained:program"))


@pytest.mark.parametrize("run", [2, 3])
def test_a_crash_in_any_trial_is_reported(programs, run):
    source = f"""
        import os
        runs = open("runs", "a", buffering=1)
        runs.write("\\n")
        if runs.tell() == {run}:
            os.abort()
    """
    result = verify(programs, source, "--in-place")
    assert result.code == 3
    finding = result.finding("unexplained:program")
    assert "SIGABRT" in finding["evidence"][0] and finding["title"].startswith("The program")


def test_a_loader_error_in_a_thread_is_not_called_the_programs_own(programs):
    source = """
        import ctypes, threading
        thread = threading.Thread(target=lambda: ctypes.CDLL("libm.so.6").no_such_function)
        thread.start(), thread.join()
    """
    result = verify(programs, source)
    lead = result.finding("unexplained:program")
    assert (result.code, lead["title"].split(";")[0]) == (3, "A thread of the program fails")
    assert "own" not in " ".join(lead["advice"]).split()


@pytest.mark.timed
@pytest.mark.parametrize("options", [["--duration", "0.5"], []])
def test_the_budget_ends_an_endless_program(programs, library, options):
    library("bully", "pin"), library("meek")
    source = "import bully, meek\nwhile True:\n    meek.native.usleep(1000)"
    began = time.monotonic()
    result = verify(programs, source, "--budget", "2", *options)
    assert time.monotonic() - began < 15  # far from tight: without a budget it never ends
    assert options or (result.code, result.report["coverage"]["stopped"]) == (3, "budget")


@pytest.mark.slow
@pytest.mark.timed
def test_trials_time_the_loop_if_start_up_took_most_of_the_duration(programs, library):
    library("plodder")
    source = """
        import time, plodder
        time.sleep(0.8)
        while True:
            plodder.native.usleep(100000)
    """
    report = verify(programs, source, "--duration", "1").report
    (loop,) = [line for line in report["lines"] if line["location"]["line"] == 4]
    assert loop["hits"] >= 7
