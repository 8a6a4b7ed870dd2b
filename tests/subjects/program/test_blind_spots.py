"""A pin in places where the observer sees little or nothing. None of them may pass."""

import re
import subprocess
import sys

import pytest
from fixtures.scans import faults
from support import DOCTOR

from interferencedoctor.model.coverage import NOT_SHOWN
from interferencedoctor.pipelines import program as pipelines
from interferencedoctor.platforms.current import system
from interferencedoctor.progress import Progress
from interferencedoctor.rules.report import diagnose
from interferencedoctor.subjects.program.options import RunOptions

pytestmark = pytest.mark.timed

WORK = """
import time
def work():
    import bully, meek
    bully.native.pin()
    end = time.monotonic() + 0.8
    while time.monotonic() < end:
        meek.native.work()
"""
PROGRAMS = {
    "an installed package": "import application\napplication.work()",
    "another trace function": WORK + "import sys\nsys.settrace(lambda *_: None)\nwork()",
    "code with no file": f"exec({WORK + 'work()'!r})",
    "2,500 short threads": WORK
    + "import threading\nfor _ in range(2500):\n    threading.Thread().start()\nwork()",
    "a double fork": WORK + "import os\nif os.fork() or os.fork():\n    os._exit(0)\nwork()",
}


@pytest.fixture(autouse=True)
def libraries(library):
    library("bully"), library("meek")


def assert_no_pass(result):
    assert result.code in (1, 3), result.err
    assert any(id.startswith("affinity:") for id in faults(result))


@pytest.mark.slow
@pytest.mark.parametrize("place", PROGRAMS)
def test_a_pin_is_a_finding_even_where_its_victims_are_not_seen(programs, two_cpus, place):
    programs.write(WORK, "site-packages/application.py")
    env = {"PYTHONPATH": programs.folder / "site-packages"}
    assert_no_pass(
        programs.run(programs.write(PROGRAMS[place]), python="python3.11", env=env, prefix=two_cpus)
    )


@pytest.mark.parametrize(
    "pin", ["import bully\nbully.native.pin()", "from os import sched_setaffinity as f\nf(0, {0})"]
)
def test_a_pin_before_plain_python_passes(programs, pin):
    script = programs.write(
        f"{pin}\ntotal = 0\nfor number in range(2_000_000):\n    total += number\nprint(total)"
    )
    result = programs.run(script, python="python3.11")
    assert (result.code, faults(result)) == (0, [])


def test_a_child_that_the_observer_cannot_enter_is_no_pass(programs):
    programs.write(f"import sys\nsys.path.append('site-packages')\n{WORK}work()", "child.py")
    script = programs.write(
        "import subprocess, sys\nsubprocess.run([sys.executable, '-I', 'child.py'], check=True)"
    )
    result = programs.run(script, python="python3.11")
    assert (result.code, result.report["program"]["exit_code"]) == (3, 0)


def test_an_observer_that_cannot_write(programs, two_cpus):
    prefix = [*two_cpus, "sh", "-c", 'ulimit -f 2; exec "$@"', "sh"]
    result = programs.run(programs.write(WORK + "work()"), python="python3.11", prefix=prefix)
    assert_no_pass(result)
    assert any(
        re.search("could not write|File too large", gap["reason"])
        for gap in result.report["skipped"]
    )


def test_a_disk_that_fills_while_the_program_runs(programs, two_cpus):
    disk = programs.folder / "disk"
    disk.mkdir()
    fill = f"import os\nos.system('cat /dev/zero > {disk}/filler')\n"
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16m none "$0" && exec "$@"',
    ]
    options = {"env": {"TMPDIR": disk}, "prefix": [*two_cpus, *mount, disk]}
    assert_no_pass(
        programs.run(programs.write(fill + WORK + "work()"), python="python3.11", **options)
    )


def test_a_daemon_that_outlives_the_program_is_no_pass(programs):
    script = programs.write("""
        import os, time
        if not os.fork() and not os.fork():
            os.closerange(0, 3)
            for _ in range(60):
                time.sleep(0.05)
    """)
    done = subprocess.run(
        [DOCTOR, "run", "--python", sys.executable, script], capture_output=True, text=True
    )
    assert (done.returncode, "still running" in done.stdout) == (3, True)


def test_a_program_that_is_stopped_while_it_imports_is_no_pass(programs):
    programs.write("import time\ntime.sleep(60)", "site-packages/sluggish.py")
    options = {"python": "python3.11", "env": {"PYTHONPATH": programs.folder / "site-packages"}}
    result = programs.run("--duration", "1", programs.write("import sluggish"), **options)
    assert (result.code, "still importing" in result.report["skipped"][0]["reason"]) == (3, True)


def test_off_linux_a_pass_says_what_the_system_does_not_show(programs, monkeypatch):
    options = RunOptions([str(programs.write("print()"))], python=sys.executable)
    assert diagnose(pipelines.run(options, Progress())).skipped == []
    monkeypatch.setattr(system, "shows_scheduling", False)
    report = diagnose(pipelines.run(options, Progress()))
    assert (report.exit_code(), [gap.check for gap in report.skipped]) == (0, [NOT_SHOWN])
