"""Checks a saved report's verdicts against its own observations."""

import statistics
from collections import Counter

from msgspec.structs import replace

from ..engine import stats
from ..engine.by_turns import pairs_by_replica, verdict_of
from ..engine.thresholds import SLOWER
from ..errors import UsageError
from ..interventions.variants import unique
from ..model.findings import Experiment, Finding
from ..model.record import Record
from ..model.report import Report, at_least
from ..model.trial import PROGRAM
from .diagnosis import Diagnosis
from .fixes import fix_of
from .gaps import gaps, of_coverage
from .outcomes import failure_of
from .report import diagnose, with_verdict

_LOSSES = ("everything", "part of the record")  # the checks of the gaps that tell of one


def _verdicts(report: Report) -> object:
    findings = []
    for finding in report.findings:
        statuses = [fix.status for fix in finding.fixes]
        findings.append((finding.id, finding.severity, finding.slowdown, statuses))
    return report.verdict, findings, sorted(gap.could_hide for gap in report.skipped)


def _faults(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity != "note"]


def _is_supported(saved: Experiment, fresh: Experiment) -> bool:
    """Earlier releases counted only the faster half of the turns, so either ratio will do."""
    if not saved.slowdown or not fresh.slowdown:
        return saved.slowdown == fresh.slowdown
    ratios = [stats.latency(pair.treatment) / stats.latency(pair.control) for pair in fresh.pairs]
    faster_half = round(statistics.geometric_mean(ratios), 3)
    low, high = saved.slowdown.low, saved.slowdown.high
    if not (low <= faster_half <= high or low <= fresh.ratio <= high):
        return False
    if saved.verdict == fresh.verdict:
        return True
    if saved.verdict == "clear":
        return faster_half < SLOWER
    return saved.verdict == "slower" or verdict_of(saved.slowdown) != "slower"


def _holds_only_timings(record: Record) -> bool:
    """The first release kept neither its coverage nor any other trials."""
    if record.coverage.planned or record.coverage.counts or record.watch:
        return False
    return all(trial.purpose == "timing" for trial in record.trials)


def _timings_allow(saved: Report, faults: list[Finding]) -> bool:
    """Each library that the samples convict is accused, and "clear" rests on something."""
    accused = {finding.culprit for finding in _faults(saved)}
    convicted = {finding.culprit for finding in faults if finding.measurements}
    if not convicted <= accused:
        return False
    has_observations = saved.record.census() or saved.threads or saved.lines
    return saved.verdict != "clear" or bool(has_observations)


def _gained_nothing(record: Record, fault: Finding) -> bool:
    """Tell whether some fix of a program's fault was timed, and left the victim as it was."""
    runs = [trial for trial in record.trials_for(fault.id) if trial.subject == PROGRAM]
    timed = [trial for trial in runs if trial.blocks]
    controls = [trial for trial in timed if not trial.interventions]
    for variant in unique(trial.interventions for trial in timed if trial.interventions):
        fixed = [trial for trial in timed if trial.interventions == variant]
        pairs = list(pairs_by_replica(fixed, controls, "observed").values())
        if pairs and all(map(stats.is_whole, pairs)) and stats.estimate(pairs).ratio < SLOWER:
            return True
    return False


def _was_withdrawn(saved: Report, fault: Finding) -> bool:
    own = [experiment for experiment in saved.experiments if experiment.culprit == fault.culprit]
    is_cleared = any(experiment.verdict == "clear" for experiment in own)
    return is_cleared and _gained_nothing(saved.record, fault)


def _is_accounted_for(fault: Finding, saved: Report) -> bool:
    """Tell whether the saved report has a fault that today's rules see, or a reason to lack it."""
    if fault.fails:  # its id and its severity depend on how many runs prove a cause
        if saved.watch and not failure_of(saved.watch):
            return True  # only a trial failed, which was then held against the fix
        return any(not finding.measurements for finding in saved.findings)
    is_of_workers = saved.workers and fault.mechanism == "oversubscription"
    was_milder = saved.command == "tune" or is_of_workers  # the first release never failed these
    for finding in saved.findings:
        if finding.id == fault.id and (was_milder or at_least(finding.severity, fault.severity)):
            return True
    return _was_withdrawn(saved, fault)


def _admits_its_gaps(saved: Report) -> bool:
    """Those of its coverage do not depend on the rules, and include any loss of observations."""
    of_record = list(of_coverage(saved.record))
    if any(gap.check in _LOSSES and gap not in saved.skipped for gap in of_record):
        return False
    admitted = Counter(gap.could_hide for gap in saved.skipped)
    return Counter(gap.could_hide for gap in of_record) <= admitted


def _may_be_verified(saved: Report, fresh: Report) -> bool:
    """A verified fix must have been tried, and must not be one that its trials refute."""
    refuted = set()
    for finding in fresh.findings:
        failed = [fix for fix in finding.fixes if fix.status in ("ineffective", "harmful")]
        refuted |= {(finding.id, fix.key) for fix in failed}
    tried = {fix_of(trial.interventions).key for trial in saved.trials}
    for finding in saved.findings:
        verified = [fix for fix in finding.fixes if fix.status == "verified"]
        if any((finding.id, fix.key) in refuted for fix in verified):
            return False
        if saved.tuning or saved.bisection or finding.fails:
            continue  # a search's fixes are put together from the interventions of its trials
        if any(fix.key not in tried for fix in verified):
            return False
    return True


def _is_uncontradicted(saved: Report, fresh: Report) -> bool:
    """An earlier release's verdicts stand unless its own observations speak against them."""
    staged = [experiment for experiment in saved.experiments if experiment.stage != "observed"]
    if not all(map(_is_supported, staged, fresh.experiments)):
        return False
    if with_verdict(saved).verdict != saved.verdict:
        return False
    faults, skipped = _faults(fresh), fresh.skipped
    if not saved.watch and staged:  # a scan's timings keep the verdicts that were just checked
        diagnosis = Diagnosis(saved.record, staged)
        faults, skipped = diagnosis.faults, list(gaps(diagnosis))
    if _holds_only_timings(saved.record):
        return _timings_allow(saved, faults)
    if not all(_is_accounted_for(fault, saved) for fault in faults):
        return False
    if not _admits_its_gaps(saved) or not _may_be_verified(saved, fresh):
        return False
    return saved.verdict != "clear" or not replace(fresh, skipped=skipped).blocking()


def _stands(saved: Report, fresh: Report) -> bool:
    if _verdicts(fresh) == _verdicts(saved):
        return True
    return saved.converted and _is_uncontradicted(saved, fresh)


def judged_again(saved: Report) -> Report:
    """Return the saved report itself if its observations support it; else the one that they do."""
    try:
        fresh = replace(diagnose(saved.record), redacted=saved.redacted)
        if _stands(saved, fresh):
            return saved
    except (ArithmeticError, LookupError, ValueError, AssertionError) as error:
        reason = f"the report holds observations that no examination gives: {error!r}"
        raise UsageError(reason) from None
    if not saved.coverage.planned:  # it kept too little to find these again
        ids = {finding.id for finding in fresh.findings}
        untimed = [finding for finding in saved.findings if not finding.measurements]
        fresh.findings += [finding for finding in untimed if finding.id not in ids]
    accepted = {finding.id: finding.accepted for finding in saved.findings}
    for finding in fresh.findings:
        finding.accepted = accepted.get(finding.id)
    return with_verdict(fresh)
