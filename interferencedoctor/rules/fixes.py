"""A finding's fixes with their grades, and the cure that they make together."""

import statistics
from typing import Literal

from msgspec.structs import asdict, replace

from ..engine import stats
from ..model.findings import Cure, Finding, Fix
from ..model.record import Record, Trial
from ..model.tuning import Gain
from . import gains, retries
from .diagnosis import Diagnosis
from .grading import grade

_BEST_FIRST = ("verified", "partial", "untested", "ineffective", "harmful")
_SUGGESTED = 2  # by a scan that did not get to try any


def trials_of(record: Record, finding: Finding) -> list[Trial]:
    """Of single remedies."""
    return [
        each
        for each in record.fix_trials
        if each.finding == finding.id and each.remedies and not each.combined
    ]


def _tried(record: Record, finding: Finding, trial: Trial) -> Fix:
    graded = grade(record, finding, trial)
    fix = Fix(
        **asdict(trial.remedies[0]),
        status=graded.status,
        result=graded.result,
        slowdown=graded.harm,
    )
    if not graded.gain:
        return fix
    costs = [stats.ratio(round.culprit) for round in trial.rounds if round.culprit]
    samples = [ms for round in trial.rounds for ms in stats.samples(round.fixed)]
    return replace(
        fix,
        cost=round(statistics.median(costs), 2) if costs else None,
        samples=stats.spread(samples),
    )


def tried(record: Record, finding: Finding) -> list[Fix]:
    """By status, and then by the cost to the culprit, where that is more than noise."""
    graded = [_tried(record, finding, trial) for trial in trials_of(record, finding)]
    return sorted(
        graded, key=lambda fix: (_BEST_FIRST.index(fix.status), fix.cost if fix.is_costly else 0)
    )


def _alternative(diagnosis: Diagnosis, finding: Finding, graded: list[Fix]) -> list[Fix]:
    """Code for a cure that is a variable, or the reverse, where only a thorough scan would have tried both."""
    cures = [fix for fix in graded if fix.status == "verified"]
    if diagnosis.record.thorough or len(cures) != 1 or not finding.measurements:
        return []
    untried = (
        each
        for each in diagnosis.candidates(finding)
        if each.key not in {fix.key for fix in graded}
    )
    others = [each for each in untried if not each.usual and each.has_code != cures[0].has_code]
    return [Fix(**asdict(remedy)) for remedy in others[:1]]


def fixes(diagnosis: Diagnosis, finding: Finding) -> list[Fix]:
    """Best first."""
    if finding.fails and diagnosis.record.retries:
        return retries.fixes(diagnosis.record)
    if finding.severity == "note":
        return []
    if trials_of(diagnosis.record, finding) and not diagnosis.is_unmeasured(finding):
        graded = tried(diagnosis.record, finding)
        return sorted(
            graded + _alternative(diagnosis, finding, graded),
            key=lambda fix: _BEST_FIRST.index(fix.status),
        )
    candidates = diagnosis.candidates(finding)
    if diagnosis.record.command == "scan":
        candidates = [remedy for remedy in candidates if not remedy.usual][:_SUGGESTED]
    return [Fix(**asdict(remedy)) for remedy in candidates]


def to_combine(diagnosis: Diagnosis) -> list[Finding]:
    """A thread budget for several workers would slow a lone process, so a scan includes it only with --workers."""
    record = diagnosis.record
    has_workers = record.command != "scan" or (
        record.workers and not record.has_more_workers_than_tried
    )
    return [
        each for each in diagnosis.faults if each.mechanism != "oversubscription" or has_workers
    ]


def combined_trial(record: Record, finding: Finding) -> Trial | None:
    """The trial of the record's combination against a finding. A combination of one may have been tried by itself."""
    keys = [remedy.key for remedy in record.combination]
    own = (trial for trial in record.fix_trials if trial.finding == finding.id)
    return next((trial for trial in own if [remedy.key for remedy in trial.remedies] == keys), None)


def cure(diagnosis: Diagnosis) -> Cure | None:
    """For a diagnosis whose findings have their fixes."""
    record, faults = diagnosis.record, to_combine(diagnosis)
    for finding in faults:
        if finding.fails and finding.fixes and finding.fixes[0].status == "verified":
            others = [each.id for each in faults if each is not finding]
            return Cure(
                fixes=finding.fixes[:1], status="verified", cures=[finding.id], remains=others
            )
    verified = {
        fix.key: fix
        for finding in reversed(faults)
        for fix in finding.fixes
        if fix.status == "verified"
    }
    chosen = [verified[remedy.key] for remedy in record.combination if remedy.key in verified]
    if not chosen:
        return None
    statuses = {}
    for finding in faults:
        if any(fix.status == "verified" for fix in finding.fixes):
            trial = combined_trial(record, finding)
            statuses[finding.id] = grade(record, finding, trial).status if trial else "untested"
    status: Literal["verified", "partial", "untested"] = "partial"
    if set(statuses.values()) == {"verified"}:
        status = "verified"
    elif set(statuses.values()) == {"untested"}:
        status = "untested"
    cured = [id for id in statuses if statuses[id] == "verified"]
    remains = [finding.id for finding in faults if finding.id not in cured]
    return Cure(
        fixes=chosen, status=status, cures=cured, remains=remains, gain=_whole_gain(record, faults)
    )


def _whole_gain(record: Record, faults: list[Finding]) -> Gain | None:
    """From the first trial of the combination that timed the program from start to end."""
    trials = filter(None, (combined_trial(record, finding) for finding in faults))
    timed = (
        gains.gain(record, [round.readings for round in trial.rounds if round.readings])
        for trial in trials
    )
    return next(filter(None, timed), None)
