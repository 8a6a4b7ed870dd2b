"""Gives each timing the verdict that its samples support, and the mechanism that its evidence points to."""

import statistics
from collections.abc import Iterable

from msgspec.structs import asdict, replace

from ..engine import stats
from ..model.findings import Experiment, Verdict
from ..model.record import Record
from ..model.timing import Block, Timing
from .mechanisms import MECHANISMS, quota, unexplained
from .ratios import is_blurred, verdict_of
from .thresholds import CONTROL_QUEUES


def explaining(experiment: Experiment, record: Record) -> str:
    return next(
        each.name
        for each in MECHANISMS.values()
        if each.explains and each.explains(experiment, record)
    )


def _middle(values: Iterable[float]) -> float:
    return float(f"{stats.percentile(list(values), 0.5):.4g}")


def _latency(arms: Iterable[list[Block]]) -> float:
    """Geometric, as the ratio is, so that the two times agree with it."""
    return float(f"{statistics.geometric_mean(map(stats.latency, arms)):.4g}")


def _tail(arms: Iterable[list[Block]]) -> float:
    return _middle(stats.percentile(stats.samples(arm), 0.99) for arm in arms)


def hides_a_loss(experiment: Experiment, record: Record) -> bool:
    """Whether the state shows a loss of CPUs or threads that this timing could not have seen."""
    # A control whose threads queue on one CPU is as slow as a pinned process, even with no other load.
    queued = (
        experiment.pattern == "lasting"
        and experiment.before
        and experiment.before.waiting >= CONTROL_QUEUES
    )
    hidden = (experiment.blurred or queued) and experiment.pattern in ("lasting", "alternating")
    return bool(hidden) and explaining(experiment, record) != unexplained.NAME


def _verdict(experiment: Experiment, record: Record) -> Verdict:
    """The state can overrule the ratio, but never into an accusation."""
    if experiment.pattern == "quota":
        return quota.verdict(experiment)
    if experiment.verdict == "clear" and hides_a_loss(experiment, record):
        return "inconclusive"
    return experiment.verdict


def judged(timing: Timing, record: Record) -> Experiment:
    pairs = timing.pairs
    if not pairs or not all(map(stats.is_whole, pairs)):
        return Experiment(verdict="inconclusive", **asdict(timing))
    crowd = timing.pattern == "workers"
    interval = stats.estimate(pairs, crowd)
    enough = timing.stage == "screen" or len(pairs) >= min(stats.looks(crowd))
    controls = [pair.control for pair in pairs]
    treatments = [pair.treatment for pair in pairs]
    experiment = Experiment(
        verdict=verdict_of(interval) if enough else "inconclusive",
        slowdown=interval,
        before_ms=_latency(controls),
        after_ms=_latency(treatments),
        tail_ms=(_tail(controls), _tail(treatments)),
        blurred=any(is_blurred(pair, record.host.cpus) for pair in pairs),
        **asdict(timing),
    )
    return replace(experiment, verdict=_verdict(experiment, record))


def experiments(record: Record) -> list[Experiment]:
    """Those that a scan staged, and those that the mechanisms see in a watched program."""
    found = [judged(timing, record) for timing in record.timings]
    if record.watch:
        for mechanism in MECHANISMS.values():
            found += mechanism.observe(record, list(found))
    return found
