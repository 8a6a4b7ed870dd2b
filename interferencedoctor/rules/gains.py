"""How much better a whole program runs with some settings, by the user's yardstick."""

import statistics
from collections.abc import Sequence

from ..engine import stats
from ..model.record import Record
from ..model.tuning import Gain, Reading, Yardstick


def yardstick_of(record: Record) -> Yardstick:
    return (record.program.yardstick if record.program else None) or Yardstick()


def cost(reading: Reading, yardstick: Yardstick) -> float:
    """Lower is better. Zero if the run did not print its figure."""
    if not yardstick.metric:
        return reading.seconds
    if not reading.figure:
        return 0
    return 1 / reading.figure if yardstick.higher_is_better else reading.figure


def _typical(readings: Sequence[Reading]) -> Reading:
    """Geometric means, as the ratio is one, so that the figures agree with it."""
    figures = [each.figure for each in readings if each.figure]
    seconds = statistics.geometric_mean(max(each.seconds, 1e-4) for each in readings)
    cpu = statistics.median(each.cpu for each in readings)
    return Reading(
        round(seconds, 4),
        round(cpu, 3),
        round(statistics.geometric_mean(figures), 9) if figures else None,
    )


def gain(
    record: Record, pairs: Sequence[tuple[Reading, Reading]], plan: dict[int, float] = stats.LOOKS
) -> Gain | None:
    """Each pair is a run without the settings, and one with them."""
    costs = [[cost(reading, yardstick_of(record)) for reading in pair] for pair in pairs]
    if not costs or not all(map(all, costs)):
        return None
    ratios = [before / after for before, after in costs]
    ratio = stats.interval_over(ratios, plan) if len(ratios) >= min(plan) else None
    before, after = map(_typical, zip(*pairs))
    return Gain(before=before, after=after, ratio=ratio, pairs=len(pairs))
