"""What a ratio and its interval mean, and when other load makes them mean nothing."""

import statistics

from ..engine import stats
from ..model.base import Interval
from ..model.findings import Verdict
from ..model.timing import Pair
from .thresholds import FOREIGN_SHARE, NEGLIGIBLE, SLOWER, WAITING_SHARE


def verdict_of(interval: Interval) -> Verdict:
    if interval.ratio >= SLOWER and interval.low > NEGLIGIBLE:
        return "slower"
    return "clear" if interval.high < SLOWER else "inconclusive"


def is_blurred(pair: Pair, cpus: int) -> bool:
    """Whether other load kept even the control's best blocks off the CPUs, which hides a loss of CPUs."""
    waiting = statistics.fmean(block.waiting for block in stats.faster_half(pair.control))
    crowded_host = pair.foreign > FOREIGN_SHARE * max(2, cpus)
    return crowded_host and waiting > WAITING_SHARE * max(2, pair.demand)
