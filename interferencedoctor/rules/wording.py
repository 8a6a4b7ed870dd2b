"""What the mechanisms share: turning experiments, changes and failures into findings."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..engine import stats
from ..model.base import Severity
from ..model.findings import Experiment, ExplainedFailure, Finding, Measurement
from ..model.observations import Change
from ..model.record import Record
from ..model.scenario import USAGE_PATTERNS
from ..model.timing import Conditions
from ..words import count, listed
from . import load_errors, swaps
from .messages import matches

Item = TypeVar("Item")
# What stands out enough to be shown as evidence.
_MORE_WAITING = 0.1  # of the threads' time, above the control's
_MANY_SWITCHES = 100  # forced ones, a second
_MORE_SWITCHES = 3  # times the control's


def grouped(
    items: Iterable[Item], key: Callable[[Item], str | None]
) -> dict[str | None, list[Item]]:
    groups: dict[str | None, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def finding_id(mechanism: str, culprit: str | None) -> str:
    return f"{mechanism}:{culprit or 'unknown'}"


def changes_by_owner(record: Record, *kinds: str) -> dict[str | None, list[Change]]:
    """Group what libraries changed. What the user's own code changes is the user's business."""
    of_libraries = [change for change in record.changes if change.owner or change.untraced]
    changes = [change for change in of_libraries if change.kind in kinds]
    return grouped(changes, lambda change: change.owner)


def own_setting(record: Record, name: str) -> Change | None:
    """Return the first change that the user's own code makes to a variable."""
    own = [change for change in record.changes if change.location and not change.owner]
    return next((one for one in own if (one.kind, one.subject) == ("variable", name)), None)


def origin_evidence(change: Change) -> list[str]:
    if change.estimated and change.location:
        first, last = change.lines or (0, 0)
        span = f"in lines {first} to {last}, " if first < last else ""
        reason = f"the change came {span}between two samples"
        return [f"{change.location} is an estimate: {reason}. `run --verify` can tell"]
    if len(change.chain) > 1:
        return [f"Reached through imports: {' -> '.join(change.chain)}"]
    return []


def from_change(
    mechanism: str, severity: Severity, change: Change, title: str, evidence: list[str]
) -> Finding:
    return Finding(
        id=finding_id(mechanism, change.owner),
        mechanism=mechanism,
        severity=severity,
        culprit=change.owner,
        title=title,
        trigger=change.step,
        location=change.location,
        evidence=evidence + origin_evidence(change),
        scenario=change.scenario,
    )


def _measurement(experiment: Experiment) -> Measurement:
    pairs = experiment.pairs
    return Measurement(
        victim=experiment.victim,
        workload=experiment.workload,
        before_ms=experiment.before_ms,
        after_ms=experiment.after_ms,
        slowdown=experiment.slowdown,
        basis=count(len(pairs), "pair") if pairs else "",
        location=experiment.victim_location,
        before_samples=stats.spread([ms for pair in pairs for ms in stats.samples(pair.control)]),
        after_samples=stats.spread([ms for pair in pairs for ms in stats.samples(pair.treatment)]),
    )


def _severity(experiment: Experiment) -> Severity:
    staged_pattern = experiment.stage != "observed" and experiment.pattern in USAGE_PATTERNS
    return "error" if experiment.verdict == "slower" and not staged_pattern else "warning"


def _weight(experiment: Experiment) -> tuple[bool, bool, bool, bool]:
    is_screen, is_slower = experiment.stage == "screen", experiment.verdict == "slower"
    return (
        is_screen,
        is_screen and not experiment.accuses,
        _severity(experiment) != "error",
        not is_slower,
    )


def from_slowdowns(
    mechanism: str, slowed: list[Experiment]
) -> Iterator[tuple[Finding, Experiment]]:
    """Yield one finding for each culprit, with the experiment that leads it.

    The caller adds the title and the evidence.
    """
    for culprit, experiments in grouped(slowed, lambda timing: timing.culprit).items():
        lead, *others = sorted(experiments, key=_weight)
        if lead.stage == "screen" and not lead.accuses:
            continue  # it can only add a victim to another's finding
        shown = [lead]
        for other in others:
            is_related = other.stage != "screen" or other.trigger == lead.trigger
            if is_related and other.verdict in ("slower", lead.verdict):
                shown.append(other)
        finding = Finding(
            id=finding_id(mechanism, culprit),
            mechanism=mechanism,
            severity=_severity(lead),
            culprit=culprit,
            victims=list(dict.fromkeys(timing.victim for timing in shown if timing.victim)),
            slowdown=lead.slowdown,
            location=lead.location,
            trigger=lead.trigger,
            measurements=list(map(_measurement, shown)),
            suspects=lead.suspects,
            scenario=lead.scenario,
        )
        finding.advice = scan_advice(finding)
        yield finding, lead


def scan_advice(finding: Finding) -> list[str]:
    if finding.culprit or not finding.suspects:
        return []
    names = " ".join(dict.fromkeys(finding.suspects + finding.victims))
    return [f"To settle which library it is, run `interference-doctor scan {names}`"]


def victim_titles(record: Record, finding: Finding) -> str:
    return listed([record.environment.title(name) for name in finding.victims], 3) or "the program"


def culprit_title(record: Record, culprit: str | None) -> str:
    return record.environment.title(culprit) if culprit else "A library"


def contention_evidence(before: Conditions | None, after: Conditions) -> Iterator[str]:
    """Waiting and forced switches, where the system shows them and they stand out."""
    calm = before or Conditions()
    if after.waiting >= calm.waiting + _MORE_WAITING:
        usual = f", against {calm.waiting:.0%}" if calm.demand else ""
        yield f"Threads spend {after.waiting:.0%} of their time waiting for a CPU{usual}"
    if after.forced_switches > max(_MANY_SWITCHES, _MORE_SWITCHES * calm.forced_switches):
        usual = f", against {calm.forced_switches:,.0f}" if calm.demand else ""
        yield f"{after.forced_switches:,.0f} forced switches a second{usual}"


def facts_of(failure: ExplainedFailure) -> list[str]:
    """Return the evidence of a failure, with what its message, the loader and a cured run show."""
    if failure.load:
        meaning = list(load_errors.evidence(failure.load))
    else:
        meaning = [match.meaning for match in matches(failure.message)[:1]]
    return [*meaning, *swaps.evidence(failure.swaps), *failure.evidence]


def victim_title(record: Record, failure: ExplainedFailure) -> str:
    return record.environment.title(failure.library) if failure.library else "The program"


def of_one_failure(
    mechanism: str, record: Record, failure: ExplainedFailure, culprit: str | None, title: str
) -> Finding:
    return Finding(
        id=finding_id(mechanism, culprit),
        mechanism=mechanism,
        severity="error",
        culprit=culprit,
        victims=[failure.library] if failure.library else [],
        title=title,
        trigger=failure.step,
        location=failure.location,
        evidence=[failure.message, *facts_of(failure)],
        stack=failure.stack,
        scenario=failure.scenario,
        fails=bool(record.watch),
    )


def failure_id(mechanism: str, failure: ExplainedFailure) -> str:
    return finding_id(mechanism, "+".join(sorted(failure.libraries)))


def from_failure(mechanism: str, record: Record, failure: ExplainedFailure) -> Finding:
    """Return the finding of libraries that fail together. The one loaded first is the culprit."""
    title = record.environment.title
    others = [name for name in failure.libraries if name != failure.library]
    evidence = [": ".join(filter(None, [failure.step, failure.message])), *facts_of(failure)]
    if failure.working_order:
        evidence.append(f"This order works: {', '.join(failure.working_order)}")
    elif failure.orders_tried:
        evidence.append(f"No order works ({failure.orders_tried} tried)")
    when = " at exit" if failure.at_exit else ""
    together = f" in a process with {listed(list(map(title, others)))}" if others else ""
    heading = f"{victim_title(record, failure)} {failure.summary}{when}{together}"
    culprit = others[0] if others else failure.library
    finding = of_one_failure(mechanism, record, failure, culprit, heading)
    finding.id, finding.evidence = failure_id(mechanism, failure), list(dict.fromkeys(evidence))
    return finding
