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

Item = TypeVar("Item")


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
    """What libraries changed. What the user's own code changes is the user's business."""
    changes = [
        each for each in record.changes if each.kind in kinds and (each.owner or each.untraced)
    ]
    return grouped(changes, lambda each: each.owner)


def origin_evidence(change: Change) -> list[str]:
    if change.estimated and change.location:
        first, last = change.lines or (0, 0)
        span = f"in lines {first} to {last}, " if first < last else ""
        return [
            f"{change.location} is an estimate: the change came {span}between two samples. `run --verify` can tell"
        ]
    return (
        [f"Reached through imports: {' -> '.join(change.chain)}"] if len(change.chain) > 1 else []
    )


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
    """One finding per culprit, with the experiment that leads it. The caller adds the title and the evidence."""
    for culprit, experiments in grouped(slowed, lambda each: each.culprit).items():
        lead, *others = sorted(experiments, key=_weight)
        if (
            lead.stage == "screen" and not lead.accuses
        ):  # it can only add a victim to another's finding
            continue
        others = [each for each in others if each.verdict in ("slower", lead.verdict)]
        shown = [
            lead,
            *(each for each in others if each.stage != "screen" or each.trigger == lead.trigger),
        ]
        finding = Finding(
            id=finding_id(mechanism, culprit),
            mechanism=mechanism,
            severity=_severity(lead),
            culprit=culprit,
            victims=list(dict.fromkeys(each.victim for each in shown if each.victim)),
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
    if after.waiting >= calm.waiting + 0.1:
        usual = f", against {calm.waiting:.0%}" if calm.demand else ""
        yield f"Threads spend {after.waiting:.0%} of their time waiting for a CPU{usual}"
    if after.forced_switches > max(100, 3 * calm.forced_switches):
        usual = f", against {calm.forced_switches:,.0f}" if calm.demand else ""
        yield f"{after.forced_switches:,.0f} forced switches a second{usual}"


def failure_id(mechanism: str, failure: ExplainedFailure) -> str:
    return finding_id(mechanism, "+".join(sorted(failure.libraries)))


def from_failure(mechanism: str, record: Record, failure: ExplainedFailure) -> Finding:
    """For libraries that fail together. The culprit is the one that was there first."""
    title = record.environment.title
    others = [name for name in failure.libraries if name != failure.library]
    evidence = [": ".join(filter(None, [failure.step, failure.message])), *failure.evidence]
    if failure.working_order:
        evidence.append(f"This order works: {', '.join(failure.working_order)}")
    elif failure.orders_tried:
        evidence.append(f"No order works ({failure.orders_tried} tried)")
    when = " at exit" if failure.at_exit else ""
    company = f" in a process with {listed(list(map(title, others)))}" if others else ""
    return Finding(
        id=failure_id(mechanism, failure),
        mechanism=mechanism,
        severity="error",
        culprit=others[0] if others else failure.library,
        victims=[failure.library] if failure.library else [],
        title=f"{title(failure.library) if failure.library else 'The program'} {failure.summary}{when}{company}",
        trigger=failure.step,
        location=failure.location,
        evidence=evidence,
        stack=failure.stack,
        scenario=failure.scenario,
        fails=bool(record.watch),
    )
