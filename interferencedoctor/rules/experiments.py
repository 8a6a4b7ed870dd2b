"""Gives each timing the verdict of its trials, and the mechanism that its evidence points to."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace

from ..engine import stats
from ..engine.compare import compare
from ..engine.question import Question
from ..engine.thresholds import SLOWER, WORTH_CONFIRMING
from ..interventions import Variant, WithoutCulprit
from ..model.findings import Experiment, Verdict
from ..model.metrics import Objective
from ..model.record import Record, Timing
from ..model.scenario import Pattern
from ..model.timing import Block
from ..model.trial import TrialPhase
from .mechanisms import MECHANISMS, quota, unexplained
from .thresholds import CONTROL_QUEUES

HEALTHY: Variant = (WithoutCulprit(),)
_VERDICTS: dict[str, Verdict] = {"better": "slower", "same": "clear"}


def harm_question(record: Record, subject: str, pattern: Pattern, treatment: Variant) -> Question:
    """Is the victim quicker without the culprit?"""
    return Question(
        subject=subject,
        purpose="timing",
        objective=Objective("calls", least_effect=SLOWER),
        control=treatment,
        mode="victim",
        cpus=record.host.cpus,
        pattern=pattern,
    )


def is_worth_confirming(screen: Experiment) -> bool:
    return screen.verdict != "clear" and screen.ratio >= WORTH_CONFIRMING


def is_plainly_above(screen: Experiment, ratio: float) -> bool:
    return bool(screen.slowdown and screen.slowdown.low >= ratio)


def explaining(experiment: Experiment, record: Record) -> str:
    for mechanism in MECHANISMS.values():
        if mechanism.explains and mechanism.explains(experiment, record):
            return mechanism.name
    return unexplained.NAME


def _rounded(ms: float) -> float:
    return float(f"{ms:.4g}")


def _tail(arms: Iterable[list[Block]]) -> float:
    tails = [stats.percentile(stats.samples(arm), 0.99) for arm in arms]
    return _rounded(stats.percentile(tails, 0.5))


def hides_a_loss(experiment: Experiment, record: Record) -> bool:
    """Tell whether the state shows a loss of CPUs or threads that this timing could not see."""
    if experiment.pattern not in ("lasting", "alternating"):
        return False
    # A control whose threads queue on one CPU is as slow as a pinned process, even with no load.
    waiting = experiment.before.waiting if experiment.before else 0
    is_queued = experiment.pattern == "lasting" and waiting >= CONTROL_QUEUES
    return (experiment.blurred or is_queued) and explaining(experiment, record) != unexplained.NAME


def _verdict(experiment: Experiment, record: Record) -> Verdict:
    """The state can overrule the ratio, but never into an accusation."""
    if experiment.pattern == "quota":
        return quota.verdict(experiment)
    if experiment.verdict == "clear" and hides_a_loss(experiment, record):
        return "inconclusive"
    return experiment.verdict


def judged(timing: Timing, record: Record) -> Experiment:
    question = harm_question(record, timing.subject, timing.pattern, timing.treatment)
    phase: TrialPhase = "search" if timing.stage == "screen" else "confirm"
    comparison = compare(question, record.trials, HEALTHY, phase)
    pairs = comparison.pairs
    if not comparison.effect:
        return Experiment(verdict="inconclusive", pairs=pairs, **asdict(timing))
    before_ms, after_ms = stats.latencies(pairs)
    experiment = Experiment(
        verdict=_VERDICTS.get(comparison.verdict, "inconclusive"),
        pairs=pairs,
        slowdown=comparison.effect,
        before_ms=_rounded(before_ms),
        after_ms=_rounded(after_ms),
        tail_ms=(_tail(pair.control for pair in pairs), _tail(pair.treatment for pair in pairs)),
        blurred=comparison.is_noisy,
        **asdict(timing),
    )
    return replace(experiment, verdict=_verdict(experiment, record))


def experiments(record: Record) -> list[Experiment]:
    """Return those that a scan staged, and those that the mechanisms see in a watched program."""
    found = [judged(timing, record) for timing in record.timings]
    if record.watch:
        for mechanism in MECHANISMS.values():
            found += mechanism.observe(record, list(found))
    return found
