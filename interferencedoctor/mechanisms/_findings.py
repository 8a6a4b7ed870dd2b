"""What the mechanisms share: turning experiments, changes and failures into findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..measure import stats
from ..model.base import Severity
from ..model.evidence import Change, Conditions, Experiment, Failure
from ..model.report import Finding, Measurement, Record
from ..words import count, listed

Item = TypeVar("Item")
_USAGE_PATTERNS = ("alternating", "workers", "threads")


def grouped(items: Iterable[Item], key: Callable[[Item], str | None]) -> dict[str | None, list[Item]]:
    groups: dict[str | None, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def finding_id(mechanism: str, culprit: str | None) -> str:
    return f"{mechanism}:{culprit or 'unknown'}"


def changes_by_owner(record: Record, *kinds: str) -> dict[str | None, list[Change]]:
    """What libraries changed. What the user's own code changes is the user's business."""
    return grouped((each for each in record.changes if each.kind in kinds and each.owner), lambda each: each.owner)


def chain_evidence(change: Change) -> list[str]:
    return [f"Reached through imports: {' -> '.join(change.chain)}"] if len(change.chain) > 1 else []


def from_change(mechanism: str, severity: Severity, change: Change, title: str, evidence: list[str]) -> Finding:
    return Finding(
        id=finding_id(mechanism, change.owner),
        mechanism=mechanism,
        severity=severity,
        culprit=change.owner,
        title=title,
        trigger=change.step,
        location=change.location,
        evidence=evidence + chain_evidence(change),
        scenario=change.scenario,
    )


def measurement(experiment: Experiment) -> Measurement:
    pairs = experiment.pairs
    bases = {"screen": "1 pair", "confirm": count(len(pairs), "pair"), "observed": ""}
    return Measurement(
        victim=experiment.victim,
        workload=experiment.workload,
        before_ms=experiment.before_ms,
        after_ms=experiment.after_ms,
        slowdown=experiment.slowdown,
        basis=bases[experiment.stage],
        location=experiment.victim_location,
        before_samples=stats.spread([ms for pair in pairs for ms in stats.samples(pair.control)]),
        after_samples=stats.spread([ms for pair in pairs for ms in stats.samples(pair.treatment)]),
    )


def _severity(experiment: Experiment) -> Severity:
    if experiment.verdict != "slower":
        return "warning"
    return "warning" if experiment.stage != "observed" and experiment.pattern in _USAGE_PATTERNS else "error"


def _weight(experiment: Experiment) -> tuple[bool, bool, bool]:
    return experiment.stage == "screen", _severity(experiment) != "error", experiment.verdict != "slower"


def from_slowdowns(mechanism: str, slowed: list[Experiment]) -> Iterator[tuple[Finding, Experiment]]:
    """One finding per culprit, with the experiment that leads it. The caller adds the title and the evidence."""
    for culprit, experiments in grouped(slowed, lambda each: each.culprit).items():
        experiments.sort(key=_weight)
        lead = experiments[0]
        if lead.stage == "screen":  # a screen adds victims to a confirmed finding, and accuses nobody by itself
            continue
        experiments = [each for each in experiments if each.verdict in ("slower", lead.verdict)]
        finding = Finding(
            id=finding_id(mechanism, culprit),
            mechanism=mechanism,
            severity=_severity(lead),
            culprit=culprit,
            victims=list(dict.fromkeys(each.victim for each in experiments if each.victim)),
            slowdown=lead.slowdown,
            location=lead.location,
            trigger=lead.trigger,
            measurements=[measurement(each) for each in experiments],
            suspects=lead.suspects,
            scenario=lead.scenario,
        )
        if culprit is None and lead.suspects:
            names = " ".join(dict.fromkeys([*lead.suspects, *finding.victims]))
            finding.advice = [f"To settle which library it is, run `interference-doctor scan {names}`"]
        yield finding, lead


def victim_titles(record: Record, finding: Finding) -> str:
    return listed([record.environment.title(name) for name in finding.victims], 3) or "the program"


def culprit_title(record: Record, culprit: str | None) -> str:
    return record.environment.title(culprit) if culprit else "A library"


def contention_evidence(before: Conditions | None, after: Conditions) -> list[str]:
    """Waiting and forced switches, where the system shows them and they stand out."""
    calm = before if before and before.demand else None
    lines = []
    if after.waiting >= 0.1 + (calm.waiting if calm else 0):
        usual = f", against {calm.waiting:.0%}" if calm else ""
        lines.append(f"Threads spend {after.waiting:.0%} of their time waiting for a CPU{usual}")
    if after.forced_switches > max(100, 3 * (calm.forced_switches if calm else 0)):
        usual = f", against {calm.forced_switches:,.0f}" if calm else ""
        lines.append(f"{after.forced_switches:,.0f} forced switches a second{usual}")
    return lines


def is_solitary(failure: Failure) -> bool:
    """In a program with no other native library, so that no order of imports can be the cause."""
    return failure.context == "program" and len(failure.libraries) < 2


def from_failure(mechanism: str, record: Record, failure: Failure) -> Finding:
    """For libraries that fail together. The culprit is the one that was there first."""
    others = [name for name in failure.libraries if name != failure.library]
    culprit = others[0] if others else failure.library
    titles = [record.environment.title(name) for name in others]
    evidence = [f"{failure.step}: {failure.message}", *failure.evidence]
    if failure.context == "together" and record.command == "scan":
        evidence.append(f"Each works alone. Smallest set that fails, in order: {', '.join(failure.libraries)}")
    if failure.working_order:
        evidence.append(f"This order works: {', '.join(failure.working_order)}")
    elif failure.orders_tried:
        evidence.append(f"No order works ({failure.orders_tried} tried)")
    when = " at exit" if failure.step == "exit" else ""
    who = record.environment.title(failure.library) if failure.library else "The program"
    return Finding(
        id=finding_id(mechanism, "+".join(sorted(failure.libraries)) or culprit),
        mechanism=mechanism,
        severity="error",
        culprit=culprit,
        victims=[failure.library] if failure.library else [],
        title=f"{who} {failure.summary}{when}" + (f" in a process with {listed(titles)}" if titles else ""),
        trigger=failure.step,
        location=failure.location,
        evidence=evidence,
        stack=failure.stack,
        scenario=failure.scenario,
    )
