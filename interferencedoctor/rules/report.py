"""From a record to its report."""

from msgspec.structs import replace

from ..engine import stats
from ..engine.comparison import Comparison
from ..interventions.variants import is_usual
from ..model.findings import Experiment, Finding
from ..model.record import Record
from ..model.report import SCHEMA_VERSION, Report, common_fields
from . import bisection, confinement, package_findings, suspicions, tuning
from .diagnosis import Diagnosis
from .fix_questions import is_timed_as_a_whole
from .fixes import cure, fixes, tried
from .gaps import gaps, of_coverage
from .mechanisms import MECHANISMS
from .outcomes import how_it_ended
from .questions import objective_of
from .ruled_out import ruled_out


def _measured(
    record: Record, experiment: Experiment, finding: Finding, cured: Comparison
) -> Experiment:
    """The cured runs show what the victim would cost without the fault."""
    measured = replace(experiment, verdict="slower", slowdown=cured.effect)
    if objective_of(record).metric == "figure":
        return replace(measured, after_ms=None, workload="the figure of --metric")
    if record.program and record.program.load:
        return replace(measured, after_ms=None, workload="the client")
    is_whole = is_timed_as_a_whole(record, finding)
    if not is_whole and (MECHANISMS[finding.mechanism].budget or not experiment.victim_location):
        return replace(measured, after_ms=None, workload="the program's loop")
    if experiment.victim_location != finding.measurements[0].location:
        return experiment
    if is_whole:
        whole = "the program's loop" if objective_of(record).metric == "loop" else "the program"
        return replace(measured, after_ms=None, workload=whole)
    before_ms, after_ms = stats.latencies(cured.pairs)
    return replace(measured, before_ms=before_ms, after_ms=after_ms)


def _after_trials(diagnosis: Diagnosis) -> tuple[Diagnosis, list[str]]:
    """In a program, only trials measure the harm. A cause whose removal gains nothing did none."""
    record = diagnosis.record
    if not record.watch:
        return diagnosis, []
    winner = tuning.winner(record)
    upheld = tuning.explained_by(diagnosis, winner[0]) if winner else None
    revised: dict[int, Experiment] = {}
    withdrawn = []
    for finding in diagnosis.faults:
        if finding.wastes:  # the diagnosis has settled it
            continue
        results = tried(diagnosis, finding)
        gains = [result for _, result in results if result.verdict == "better" and result.effect]
        no_gains = [
            result.effect
            for variant, result in results
            if result.shows_no_harm and not is_usual(variant)
        ]
        slowed = diagnosis.evidence(finding.mechanism).slowed
        own = [experiment for experiment in slowed if experiment.culprit == finding.culprit]
        if gains and gains[0].is_cure:
            for experiment in own:
                revised[id(experiment)] = _measured(record, experiment, finding, gains[0])
        elif no_gains and not gains and finding is not upheld:
            for experiment in own:
                revised[id(experiment)] = replace(experiment, verdict="clear", slowdown=no_gains[0])
            outcome = f"removing the cause leaves the program {no_gains[0]} as fast"
            withdrawn.append(f"{finding.title}; but {outcome}")
    experiments = [revised.get(id(seen), seen) for seen in diagnosis.experiments]
    return Diagnosis(record, experiments), withdrawn


def with_verdict(report: Report) -> Report:
    if any(finding.severity != "note" for finding in report.findings):
        return replace(report, verdict="found")
    return replace(report, verdict="inconclusive" if report.blocking() else "clear")


def diagnose(record: Record) -> Report:
    diagnosis, withdrawn = _after_trials(Diagnosis(record))
    for finding in diagnosis.findings:
        finding.fixes = fixes(diagnosis, finding)
    withdrawn += suspicions.ruled_out(record, list(diagnosis.suspicions.values()))
    findings, chosen = tuning.with_tuning(diagnosis)
    chosen = chosen or cure(diagnosis)
    skipped = [*gaps(diagnosis), *tuning.gaps(record), *confinement.gaps(record)]
    if record.command == "bisect":
        findings, chosen = package_findings.conclude(record, findings)
        skipped = [*of_coverage(record), *bisection.gaps(record)]
    report = Report(
        schema_version=SCHEMA_VERSION,
        verdict="inconclusive",
        findings=findings,
        ruled_out=ruled_out(diagnosis) + withdrawn + tuning.ruled_out(record),
        skipped=skipped,
        cure=chosen,
        failures=diagnosis.failures,
        experiments=diagnosis.experiments,
        **common_fields(record),
    )
    if report.program and record.watch:
        report.program = replace(report.program, ended=how_it_ended(record.watch))
    return with_verdict(report)
