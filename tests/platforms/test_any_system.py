"""What must hold off Linux. On Linux these run under Wine; on macOS and Windows, as they are."""

import json

import pytest

pytestmark = pytest.mark.emulated

HEALTHY = """
import multiprocessing, subprocess, sys
import numpy

def square(number):
    return number * number

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print("sum", sum(pool.map(square, range(10))))
    subprocess.run([sys.executable, "-c", "pass"])
    print("warned", file=sys.stderr)
"""
# It fails unless the folder has nothing of an earlier run, and leaves a process behind.
NEEDS_ONE_THREAD = """
import os, subprocess, sys
import numpy
open("result.txt", "x").write("new")
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "left-by-a-trial"])
if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
    raise RuntimeError("too many threads")
"""
COUNTS_LEFTOVERS = """
import psutil
lines = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
print(sum(line[-1:] == ["left-by-a-trial"] for line in lines))
"""


def gaps(result):
    return {gap["check"]: gap["could_hide"] for gap in result.report["skipped"]}


def test_a_healthy_program_passes_and_the_pass_says_what_is_not_shown(machine):
    result = machine.doctor("run", "-o", "a.json", machine.write("app.py", HEALTHY))
    assert result.code == 0, result.out + result.err
    assert "sum 285" in result.out and "warned" in result.err and "warned" not in result.out
    assert "only Linux shows these" in " ".join(result.out.split())
    report = json.loads((machine.folder / "a.json").read_text())
    assert [gap["could_hide"] for gap in report["skipped"]] == ["note"]
    assert "numpy" in [library["name"] for library in report["environment"]["libraries"]]
    assert machine.doctor("report", "a.json", "-o", "a.html").code == 0
    assert machine.doctor("compare", "a.json", "a.json").code == 0


def test_a_crash_has_its_cause_and_its_line(machine):
    program = machine.write("app.py", "import faulthandler\n\nfaulthandler._read_null()\n")
    result = machine.examine("run", "--verify", "--budget=12", program)
    finding = result.finding("unexplained:program")
    assert "SIGSEGV" in finding["evidence"][0] or "ACCESS_VIOLATION" in finding["evidence"][0]
    assert finding["location"]["line"] == 3
    assert result.code != 0


def test_an_exit_code_of_the_programs_own_is_no_crash(machine):
    result = machine.examine("run", machine.write("app.py", "raise SystemExit(3)"))
    assert result.report["watch"].get("failures", []) == []
    assert result.report["watch"]["exit_code"] == 3


def test_a_variable_that_the_program_sets_is_seen(machine):
    text = "import os\nos.environ['OMP_NUM_THREADS'] = '7'\nimport numpy\n"
    changes = machine.examine("run", machine.write("app.py", text)).report["changes"]
    assert ("OMP_NUM_THREADS", "7") in [(one.get("subject"), one.get("after")) for one in changes]


def test_a_program_that_is_stopped_can_tidy_up(machine):
    text = "import time\ntry:\n    time.sleep(600)\nfinally:\n    open('saved', 'w')\n"
    result = machine.examine("run", "--duration=4", machine.write("app.py", text))
    assert (result.code, (machine.folder / "saved").exists()) == (0, True)


@pytest.mark.slow
def test_trials_prove_a_cure_and_leave_no_file_and_no_process(machine):
    program = machine.write("app.py", NEEDS_ONE_THREAD)
    result = machine.examine("run", "--verify", "--fixes=../cure.ps1", program)
    assert result.report["cure"]["status"] == "verified"
    assert "Set-Item 'Env:OPENBLAS_NUM_THREADS' '1'" in (machine.folder / "../cure.ps1").read_text()
    assert [path.name for path in machine.folder.iterdir()] == ["app.py"]
    assert machine.python("-c", COUNTS_LEFTOVERS).out.strip() == "0"


@pytest.mark.slow
def test_a_scan_lists_the_loaded_libraries_and_has_no_gap_for_a_fork(machine):
    result = machine.examine("scan", "cv2", "numpy")
    assert result.errors == []
    assert not [check for check in gaps(result) if "fork" in check]
    assert all(library["has_workload"] for library in result.report["environment"]["libraries"])


@pytest.mark.slow
def test_tune_tries_the_settings_of_the_loaded_libraries(machine):
    text = "import cv2, numpy\nfor _ in range(200):\n    cv2.blur(numpy.ones((500, 500)), (5, 5))\n"
    result = machine.examine("tune", "--budget=30", machine.write("app.py", text))
    assert "OPENCV_FOR_THREADS_NUM" in json.dumps(result.report["trials"])


@pytest.mark.slow
def test_bisect_finds_the_package(machine):
    sides = machine.write("good.txt", "six==1.16.0"), machine.write("bad.txt", "six==1.12.0")
    program = machine.write("app.py", "import six\nsix.moves.collections_abc\n")
    result = machine.examine("bisect", "--good", sides[0], "--bad", sides[1], program)
    assert result.errors == ["package-version:six"]
