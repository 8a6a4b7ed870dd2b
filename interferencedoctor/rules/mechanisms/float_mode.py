"""A library changed flush-to-zero or rounding for everybody."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import Finding
from .. import wording
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..undoing import heirs, undoings

NAME = "float-mode"


def findings(evidence: Evidence) -> Iterator[Finding]:
    for owner, changes in wording.changes_by_owner(evidence.record, "float").items():
        change, keepers = changes[0], heirs(evidence.record, changes[0])
        if changes[-1].after == "default" and not keepers:  # it put the mode back
            continue
        effect = "Inexact results now differ in the last digit"
        if change.after == "flush to zero":
            effect = 'float("5e-324") * 1.0 is now 0'
        lines = [
            f"Float mode {change.before} -> {change.after}",
            f"{effect}, here and in every thread started later",
        ]
        for name in keepers:
            keeper = evidence.record.environment.title(name)
            lines.append(f"The threads of {keeper} start inside that step, and keep it")
        culprit = wording.culprit_title(evidence.record, owner)
        title = f"{culprit} changes floating-point arithmetic for all code: {change.after}"
        yield wording.from_change(NAME, "error", change, title, lines)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    yield from Knobs.of(finding, evidence.record).own(NAME)
    yield from undoings(evidence.record, finding.culprit, ["float"])


MECHANISM = Mechanism(name=NAME, findings=findings, candidates=candidates)
