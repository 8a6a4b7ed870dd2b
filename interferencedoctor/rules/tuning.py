"""What a search among settings has shown. Its best run is partly luck, so only fresh ones count."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..engine import clock
from ..engine.by_turns import verdict_of
from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..interventions import Variant
from ..interventions.variants import describe, is_usual, key_of
from ..model.base import Gap, Severity
from ..model.findings import Cure, Finding
from ..model.record import Record
from ..model.searches import Tuning
from ..model.trial import PROGRAM
from ..words import count
from . import suspicions
from .diagnosis import Diagnosis
from .fixes import fix_of
from .mechanisms import MECHANISMS, unexplained
from .outcomes import program_failure, runs_as_it_is
from .questions import minimised_by, settings_question
from .thresholds import ERRATIC

# What the best settings do, and may do.
_GAINS = {
    "time": ("is faster", "may be faster"),
    "cpu": ("needs less CPU time", "may need less CPU time"),
    "memory": ("needs less memory", "may need less memory"),
}


def winner(record: Record) -> tuple[Variant, Comparison] | None:
    """Return the best settings, unless fresh runs have left no gain worth the name."""
    if not record.tuning or not record.tuning.best:
        return None
    if record.command != "tune" and program_failure(record):  # that ended the search
        return None
    question = settings_question(record)
    comparison = compare(question, record.trials, record.tuning.best)
    if comparison.verdict not in ("better", "unknown") or comparison.failure:
        return None
    if comparison.effect and comparison.effect.ratio < question.objective.least_effect:
        return None
    return record.tuning.best, comparison


def _untried(record: Record, tuning: Tuning) -> list[Variant]:
    trials = [trial for trial in record.trials if trial.subject == PROGRAM]
    made = {key for trial in trials for key in key_of(trial.interventions)}
    return [setting for setting in tuning.settings if not key_of(setting) <= made]


def _effort(record: Record, tuning: Tuning) -> str:
    tried = len(tuning.settings) - len(_untried(record, tuning))
    runs = sum((trial.subject, trial.mode) == (PROGRAM, "unobserved") for trial in record.trials)
    return f"{count(tried, 'setting')} tried in {count(runs, 'run')}"


def explained_by(diagnosis: Diagnosis, best: Variant) -> Finding | None:
    """Return the finding whose own fix the search has found: one change is one finding."""
    suspected = [suspicion.finding for suspicion in diagnosis.suspicions.values()]
    for finding in [*diagnosis.findings, *suspected]:
        if finding.fails or (MECHANISMS[finding.mechanism].breaks and not finding.wastes):
            continue
        for candidate in diagnosis.candidates(finding):
            is_same_change = key_of(candidate) <= key_of(best) or key_of(best) <= key_of(candidate)
            if is_same_change and not is_usual(candidate):
                return finding
    return None


def _severity(diagnosis: Diagnosis, finding: Finding) -> Severity:
    """A gain by the best settings weighs what the same gain by the rule's own cure would."""
    suspicion = diagnosis.suspicions.get(finding.id)
    if suspicion:
        return suspicions.severity_of(suspicion, finding)
    is_slower = finding.slowdown and verdict_of(finding.slowdown) == "slower"
    return "error" if is_slower or finding.severity == "error" else "warning"


def _finding(diagnosis: Diagnosis, best: Variant, comparison: Comparison) -> Finding:
    record, fix = diagnosis.record, fix_of(best, comparison)
    assert record.tuning
    gains = _GAINS[minimised_by(record)][not comparison.is_cure]
    finding = explained_by(diagnosis, best) or Finding(
        id=f"{unexplained.NAME}:settings",
        mechanism=unexplained.NAME,
        severity="warning",
        culprit=None,
        title=f"The program {gains} with other settings; no rule says why",
    )
    others = [other for other in finding.fixes if other.result and other.key != fix.key]
    finding = replace(finding, fixes=[fix, *others])
    if not comparison.is_cure:
        return replace(finding, severity="warning") if finding.severity == "note" else finding
    evidence = [line for line in finding.evidence if "harm" not in line]
    finding = replace(finding, evidence=[*evidence, _effort(record, record.tuning)])
    finding = suspicions.measured(finding, comparison, "the program as it is", "fresh runs")
    return replace(finding, severity=_severity(diagnosis, finding))


def with_tuning(diagnosis: Diagnosis) -> tuple[list[Finding], Cure | None]:
    """Return the findings, with the best settings first."""
    record, findings = diagnosis.record, diagnosis.findings
    if not (found := winner(record)):
        return findings, None
    best, comparison = _finding(diagnosis, *found), found[1]
    others = [other for other in findings if other.id != best.id and other.mechanism != "hot-spot"]
    if not comparison.is_cure:
        return [best, *others], None
    cure = Cure(
        fixes=best.fixes[:1],
        status="verified",
        cures=[best.id],
        remains=[other.id for other in others if other.severity != "note"],
        gain=comparison.whole,
    )
    return [best, *others], cure


def ruled_out(record: Record) -> list[str]:
    tuning = record.tuning
    if not tuning or _untried(record, tuning) == tuning.settings or winner(record):
        return []
    return [f"No setting was shown to beat the default: {_effort(record, tuning)}"]


def _differ_too_much(record: Record) -> bool:
    objective = settings_question(record).objective
    runs = runs_as_it_is(record, "unobserved")
    costs = [clock.cost_of(trial.metrics, objective) for trial in runs]
    return bool(costs) and max(costs) > ERRATIC * min(costs)


def gaps(record: Record) -> Iterator[Gap]:
    if not (tuning := record.tuning):
        return
    found = winner(record)
    is_verified = found and found[1].is_cure
    could_hide: Severity = "error" if record.command == "tune" and not is_verified else "warning"
    if not tuning.settings:
        reason = "the program loads no runtime with a known knob; --probe adds your own"
        yield Gap("settings", reason, could_hide)
    elif found and not is_verified:
        reason = f"could not tell: {found[1].reason}"
        if not found[1].is_settled:
            reason += "; a longer --budget may"
        gains = _GAINS[minimised_by(record)][0]
        yield Gap(f"whether it {gains} with {describe(found[0])}", reason, could_hide)
    elif not found and _differ_too_much(record):
        reason = "the program's runs differ too much by themselves to show a gain"
        yield Gap("settings", reason, could_hide)
    untried = _untried(record, tuning)
    if untried and not program_failure(record):
        reason = "not reached within --budget"
        if record.coverage.stopped == "interrupted":
            reason = "interrupted"
        elif record.watch and record.watch.stopped == "loop":
            reason = "the search on a long job is short; a larger --budget makes it longer"
        yield Gap(count(len(untried), "setting"), reason, could_hide)
