"""Tries on a field case what people try without the doctor.

Each alternative is scored generously: docs/benchmarks.md says how.
"""

from __future__ import annotations

import ast
import json
import re
import statistics
import sys
from pathlib import Path

from interferencedoctor.engine.thresholds import SLOWER
from interferencedoctor.subjects.interpreter import threadpoolctl_file

from .stage import Stage

_PY_SPY = str(Path(sys.executable).with_name("py-spy"))
_LEAST_SHARE = 1 / 3  # of the samples
_PAIRS = 3


def threadpoolctl_lists(stage: Stage) -> bool:
    """Return whether threadpoolctl lists a pool of the culprit's, after the program's imports."""
    tree = ast.parse((stage.folder / "program.py").read_text())
    modules = [
        alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names
    ]
    modules += [
        node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module
    ]
    # With ctypes, only the program knows what it loads.
    loads = ["-c", stage.case.program] if "ctypes" in modules else []
    main = f"import runpy; runpy.run_path({threadpoolctl_file()!r}, run_name='__main__')"
    listing = stage.output("python", "-c", main, "-i", *modules, *loads)
    files = ["/".join(Path(pool["filepath"]).parts[-3:]) for pool in json.loads(listing or "[]")]
    return any(re.search(stage.case.culprit, file) for file in files)


def py_spy_points(stage: Stage) -> bool:
    """Return whether py-spy points at the culprit's code, imports aside."""
    if stage.case.symptom == "fails":
        return False  # it fails at once, and leaves nothing to sample
    file = stage.folder / "stacks.txt"
    options = ["--native", "--subprocesses", "--rate=25", "--format=raw", f"--output={file}"]
    if stage.case.symptom == "hangs":
        options.append("--idle")
    stage.seconds({}, [_PY_SPY, "record", *options, "--"])
    lines = file.read_text().splitlines() if file.exists() else []
    samples = []
    for line in lines:
        without_processes = re.sub(r'process \d+:".*?";', "", line, flags=re.DOTALL)
        stack, _, figure = without_processes.rpartition(" ")
        if figure.isdigit() and "_find_and_load" not in stack:
            samples.append((stack, int(figure)))
    hits = sum(count for stack, count in samples if re.search(stage.case.culprit, stack))
    return hits > 0 and hits >= _LEAST_SHARE * sum(count for _, count in samples)


def one_thread_helps(stage: Stage) -> bool:
    """Return whether one thread makes the program work, or faster by the doctor's threshold."""
    one_thread = {"OMP_NUM_THREADS": "1"}
    if stage.case.symptom != "slow":
        return stage.seconds(one_thread) is not None
    gains = []
    for _ in range(_PAIRS):
        usual = stage.seconds({})
        limited = stage.seconds(one_thread)
        gains.append(usual / limited if usual and limited else 0)
    return statistics.median(gains) >= SLOWER


ALTERNATIVES = {
    "threadpoolctl lists a pool of the culprit's": threadpoolctl_lists,
    "py-spy points at the culprit's code": py_spy_points,
    "`OMP_NUM_THREADS=1` helps": one_thread_helps,
}
