"""From a record to its report."""

import statistics

from msgspec.structs import replace

from ..engine import stats
from ..errors import UsageError
from ..model.findings import Experiment, Finding
from ..model.record import Record, Trial
from ..model.report import SCHEMA_VERSION, Report, common_fields
from . import bisection, confinement, gains, tuning
from .diagnosis import Diagnosis
from .endings import ending_of
from .fixes import cure, fixes, trials_of
from .gaps import gaps, of_coverage
from .grading import Grade, grade
from .mechanisms import MECHANISMS, package_version
from .ruled_out import ruled_out


def _measured(
    record: Record, experiment: Experiment, finding: Finding, trial: Trial, graded: Grade
) -> Experiment:
    """The cured runs show what the victim would cost without the fault."""
    measured = replace(experiment, verdict="slower", slowdown=graded.gain)
    yardstick = gains.yardstick_of(record)
    if yardstick.client or yardstick.metric:
        return replace(
            measured,
            after_ms=None,
            workload="the figure of --metric" if yardstick.metric else "the client",
        )
    if MECHANISMS[finding.mechanism].budget or not experiment.victim_location:
        return replace(measured, after_ms=None, workload="the program's loop")
    if experiment.victim_location != finding.measurements[0].location:
        return experiment
    before_ms = statistics.geometric_mean(stats.latency(round.fixed) for round in trial.rounds)
    after_ms = statistics.geometric_mean(stats.latency(round.treatment) for round in trial.rounds)
    return replace(measured, before_ms=before_ms, after_ms=after_ms)


def _after_trials(diagnosis: Diagnosis) -> tuple[Diagnosis, list[str]]:
    """In a program, only the trials measure the harm. A cause whose removal is shown to gain nothing did none."""
    record = diagnosis.record
    revised: dict[int, Experiment] = {}
    withdrawn = []
    for finding in diagnosis.faults if record.watch else ():
        grades = [(trial, grade(record, finding, trial)) for trial in trials_of(record, finding)]
        cures = [
            (trial, graded)
            for trial, graded in grades
            if graded.status == "verified" and graded.gain
        ]
        helped = any(graded.status == "partial" for _, graded in grades)
        no_gains = [
            graded.gain
            for trial, graded in grades
            if graded.harmless and not trial.remedies[0].usual
        ]
        own = [
            each
            for each in diagnosis.evidence(finding.mechanism).slowed
            if each.culprit == finding.culprit
        ]
        if cures:
            revised |= {id(each): _measured(record, each, finding, *cures[0]) for each in own}
        elif no_gains and not helped:
            revised |= {
                id(each): replace(each, verdict="clear", slowdown=no_gains[0]) for each in own
            }
            withdrawn.append(
                f"{finding.title}; but removing the cause leaves the program {no_gains[0]} as fast"
            )
    return Diagnosis(
        record, [revised.get(id(each), each) for each in diagnosis.experiments]
    ), withdrawn


def _with_verdict(report: Report) -> Report:
    if any(finding.severity != "note" for finding in report.findings):
        return replace(report, verdict="found")
    return replace(report, verdict="inconclusive" if report.blocking() else "clear")


def diagnose(record: Record) -> Report:
    diagnosis, withdrawn = _after_trials(Diagnosis(record))
    for finding in diagnosis.findings:
        finding.fixes = fixes(diagnosis, finding)
    findings, chosen = tuning.with_tuning(diagnosis)
    chosen, skipped = (
        chosen or cure(diagnosis),
        [*gaps(diagnosis), *tuning.gaps(record), *confinement.gaps(record)],
    )
    if record.command == "bisect":
        findings, chosen = package_version.conclude(record, findings)
        skipped = [*of_coverage(record), *bisection.gaps(record)]
    report = Report(
        schema_version=SCHEMA_VERSION,
        verdict="inconclusive",
        findings=findings,
        ruled_out=ruled_out(diagnosis) + withdrawn + tuning.ruled_out(record),
        skipped=skipped,
        cure=chosen,
        trials={finding.id: finding.fixes for finding in findings if finding.severity != "note"},
        failures=diagnosis.failures,
        experiments=diagnosis.experiments,
        **common_fields(record),
    )
    if report.program and record.watch:
        report.program = replace(report.program, ended=ending_of(record.watch))
    return _with_verdict(report)


def _verdicts(report: Report) -> object:
    findings = [
        (each.id, each.severity, each.slowdown, [fix.status for fix in each.fixes])
        for each in report.findings
    ]
    return report.verdict, findings, sorted(gap.could_hide for gap in report.skipped)


def _is_supported(experiment: Experiment) -> bool:
    if not experiment.slowdown or not all(map(stats.is_whole, experiment.pairs)):
        return False
    ratio = round(statistics.geometric_mean(map(stats.ratio, experiment.pairs)), 3)
    return experiment.slowdown.low <= ratio <= experiment.slowdown.high


def _first_release_holds(saved: Report) -> bool:
    """The first release kept no coverage and no trials, so all that can be checked is its samples."""
    record = saved.record
    if saved.verdict == "clear" and not (record.census() or record.threads or record.lines):
        return False
    return all(_is_supported(each) for each in saved.experiments if each.pairs)


def judged_again(saved: Report) -> Report:
    """The saved report itself if its observations support it; else the report that they do support."""
    has_coverage = bool(saved.coverage.planned or saved.coverage.counts)
    if not has_coverage and _first_release_holds(saved):
        return saved
    try:
        fresh = replace(diagnose(saved.record), redacted=saved.redacted)
    except (ArithmeticError, LookupError, ValueError) as error:
        raise UsageError(
            f"the report holds observations that no examination gives: {error!r}"
        ) from None
    if _verdicts(fresh) == _verdicts(saved):
        return saved
    if not has_coverage:
        ids = {finding.id for finding in fresh.findings}
        fresh.findings += [
            each for each in saved.findings if each.id not in ids and not each.measurements
        ]
    accepted = {finding.id: finding.accepted for finding in saved.findings}
    for finding in fresh.findings:
        finding.accepted = accepted.get(finding.id)
    return _with_verdict(fresh)
