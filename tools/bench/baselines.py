"""Two baselines: the least time that a scan could take, and a plain timing before and after."""

from __future__ import annotations

import json
import subprocess
import time

from interferencedoctor.engine.thresholds import SLOWER
from interferencedoctor.inventory.catalog import read_probe
from interferencedoctor.platforms.machine import allowed_cpus
from interferencedoctor.subjects.interpreter import choose
from interferencedoctor.subjects.targets import Target, select

from ..environments import ROOT
from .cases import Case
from .rig import Rig


def _targets(rig: Rig, case: Case) -> list[Target]:
    if case.is_real:
        return select(choose(rig.python(case), case.names), case.names, [], everything=False)
    files = [rig.fixtures[case.where].folder / f"{name}.py" for name in case.names]
    return [Target(read_probe(file)) for file in files]


def _python(rig: Rig, case: Case, *arguments: str) -> str:
    command = [rig.python(case), *arguments]
    return subprocess.run(
        command, env=rig.env(case), cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout


def _naive(rig: Rig, case: Case, targets: list[Target]) -> str:
    context = {
        "cpus": len(allowed_cpus()),
        "scale": 1,
        "folder": str(rig.folder),
        "video": None,
        "image": None,
    }
    specs = [
        {
            "name": target.name,
            "file": target.probe.file,
            "module": target.probe.module,
            "is_module": not case.is_real,
            "local": False,
            "workload": next(iter(target.probe.workloads), None),
            "context": context | {"path": target.path},
        }
        for target in targets
    ]
    return _python(rig, case, "-m", "tools.bench.naive", json.dumps(specs))


def floor(rig: Rig, case: Case) -> float:
    """Return the seconds to import and use each library once, in one process after another."""
    targets = _targets(rig, case)
    began = time.monotonic()
    for target in targets:
        _naive(rig, case, [target])
    return time.monotonic() - began


def before_and_after(rig: Rig, case: Case) -> bool:
    """Whether a plain timing in one process shows a slowdown, at the doctor's own threshold."""
    return float(_naive(rig, case, _targets(rig, case)).split()[-1]) >= SLOWER
