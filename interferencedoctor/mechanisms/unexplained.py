"""A confirmed slowdown, or a program's failure in one library, that matches no known evidence."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from . import _findings as shared
from ._knobs import Knobs, import_first
from .duplicate_runtime import claims
from .environment import restored_variables

NAME = "unexplained"
PRIORITY = 100


def explains(experiment: Experiment) -> bool:
    return True


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for finding, lead in shared.from_slowdowns(NAME, [each for each in slowed if each.verdict == "slower"]):
        when = " when calls alternate" if lead.pattern == "alternating" else ""
        culprit, victims = shared.culprit_title(record, finding.culprit), shared.victim_titles(record, finding)
        finding.title = f"{culprit} slows {victims}{when}, for a reason that the doctor cannot see"
        finding.evidence = ["No narrowed mask, no spinning threads and no change of thread count"]
        finding.evidence += [f"It takes all of these together: {', '.join(lead.suspects)}"] if lead.suspects else []
        finding.evidence += shared.contention_evidence(lead.before, lead.after)
        yield finding
    for failure in record.failures:
        if shared.is_solitary(failure) and not claims(record, failure):
            finding = shared.from_failure(NAME, record, failure)
            finding.advice = [
                "No other native library is in use: look at the call's arguments, or for a bug in this one."
            ]
            yield finding


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    yield from restored_variables(finding, knobs)
    if finding.victims and finding.culprit not in finding.victims:
        yield import_first(knobs, finding.victims)
    yield from knobs.thread_limits(1)
