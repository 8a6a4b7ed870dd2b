"""Python 3.14, with and without the GIL."""

import subprocess

import pytest
from fixtures.build import compile_library
from fixtures.scans import faults, scan, verified
from support import environment

BOTH = pytest.mark.parametrize("python", ["python3.14", "free-threaded"])
CRASH = """
    import ctypes, threading, time
    threading.Thread(target=time.sleep, args=[30], daemon=True).start()
    def misread():
        ctypes.string_at(0)
    misread()
"""


@pytest.fixture
def older(tmp_path):
    python = environment("free-threaded") / "bin" / "python"
    headers = subprocess.check_output(
        [python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"], text=True
    )
    compile_library("older.c", tmp_path / "site-packages" / "older.so", f"-I{headers.strip()}")
    return {"PYTHONPATH": tmp_path / "site-packages"}


def test_a_scan_finds_who_turns_the_gil_on(older):
    finding = scan("older", python=environment("free-threaded"), env=older).finding(
        "thread-count:older"
    )
    assert "GIL" in finding["title"] and verified(finding)[0]["env"] == {"PYTHON_GIL": "0"}


def test_a_run_finds_its_line(older, programs):
    program = programs.write("import json\nimport older\n")
    finding = programs.run("--verify", program, python="free-threaded", env=older).finding(
        "thread-count:older"
    )
    assert (finding["location"]["line"], finding["fixes"][0]["status"]) == (2, "verified")
    assert (
        faults(programs.run(program, python="free-threaded", env=older | {"PYTHON_GIL": 0})) == []
    )


@BOTH
def test_a_crash_in_a_scan_has_its_own_stack(programs, python):
    programs.write(CRASH, "crasher.py")
    report = scan(
        "crasher", "--quick", python=environment(python), env={"PYTHONPATH": programs.folder}
    ).report
    assert [frame.split()[0] for frame in report["trials"][0]["failure"]["stack"][:2]] == [
        "string_at",
        "misread",
    ]


@BOTH
def test_a_crash_in_a_trial_has_its_line(programs, python):
    (finding,) = programs.run("--verify", programs.write(CRASH), python=python).report["findings"]
    assert finding["location"]["line"] == 4


@BOTH
def test_a_healthy_library_changes_no_handler(programs, library, python):
    library("calm")
    options = {"env": {"PYTHONPATH": programs.folder / "site-packages"}}
    assert (
        programs.run(
            programs.write("import calm\ncalm.native.enough()"), python=python, **options
        ).report["findings"]
        == []
    )
    assert scan("calm", "--quick", python=environment(python), **options).report["findings"] == []
