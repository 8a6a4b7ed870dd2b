"""From timed blocks to a ratio, an interval and a verdict. docs/measuring.md gives the reasons."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from ..model.base import Interval
from ..model.evidence import Block, Pair, Verdict

THRESHOLD = 1.2
# "Slower" must also rule out that the truth is as small as this.
NEGLIGIBLE = 1.1
# The only numbers of pairs at which a verdict may be taken. Student's t at each spends 3%, 1% and 0.2% of the
# error rate, so that the interval holds at 95% wherever the experiment stops.
LOOKS = {3: 5.643, 5: 4.604, 8: 4.785}
# The same for a crowd of processes, at 3%, 1% and 1%. Its pairs cost no start, so it takes more and shorter ones.
CROWD_LOOKS = {6: 3.003, 10: 3.25, 16: 2.947}
# The spread of a log ratio that comes from the processes themselves, which one pair cannot show.
PROCESS_LUCK = 0.035
LEAST_SPREAD = 0.01
_CAP = 4  # a lower one would accuse the innocent more often than the interval allows
FOREIGN_CPUS = 0.2
WAITING_CPUS = 0.12


def _faster_half(blocks: Sequence[Block]) -> list[Block]:
    """A neighbour only ever adds time, and a fault is in every block. Few blocks are long ones: all count."""
    ranked = sorted(blocks, key=lambda block: statistics.fmean(block.calls))
    return ranked if len(ranked) < 4 else ranked[: (len(ranked) + 1) // 2]


def latency(blocks: Sequence[Block]) -> float:
    """Means, not medians, so that stalls count."""
    return max(statistics.fmean(statistics.fmean(block.calls) for block in _faster_half(blocks)), 1e-6)


def latency_between(blocks: Sequence[Block]) -> float:
    return latency([Block(block.between) for block in blocks])


def samples(blocks: Sequence[Block]) -> list[float]:
    return [ms for block in blocks for ms in block.calls]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def spread(values: Sequence[float], most: int = 60) -> list[float]:
    """Evenly spaced quantiles, the least and the greatest included."""
    ranked = sorted(values)
    if len(ranked) <= most:
        return ranked
    return [ranked[round(index * (len(ranked) - 1) / (most - 1))] for index in range(most)]


def _squared_error(blocks: Sequence[Block]) -> float:
    logs = [math.log(max(statistics.fmean(block.calls), 1e-6)) for block in _faster_half(blocks)]
    return statistics.variance(logs) / len(logs) if len(logs) > 1 else 0.0


def _interval(centre: float, half_width: float) -> Interval:
    return Interval(*(round(math.exp(centre + side * min(half_width, 20)), 3) for side in (0, -1, 1)))


def looks(crowd: bool) -> dict[int, float]:
    return CROWD_LOOKS if crowd else LOOKS


def _student(ratios: Sequence[float], crowd: bool) -> Interval:
    logs = [math.log(ratio) for ratio in ratios]
    factor = looks(crowd)[max(look for look in looks(crowd) if look <= len(logs))]
    half_width = factor * max(statistics.stdev(logs), LEAST_SPREAD) / math.sqrt(len(logs))
    # A crowd's pairs share three or more processes an arm, whose luck no number of pairs averages out.
    shared = 2 * PROCESS_LUCK / math.sqrt(3) if crowd else 0
    return _interval(statistics.fmean(logs), math.hypot(half_width, shared))


def interval_over(ratios: Sequence[float], crowd: bool = False) -> Interval:
    """For at least as many ratios as the first look takes."""
    interval = _student(ratios, crowd)
    # Ratios of 3, 5 and 40 scatter widely, yet leave no doubt. What bounds the capped ratios bounds the true ones.
    capped = _student([min(ratio, _CAP) for ratio in ratios], crowd)
    interval = Interval(interval.ratio, max(interval.low, min(capped.low, THRESHOLD)), interval.high)
    if crowd or len(ratios) < max(LOOKS):
        return interval
    # Eight ratios all fall on one side of their median less than 1% of the time, however skewed they are.
    return Interval(interval.ratio, max(interval.low, round(min(ratios), 3)), min(interval.high, round(max(ratios), 3)))


def _ratios(pairs: Sequence[Pair]) -> list[float]:
    return [latency(pair.treatment) / latency(pair.control) for pair in pairs]


def scatter(pairs: Sequence[Pair]) -> float:
    return statistics.stdev(map(math.log, _ratios(pairs)))


def estimate(pairs: Sequence[Pair], crowd: bool = False) -> Interval:
    """Each pair of processes is one observation. For a lone pair the luck of a process is assumed."""
    ratios = _ratios(pairs)
    if len(pairs) >= min(looks(crowd)):
        return interval_over(ratios, crowd)
    error = math.sqrt(PROCESS_LUCK**2 + _squared_error(pairs[0].control) + _squared_error(pairs[0].treatment))
    return _interval(math.log(ratios[0]), 2 * error)


def judge(interval: Interval) -> Verdict:
    if interval.ratio >= THRESHOLD and interval.low > NEGLIGIBLE:
        return "slower"
    return "clear" if interval.high < THRESHOLD else "inconclusive"


def blurred(pair: Pair) -> bool:
    """Whether other load kept even the control's best blocks off the CPUs, which hides a loss of CPUs."""
    waiting = statistics.fmean(block.waiting for block in _faster_half(pair.control))
    return pair.foreign > FOREIGN_CPUS and waiting > WAITING_CPUS
