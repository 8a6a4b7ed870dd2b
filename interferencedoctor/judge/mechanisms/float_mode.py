"""A library changed flush-to-zero or rounding for everybody."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.scenario import Remedy
from .. import wording
from ..knobs import Knobs, around
from ..mechanism import Evidence, Mechanism

NAME = "float-mode"
_SAVE = """import ctypes, ctypes.util
libm = ctypes.CDLL(ctypes.util.find_library("m"))
float_mode = ctypes.create_string_buffer(64)
libm.fegetenv(float_mode)"""


def findings(evidence: Evidence) -> Iterator[Finding]:
    for owner, changes in wording.changes_by_owner(evidence.record, "float").items():
        if changes[-1].after == "default":  # it put the mode back
            continue
        change = changes[0]
        effect = "Inexact results now differ in the last digit"
        if change.after == "flush to zero":
            effect = 'float("5e-324") * 1.0 is now 0'
        lines = [f"Float mode {change.before} -> {change.after}", f"{effect}, here and in every thread started later"]
        culprit = wording.culprit_title(evidence.record, owner)
        title = f"{culprit} changes floating-point arithmetic for all code: {change.after}"
        yield wording.from_change(NAME, "error", change, title, lines)


def remedies(finding: Finding, evidence: Evidence) -> Iterator[Remedy]:
    yield from Knobs.of(finding, evidence.record).own(NAME)
    yield around(finding, evidence.record, "float", _SAVE, "libm.fesetenv(float_mode)", "restore the float mode")


MECHANISM = Mechanism(name=NAME, findings=findings, remedies=remedies)
