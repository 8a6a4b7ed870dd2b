"""Every probe does real work in its real package."""

import subprocess

import pytest
from fixtures.scans import examined, scan
from support import ROOT, environment

from interferencedoctor.inventory.catalog import built_in

HOMES = dict.fromkeys(["torch", "onnxruntime", "numba", "av"], "ml") | {"mxnet": "mxnet"}
HOMES |= dict.fromkeys(["xgboost", "lightgbm", "tensorflow", "jax"], "more")


@pytest.mark.parametrize(
    ("library", "home"),
    [*((name, HOMES.get(name, "demo")) for name in built_in()), ("cv2", "old"), ("numpy", "old")],
)
def test_a_probe_runs_its_library(library, home):
    result = scan(library, "--quick", python=environment(home))
    assert examined(result) == {library}
    assert [entry for entry in result.report["failures"] if entry["context"] != "fork"] == []


LATE_TASK = """
import os, sys, types
from probes.libraries import tbb
call = tbb.work_tasks(types.SimpleNamespace(path=sys.prefix + "/lib/libtbb.so.12", scale=1))
call()
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])
call()
"""


def test_the_tbb_probe_leaves_no_task_to_abort_the_exit():
    """On one CPU, the caller may do all the work and exit before TBB's thread takes its task."""
    command = [environment("demo") / "bin" / "python", "-c", LATE_TASK]
    assert {subprocess.run(command, cwd=ROOT).returncode for _ in range(40)} == {0}
