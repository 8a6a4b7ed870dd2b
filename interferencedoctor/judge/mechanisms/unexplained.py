"""A confirmed slowdown that matches no known evidence, or a program's failure whose cause no experiment has shown."""

from collections.abc import Iterator

from ...model.base import Gap
from ...model.findings import Failure, Finding
from ...model.record import Record
from ...model.scenario import Remedy
from ...words import listed
from .. import wording
from ..knobs import Knobs, import_first, restored_variables
from ..mechanism import Evidence, Mechanism
from .duplicate_runtime import claims

NAME = "unexplained"


def _lead(record: Record, failure: Failure) -> Finding:
    """Being on the stack is no guilt: a bad argument crashes an innocent library. A hang is a fault of someone's."""
    title = record.environment.title
    others = [title(name) for name in failure.libraries if name != failure.library]
    evidence = [f"{failure.step}: {failure.message}"]
    advice = "Look at the call's arguments, or for a bug in that library."
    if failure.orders_tried:
        evidence.append(f"No other order of importing {listed(failure.libraries)} was shown to cure it")
    elif others and record.command == "run":
        advice = f"`run --verify` tries other orders of import, to see whether {listed(others)} has a part in it."
    return Finding(
        id=f"{NAME}:program",
        mechanism=NAME,
        severity="note" if failure.kind == "crash" else "error",
        culprit=None,
        title=f"The program {failure.summary} inside {title(failure.library)}; the cause is not known",
        trigger=failure.step,
        location=failure.location,
        evidence=evidence,
        advice=[advice],
        suspects=[failure.library] if failure.library else [],
        stack=failure.stack,
    )


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    proved = [each for each in evidence.slowed if each.verdict == "slower"]
    for finding, lead in wording.from_slowdowns(NAME, proved):
        when = " when calls alternate" if lead.pattern == "alternating" else ""
        culprit, victims = wording.culprit_title(record, finding.culprit), wording.victim_titles(record, finding)
        finding.title = f"{culprit} slows {victims}{when}, for a reason that the doctor cannot see"
        finding.evidence = ["No narrowed mask, no spinning threads and no change of thread count"]
        if lead.suspects:
            finding.evidence.append(f"It takes all of these together: {', '.join(lead.suspects)}")
        finding.evidence += wording.contention_evidence(lead.before, lead.after)
        yield finding
    for failure in evidence.failures:
        if failure.context == "program" and not failure.working_order and not claims(record, failure):
            yield _lead(record, failure)


def gaps(finding: Finding, evidence: Evidence) -> Iterator[Gap]:
    if finding.severity == "note":
        yield Gap("the rest of the program", "it crashed, and no experiment has shown why")


def remedies(finding: Finding, evidence: Evidence) -> Iterator[Remedy]:
    yield from restored_variables(finding, evidence.record)
    yield import_first(evidence.record, [name for name in finding.victims if name != finding.culprit])
    yield from Knobs.of(finding, evidence.record).thread_limits(1)


MECHANISM = Mechanism(
    name=NAME,
    order=90,
    breaks=True,
    explains=lambda experiment, record: True,
    findings=findings,
    gaps=gaps,
    remedies=remedies,
)
