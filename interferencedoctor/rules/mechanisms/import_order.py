"""Libraries that work alone, or in another load order, fail, crash or hang in this one."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import Finding
from .. import failure_cures, wording
from ..knobs import Knobs, import_first
from ..mechanism import Evidence, Mechanism
from ..undoing import undoings
from .duplicate_runtime import claims

NAME = "import-order"


def findings(evidence: Evidence) -> Iterator[Finding]:
    for failure in evidence.failures:
        shown = (failure.context == "together" and not failure.cause) or failure.cause == "clash"
        if shown and not claims(evidence.record, failure):
            finding = wording.from_failure(NAME, evidence.record, failure)
            if not failure.working_order and not failure_cures.cures(evidence.record):
                finding.advice = [
                    "Keep these libraries in separate processes, or install versions that agree."
                ]
            yield finding


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    for failure in evidence.failures:
        if failure.working_order and wording.failure_id(NAME, failure) == finding.id:
            yield import_first(evidence.record, failure.working_order)
    yield from Knobs.of(finding, evidence.record).own(NAME)
    yield from undoings(evidence.record, finding.culprit)


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)
