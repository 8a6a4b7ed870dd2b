"""One file per mechanism, found by listing this folder. docs/architecture.md describes what a file holds."""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType

from ..model.evidence import Experiment

MECHANISMS: dict[str, ModuleType] = {
    module.NAME: module
    for info in pkgutil.iter_modules(__path__)
    if not info.name.startswith("_")
    for module in [importlib.import_module(f"{__name__}.{info.name}")]
    if hasattr(module, "NAME")
}


def explaining(experiment: Experiment) -> str:
    """The mechanism that an experiment's evidence points to. A cause comes before its own effects."""
    rules = sorted((each for each in MECHANISMS.values() if hasattr(each, "explains")), key=lambda each: each.PRIORITY)
    return str(next(each.NAME for each in rules if each.explains(experiment)))
