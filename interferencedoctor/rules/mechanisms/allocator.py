"""A program fails with an allocator that takes the C library's place, and works without it."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...words import stem
from .. import copies, swaps, wording
from ..mechanism import Evidence, Mechanism

NAME = "allocator"
_WHY = "It replaces malloc and free. Memory from one allocator must not go back to another"


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for failure in evidence.failures:
        allocator = swaps.allocator_among(failure.swaps)
        if failure.cause != "files" or not allocator:
            continue
        victim, culprit = wording.victim_title(record, failure), stem(allocator.path)
        title = f"{victim} {failure.summary} with the allocator {allocator.name} loaded"
        finding = wording.of_one_failure(NAME, record, failure, culprit, title)
        finding.evidence += [_WHY, *copies.evidence(record, finding.victims, failure.stack)]
        yield finding


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings)
