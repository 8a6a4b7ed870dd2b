"""A library changed another's thread count."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.base import Severity
from ..model.evidence import Change, Experiment
from ..model.report import Finding, Record
from ..model.scenario import THEN, Fix
from . import _findings as shared
from ._knobs import Knobs, import_first
from .environment import restored_variables

NAME = "thread-count"
PRIORITY = 50


def _counts(experiment: Experiment) -> tuple[int, int]:
    """As the victim reports them, or else the threads that were seen at work."""
    before, after = experiment.before, experiment.after
    if before is None:
        return 0, 0
    return (before.threads, after.threads) if before.threads and after.threads else (before.working, after.working)


def explains(experiment: Experiment) -> bool:
    before, after = _counts(experiment)
    reported = bool(experiment.before and experiment.before.threads and experiment.after.threads)
    return experiment.pattern == "lasting" and (0 < after < before or (reported and after > before))


def _changes(record: Record) -> dict[str | None, list[Change]]:
    by_owner = shared.changes_by_owner(record, "count").items()
    return {owner: kept for owner, changes in by_owner if (kept := [each for each in changes if each.subject != owner])}


def _raised(change: Change) -> bool:
    return (
        (change.before or "").isdigit()
        and (change.after or "").isdigit()
        and int(change.after or 0) > int(change.before or 0)
    )


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    title = record.environment.title
    changed = _changes(record)
    for finding, lead in shared.from_slowdowns(NAME, slowed):
        changed.pop(finding.culprit, None)
        before, after = _counts(lead)
        finding.title = f"{shared.culprit_title(record, finding.culprit)} changes {title(lead.victim)}'s thread count"
        finding.evidence = [f"{title(lead.victim)}'s threads {before} -> {after}"]
        variables = shared.changes_by_owner(record, "variable").get(finding.culprit, [])
        finding.evidence += [f"It sets {each.subject}={each.after}" for each in variables if "THREAD" in each.subject]
        yield finding
    for owner, changes in changed.items():
        lead_change = max(changes, key=_raised)
        # A raised count undoes a limit, which hurts as soon as workers share the host.
        severity: Severity = "warning" if _raised(lead_change) else "note"
        evidence = [f"{title(each.subject)}'s threads {each.before} -> {each.after}" for each in changes]
        headline = f"{title(owner)} changes {title(lead_change.subject)}'s thread count"
        finding = shared.from_change(NAME, severity, lead_change, headline, evidence)
        finding.victims = list(dict.fromkeys(each.subject for each in changes))
        yield finding


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    change = max(_changes(knobs.record).get(finding.culprit, []), key=_raised, default=None)
    yield from restored_variables(finding, knobs)
    if change and (change.before or "").isdigit():
        threads = int(change.before or 1)
        yield from knobs.own("threads", threads) if _raised(change) else ()
        yield from knobs.own(NAME)
        for fix in knobs.of(change.subject).own("threads", threads):
            if fix.code:
                yield Fix(code=f"{THEN}{finding.trigger}:\n{fix.code}", after_library=finding.culprit)
        limits = f"from threadpoolctl import threadpool_limits\nthreadpool_limits({threads})"
        yield Fix(code=f"{THEN}{finding.trigger}:\n{limits}", after_library=finding.culprit)
    if finding.victims:
        yield import_first(knobs, finding.victims)
    if finding.culprit:
        yield import_first(knobs, [finding.culprit])
