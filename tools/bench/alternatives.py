"""What people try without the doctor, on a field case. Each is scored generously: docs/benchmarks.md says how."""

from __future__ import annotations

import ast
import json
import re
import statistics
import sys
from pathlib import Path

from interferencedoctor.rules.thresholds import SLOWER
from interferencedoctor.subjects.interpreter import threadpoolctl_file

from .stage import Stage

_PY_SPY = str(Path(sys.executable).with_name("py-spy"))
_LEAST_SHARE = 1 / 3  # of the samples
_PAIRS = 3


def threadpoolctl_lists(stage: Stage) -> bool:
    """A pool of the culprit's, once the program's own imports are made."""
    tree = ast.parse((stage.folder / "program.py").read_text())
    modules = [
        alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names
    ]
    modules += [
        node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module
    ]
    loads = (
        ["-c", stage.case.program] if "ctypes" in modules else []
    )  # only the program knows what it loads
    main = f"import runpy; runpy.run_path({threadpoolctl_file()!r}, run_name='__main__')"
    listing = stage.output("python", "-c", main, "-i", *modules, *loads)
    files = ["/".join(Path(pool["filepath"]).parts[-3:]) for pool in json.loads(listing or "[]")]
    return any(re.search(stage.case.culprit, file) for file in files)


def py_spy_points(stage: Stage) -> bool:
    """At the culprit's code, imports aside. A program that fails at once leaves nothing to sample."""
    if stage.case.symptom == "fails":
        return False
    file, idle = stage.folder / "stacks.txt", ["--idle"] * (stage.case.symptom == "hangs")
    options = ["--native", "--subprocesses", "--rate=25", "--format=raw", f"--output={file}", *idle]
    stage.seconds({}, [_PY_SPY, "record", *options, "--"])
    lines = file.read_text().splitlines() if file.exists() else []
    stacks = [
        re.sub(r'process \d+:".*?";', "", line, flags=re.DOTALL).rpartition(" ") for line in lines
    ]
    samples = [
        (stack, int(count))
        for stack, _, count in stacks
        if count.isdigit() and "_find_and_load" not in stack
    ]
    hits = sum(count for stack, count in samples if re.search(stage.case.culprit, stack))
    return hits > 0 and hits >= _LEAST_SHARE * sum(count for _, count in samples)


def one_thread_helps(stage: Stage) -> bool:
    """The program works, or is faster by the doctor's own threshold."""
    one_thread = {"OMP_NUM_THREADS": "1"}
    if stage.case.symptom != "slow":
        return stage.seconds(one_thread) is not None
    pairs = [(stage.seconds({}), stage.seconds(one_thread)) for _ in range(_PAIRS)]
    return (
        statistics.median(usual / limited if usual and limited else 0 for usual, limited in pairs)
        >= SLOWER
    )


ALTERNATIVES = {
    "threadpoolctl lists a pool of the culprit's": threadpoolctl_lists,
    "py-spy points at the culprit's code": py_spy_points,
    "`OMP_NUM_THREADS=1` helps": one_thread_helps,
}
