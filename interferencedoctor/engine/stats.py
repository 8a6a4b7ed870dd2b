"""From timed blocks to a ratio with its interval. docs/measuring.md gives the reasons."""

import math
import statistics
from collections.abc import Sequence

from ..model.base import Interval
from ..model.timing import Block, Pair

# The only numbers of pairs at which a verdict may be taken. Student's t at each spends 3%, 1% and 0.2% of the
# error rate, so that the interval holds at 95% wherever the experiment stops.
LOOKS = {3: 5.643, 5: 4.604, 8: 4.785}
# The same for a crowd of processes, at 3%, 1% and 1%. Its pairs cost no start, so it takes more and shorter ones.
CROWD_LOOKS = {6: 3.003, 10: 3.25, 16: 2.947}
# The same for whole runs under `tune`, at 2%, 1%, 1% and 1%. It has minutes, and small gains count.
TUNING_LOOKS = {3: 6.965, 6: 4.032, 12: 3.106, 24: 2.807}
# The spread of a log ratio that comes from the processes themselves, which one pair cannot show.
PROCESS_LUCK = 0.035
_LEAST_SPREAD = 0.01
# Timing the laggards again is one more chance to stop on luck. Unpaid for, it takes the coverage down to 94%.
_RETIMED = 1.2
# Ratios of 3, 5 and 40 scatter widely, yet leave no doubt. Capped at this, they may lift the lower bound to that.
# A lower cap, or a higher lift, would accuse the innocent more often than the interval allows.
_CAP, _LIFT = 4, 1.2


def mean_ms(block: Block) -> float:
    """Means, not medians, so that stalls count."""
    return max(statistics.fmean(block.calls), 1e-6)


def faster_half(blocks: Sequence[Block]) -> list[Block]:
    """A neighbour only ever adds time, and a fault is in every block. Few blocks are long ones: all count."""
    ranked = sorted(blocks, key=mean_ms)
    if len(ranked) < 4:
        return ranked
    return ranked[: (len(ranked) + 1) // 2]


def latency(blocks: Sequence[Block]) -> float:
    return statistics.fmean(map(mean_ms, faster_half(blocks)))


def samples(blocks: Sequence[Block]) -> list[float]:
    return [ms for block in blocks for ms in block.calls]


def is_whole(pair: Pair) -> bool:
    return all(arm and all(block.calls for block in arm) for arm in (pair.control, pair.treatment))


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def spread(values: Sequence[float], most: int = 60) -> list[float]:
    """Evenly spaced quantiles, the least and the greatest included."""
    ranked = sorted(values)
    if len(ranked) <= most:
        return ranked
    return [ranked[round(index * (len(ranked) - 1) / (most - 1))] for index in range(most)]


def _squared_error(blocks: Sequence[Block]) -> float:
    logs = [math.log(mean_ms(block)) for block in faster_half(blocks)]
    return statistics.variance(logs) / len(logs) if len(logs) > 1 else 0.0


def _interval(centre: float, half_width: float) -> Interval:
    bounds = (math.exp(centre + side * min(half_width, 20)) for side in (0, -1, 1))
    return Interval(*(round(bound, 3) for bound in bounds))


def looks(crowd: bool) -> dict[int, float]:
    return CROWD_LOOKS if crowd else LOOKS


def _student(ratios: Sequence[float], plan: dict[int, float], widening: float) -> Interval:
    logs = [math.log(ratio) for ratio in ratios]
    look = max(look for look in plan if look <= len(logs))
    error = widening * max(statistics.stdev(logs), _LEAST_SPREAD) / math.sqrt(len(logs))
    # A crowd's pairs share three or more processes an arm, whose luck no number of pairs averages out.
    shared = 2 * PROCESS_LUCK / math.sqrt(3) if plan is CROWD_LOOKS else 0
    return _interval(statistics.fmean(logs), math.hypot(plan[look] * error, shared))


def interval_over(
    ratios: Sequence[float], plan: dict[int, float] = LOOKS, widening: float = 1
) -> Interval:
    """For at least as many ratios as the first look takes."""
    plain = _student(ratios, plan, widening)
    capped = _student([min(ratio, _CAP) for ratio in ratios], plan, widening)
    low, high = max(plain.low, min(capped.low, _LIFT)), plain.high
    if plan is LOOKS and len(ratios) >= max(LOOKS):
        # Eight ratios all fall on one side of their median less than 1% of the time, however skewed they are.
        low, high = max(low, round(min(ratios), 3)), min(high, round(max(ratios), 3))
    return Interval(plain.ratio, low, high)


def ratio(pair: Pair) -> float:
    return latency(pair.treatment) / latency(pair.control)


def scatter(pairs: Sequence[Pair]) -> float:
    return statistics.stdev(math.log(ratio(pair)) for pair in pairs)


def estimate(pairs: Sequence[Pair], crowd: bool = False) -> Interval:
    """Each pair of processes is one observation. For a lone pair the luck of a process is assumed."""
    if len(pairs) >= min(looks(crowd)):
        return interval_over(
            [ratio(pair) for pair in pairs],
            looks(crowd),
            _RETIMED if any(pair.retimed for pair in pairs) else 1,
        )
    lone = pairs[0]
    error = math.sqrt(
        PROCESS_LUCK**2 + _squared_error(lone.control) + _squared_error(lone.treatment)
    )
    return _interval(math.log(ratio(lone)), 2 * error)
