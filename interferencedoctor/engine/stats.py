"""From timings to a ratio with its interval. docs/measuring.md gives the reasons."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..model.base import Interval
from ..model.timing import Block, Pair
from .thresholds import FOREIGN_SHARE, HELD_UP, SLOWER, STALLED

# The only numbers of pairs at which a verdict on turns may be taken. Student's t at each spends
# 3%, 1% and 0.2% of the error rate, so that the interval holds at 95% wherever the timing stops.
LOOKS = {3: 5.643, 5: 4.604, 8: 4.785}
# The same for a crowd of processes, at 3%, 1% and 1%. Its pairs cost no start, so it takes more.
CROWD_LOOKS = {6: 3.003, 10: 3.25, 16: 2.947}
MOST_PAIRS = max(CROWD_LOOKS)
# The same for two groups of whole runs, with a second t that a gain must pass to be proved.
# The first spends 2.5%, 1%, 1% and then less; the second 0.05%, 0.02%, 0.02% and then 0.01%.
RUN_LOOKS = {
    3: (3.5, 8.61),
    4: (3.71, 7.07),
    6: (3.17, 5.2),
    8: (3.33, 4.99),
    12: (3.12, 4.45),
    18: (3.0, 4.17),
    24: (2.95, 4.04),
}
FIRST_LOOK = min(RUN_LOOKS)
# One-sided 97.5% points of Student's t, by the number of values; later ones are near the last.
_BOUNDS = {2: 12.71, 3: 4.3, 4: 3.18, 5: 2.78, 6: 2.57, 8: 2.36}
# The spread of a log ratio that comes from the processes themselves, which one pair cannot show.
PROCESS_LUCK = 0.035
_LEAST_SPREAD = 0.01
# Timing a pair again is one more chance to stop on luck. Unpaid for, it takes coverage down to 94%.
_RETIMED = 1.2
# Ratios of 3, 5 and 40 scatter widely, yet leave no doubt. Capped at the first figure, they may
# lift the lower bound to the second. More would accuse the innocent more than the interval allows.
_CAP, _LIFT = 4, 1.2


def mean_ms(block: Block) -> float:
    """Means, not medians, so that stalls count."""
    return max(statistics.fmean(block.calls), 1e-6)


def faster_half(blocks: Sequence[Block]) -> list[Block]:
    """A neighbour only ever adds time. Few turns are long ones, and all of those count."""
    ranked = sorted(blocks, key=mean_ms)
    if len(ranked) < 4:
        return ranked
    return ranked[: (len(ranked) + 1) // 2]


def _mean_turn(blocks: Sequence[Block]) -> float:
    return statistics.fmean(map(mean_ms, blocks))


def latency(blocks: Sequence[Block]) -> float:
    return _mean_turn(faster_half(blocks))


def samples(blocks: Sequence[Block]) -> list[float]:
    return [ms for block in blocks for ms in block.calls]


def is_whole(pair: Pair) -> bool:
    arms = pair.control, pair.treatment
    return all(arm and all(block.calls for block in arm) for arm in arms)


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def spread(values: Sequence[float], most: int = 60) -> list[float]:
    """Return evenly spaced quantiles, the least and the greatest included."""
    ranked = sorted(values)
    if len(ranked) <= most:
        return ranked
    return [ranked[round(index * (len(ranked) - 1) / (most - 1))] for index in range(most)]


def _own_turns(blocks: list[Block], foreign: float) -> list[Block]:
    """Leave out the slower turns in which the threads waited behind other processes."""
    if foreign <= 2 * FOREIGN_SHARE:
        return blocks
    slower = sorted(blocks, key=mean_ms)[len(faster_half(blocks)) :]
    return faster_half(blocks) + [block for block in slower if block.waiting < HELD_UP]


def _with_arms(pair: Pair, control: list[Block], treatment: list[Block]) -> Pair:
    return replace(pair, control=control, treatment=treatment)


def _ratio(pair: Pair) -> float:
    return _mean_turn(pair.treatment) / _mean_turn(pair.control)


def _has_stalls(pairs: Sequence[Pair]) -> bool:
    """Tell whether the treatment is slower over all its turns. Its one worst may be chance."""
    control = sorted((block for pair in pairs for block in pair.control), key=mean_ms)
    treatment = sorted((block for pair in pairs for block in pair.treatment), key=mean_ms)
    but_the_worst = Pair(control[:-1] or control, treatment[:-1] or treatment)
    return _ratio(but_the_worst) >= SLOWER or _ratio(Pair(control, treatment)) >= STALLED


def _counted(pairs: Sequence[Pair]) -> list[Pair]:
    """Keep each arm's faster half of turns, unless that would trim a slowdown away."""
    trimmed, whole = [], []
    for pair in pairs:
        arms = pair.control, pair.treatment
        trimmed.append(_with_arms(pair, *(faster_half(arm) for arm in arms)))
        whole.append(_with_arms(pair, *(_own_turns(arm, pair.foreign) for arm in arms)))
    is_slower = statistics.geometric_mean(map(_ratio, trimmed)) >= SLOWER
    return whole if not is_slower and _has_stalls(whole) else trimmed


def latencies(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return the control's and the treatment's, as geometric means that agree with the ratio."""
    counted = _counted(pairs)
    control = statistics.geometric_mean(_mean_turn(pair.control) for pair in counted)
    treatment = statistics.geometric_mean(_mean_turn(pair.treatment) for pair in counted)
    return control, treatment


def ratio(pair: Pair) -> float:
    return _ratio(_counted([pair])[0])


def scatter(pairs: Sequence[Pair]) -> float:
    return statistics.stdev(math.log(_ratio(pair)) for pair in _counted(pairs))


def _squared_error(blocks: Sequence[Block]) -> float:
    logs = [math.log(mean_ms(block)) for block in blocks]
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
    # A crowd's pairs share three or more processes an arm, whose luck more pairs do not even out.
    shared = 2 * PROCESS_LUCK / math.sqrt(3) if plan is CROWD_LOOKS else 0
    return _interval(statistics.fmean(logs), math.hypot(plan[look] * error, shared))


def interval_over(
    ratios: Sequence[float], plan: dict[int, float] = LOOKS, widening: float = 1
) -> Interval:
    """There must be at least as many ratios as the first look takes."""
    plain = _student(ratios, plan, widening)
    capped = _student([min(ratio, _CAP) for ratio in ratios], plan, widening)
    low, high = max(plain.low, min(capped.low, _LIFT)), plain.high
    if plan is LOOKS and len(ratios) >= max(LOOKS):
        # Eight ratios all fall on one side of their median under 1% of the time, however skewed.
        low, high = max(low, round(min(ratios), 3)), min(high, round(max(ratios), 3))
    return Interval(plain.ratio, low, high)


def estimate(pairs: Sequence[Pair], crowd: bool = False) -> Interval:
    """Each pair of processes is one observation. For a lone pair their luck is assumed."""
    counted = _counted(pairs)
    if len(counted) >= min(looks(crowd)):
        widening = _RETIMED if any(pair.retimed for pair in counted) else 1
        return interval_over([_ratio(pair) for pair in counted], looks(crowd), widening)
    lone = counted[0]
    variance = PROCESS_LUCK**2 + _squared_error(lone.control) + _squared_error(lone.treatment)
    return _interval(math.log(_ratio(lone)), 2 * math.sqrt(variance))


def bounds(values: Sequence[float]) -> tuple[float, float]:
    """Return a 95% interval of their mean. One value has none."""
    if len(values) < 2:
        return -math.inf, math.inf
    student = _BOUNDS[max(size for size in _BOUNDS if size <= len(values))]
    error = max(statistics.stdev(values), _LEAST_SPREAD) / math.sqrt(len(values))
    return statistics.fmean(values) - student * error, statistics.fmean(values) + student * error


@dataclass(frozen=True)
class RunEstimate:
    """How many times as much the first group of runs costs as the second."""

    interval: Interval
    is_proved: bool  # luck would give such a gain less than once in 1,000
    hopeful_ratio: float  # one standard error above the estimate
    run_spread: float  # of the logarithms of single runs

    def least_provable(self, pairs: int) -> float:
        """Return the smallest ratio that so many pairs of such runs could prove."""
        look = max(look for look in RUN_LOOKS if look <= max(pairs, FIRST_LOOK))
        return math.exp(RUN_LOOKS[look][1] * self.run_spread * math.sqrt(2 / look))


def _difference(before: Sequence[float], after: Sequence[float]) -> tuple[float, float]:
    """Return the difference of the mean logarithms, and the spread of single runs."""
    first, second = ([math.log(cost) for cost in group] for group in (before, after))
    variance = (statistics.variance(first) + statistics.variance(second)) / 2
    difference = statistics.fmean(first) - statistics.fmean(second)
    return difference, max(math.sqrt(variance), _LEAST_SPREAD)


def of_runs(before: Sequence[float], after: Sequence[float]) -> RunEstimate:
    """Compare two equal groups of at least three runs, which were made in balanced order."""
    student, proving = RUN_LOOKS[max(look for look in RUN_LOOKS if look <= len(before))]
    scale = math.sqrt(2 / len(before))
    gain, run_spread = _difference(before, after)
    cap = _CAP * statistics.geometric_mean(after)
    capped_gain, capped_spread = _difference([min(cost, cap) for cost in before], after)
    plain = _interval(gain, student * run_spread * scale)
    capped = _interval(capped_gain, student * capped_spread * scale)
    return RunEstimate(
        interval=Interval(plain.ratio, max(plain.low, min(capped.low, _LIFT)), plain.high),
        is_proved=max(gain / run_spread, capped_gain / capped_spread) > proving * scale,
        hopeful_ratio=math.exp(gain + run_spread * scale),
        run_spread=min(run_spread, capped_spread),
    )
