"""Each kind of workspace tells which files a trial wrote."""

import shutil
import tempfile
from pathlib import Path

import pytest
from fixtures.systems import System

from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.progress import Progress
from interferencedoctor.subjects.program.isolation import Isolation
from interferencedoctor.subjects.program.options import RunOptions

WRITES = """
mkdir -p out __pycache__ .mypy_cache
echo new | tee out/made stray.pyc core core.123 __pycache__/a .mypy_cache/a "$TMPDIR/left"
echo new | tee "$SCRATCH/journal" ../beside
echo new >> changed
: > empty; : >> opened; rm -f removed; ln -sf changed link
"""
TWO_TRIALS = """
import os, sys
from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.progress import Progress
from interferencedoctor.subjects.program.isolation import Isolation
from interferencedoctor.subjects.program.options import RunOptions

reaper = Reaper()
os.environ["SCRATCH"] = reaper.folder
options = RunOptions(["sh"], verify=True, in_place=sys.argv[1] == "True")
isolation = Isolation(options, reaper, Progress())
for command in (sys.argv[2], "true"):
    with isolation.workspace() as workspace:
        workspace.start(f"({command}) > /dev/null").ended.wait()
        print(workspace.written())
reaper.close()
"""


@pytest.fixture
def base():
    folder = Path(tempfile.mkdtemp())  # pytest's own folders are closed to other users
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("kind", "in_place"), [("root", False), ("user", False), ("refusing", False), ("root", True)]
)
def test_a_trial_lists_its_results_and_no_by_products(base, kind, in_place):
    system = System(base, kind)
    for name in ("changed", "opened", "removed", "untouched"):
        system.write(name, "old")
    done = system.python("-c", TWO_TRIALS, str(in_place), WRITES)
    expected = ["changed", "out/made"]
    if not in_place:
        expected.insert(0, str(system.home / "beside"))
    assert done.stdout.splitlines() == [str(expected), "[]"], done.stderr


@pytest.mark.parametrize(("verify", "count"), [(True, 200), (False, 0)])
def test_the_list_is_bounded_and_empty_for_the_users_own_run(tmp_path, monkeypatch, verify, count):
    monkeypatch.chdir(tmp_path)
    reaper = Reaper()
    options = RunOptions(["sh"], verify=verify, in_place=True)
    with Isolation(options, reaper, Progress()).workspace() as workspace:
        workspace.start("for n in $(seq 100 399); do echo > $n; done").ended.wait()
        written = workspace.written()
    reaper.close()
    assert written == [str(number) for number in range(100, 100 + count)]
