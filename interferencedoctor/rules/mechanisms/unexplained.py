"""A confirmed slowdown that matches no known evidence, or a failure with no cause shown."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.base import Gap
from ...model.findings import Finding
from ...model.watch import Watch
from .. import leads, wording
from ..knobs import Knobs, import_first
from ..mechanism import Evidence, Mechanism
from ..outcomes import trouble_of
from ..undoing import undoings
from .duplicate_runtime import claims

NAME = leads.NAME


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    proved = [experiment for experiment in evidence.slowed if experiment.verdict == "slower"]
    for finding, lead in wording.from_slowdowns(NAME, proved):
        when = " when calls alternate" if lead.pattern == "alternating" else ""
        culprit = wording.culprit_title(record, finding.culprit)
        victims = wording.victim_titles(record, finding)
        finding.title = f"{culprit} slows {victims}{when}, for a reason that the doctor cannot see"
        finding.evidence = ["No narrowed mask, no spinning threads and no change of thread count"]
        if lead.suspects:
            finding.evidence.append(f"It takes all of these together: {', '.join(lead.suspects)}")
        finding.evidence += wording.contention_evidence(lead.before, lead.after)
        yield finding
    for failure in evidence.failures:
        if (
            not record.watch
            or failure.context not in ("program", "alone")
            or claims(record, failure)
        ):
            continue
        if failure.cause == "setting":
            yield leads.cured(record, failure)
        elif not failure.cause and record.command != "tune":
            yield leads.lead(record, failure)


def gaps(finding: Finding, evidence: Evidence) -> Iterator[Gap]:
    if finding.severity == "note":
        how = trouble_of(evidence.record.watch or Watch()) or "it failed in a trial"
        yield Gap("the rest of the program", f"{how}, and no library was shown to be the cause")


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    if finding.fails:
        return
    yield from undoings(evidence.record, finding.culprit)
    yield import_first(
        evidence.record, [name for name in finding.victims if name != finding.culprit]
    )
    yield from Knobs.of(finding, evidence.record).thread_limits(1)


MECHANISM = Mechanism(
    name=NAME,
    order=90,
    breaks=True,
    explains=lambda experiment, record: True,
    findings=findings,
    gaps=gaps,
    candidates=candidates,
)
