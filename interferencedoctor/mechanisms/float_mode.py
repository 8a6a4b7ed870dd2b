"""A library changed flush-to-zero or rounding for everybody."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from . import _findings as shared
from ._knobs import Knobs, around

NAME = "float-mode"
_SAVE = """import ctypes, ctypes.util
libm = ctypes.CDLL(ctypes.util.find_library("m"))
float_mode = ctypes.create_string_buffer(64)
libm.fegetenv(float_mode)"""


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for owner, changes in shared.changes_by_owner(record, "float").items():
        if changes[-1].after == "default":  # it put the mode back
            continue
        change = changes[0]
        flushes = change.after == "flush to zero"
        effect = 'float("5e-324") * 1.0 is now 0' if flushes else "Inexact results now differ in the last digit"
        evidence = [
            f"Float mode {change.before} -> {change.after}",
            f"{effect}, here and in every thread started later",
        ]
        title = f"{record.environment.title(owner)} changes floating-point arithmetic for all code: {change.after}"
        yield shared.from_change(NAME, "error", change, title, evidence)


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    yield from knobs.own(NAME)
    yield around(finding, knobs, _SAVE, "libm.fesetenv(float_mode)")
