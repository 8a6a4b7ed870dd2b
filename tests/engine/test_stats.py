"""The statistics: properties, simulations with a known truth, and recorded timings."""

import random
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from interferencedoctor.engine import stats
from interferencedoctor.engine.by_turns import verdict_of
from interferencedoctor.model.timing import Block, Pair

seeded = settings(derandomize=True, deadline=None)
timings = some.lists(some.floats(0.01, 1000), min_size=1, max_size=5)
arms = some.lists(some.builds(Block, timings), min_size=1, max_size=6)
pairs = some.sampled_from([1, *stats.LOOKS]).flatmap(
    lambda count: some.lists(some.builds(Pair, arms, arms), min_size=count, max_size=count)
)


def scaled(blocks, factor):
    return [Block([ms * factor for ms in block.calls]) for block in blocks]


@seeded
@given(pairs)
def test_the_ratio_lies_within_its_interval(pairs):
    interval = stats.estimate(pairs)
    assert 0 <= interval.low <= interval.ratio <= interval.high


@seeded
@given(pairs)
def test_the_unit_of_time_does_not_matter(pairs):
    slower_host = [Pair(scaled(pair.control, 64), scaled(pair.treatment, 64)) for pair in pairs]
    assert stats.estimate(slower_host).ratio == pytest.approx(
        stats.estimate(pairs).ratio, rel=1e-6, abs=0.002
    )


@seeded
@given(pairs, some.floats(0.5, 50))
def test_an_exact_factor_is_recovered(pairs, factor):
    exact = [Pair(pair.control, scaled(pair.control, factor)) for pair in pairs]
    assert stats.estimate(exact).ratio == pytest.approx(factor, abs=0.001)


@seeded
@given(pairs)
def test_identical_arms_are_never_slower(pairs):
    assert (
        verdict_of(stats.estimate([Pair(pair.control, pair.control) for pair in pairs])) != "slower"
    )


@seeded
@given(some.lists(some.floats(0, 1e6), min_size=1, max_size=300))
def test_a_spread_is_short_and_keeps_the_extremes(values):
    spread = stats.spread(values, most=10)
    assert (len(spread), spread[0], spread[-1]) == (min(10, len(values)), min(values), max(values))


def test_a_stall_in_every_block_counts_although_the_median_is_the_same():
    pair = Pair([Block([1.0] * 20)] * 6, [Block([1.0] * 19 + [21.0])] * 6)
    assert stats.estimate([pair] * 3).ratio == 2


def test_large_ratios_that_scatter_widely_are_still_slower():
    assert verdict_of(stats.interval_over([3, 5, 40])) == "slower"
    assert verdict_of(stats.interval_over([1.05, 5, 40])) == "inconclusive"


@pytest.mark.parametrize("scatter", [0.2, 0.5, 1])
def test_wild_scatter_around_no_effect_is_seldom_called_slower(scatter):
    chance = random.Random(1)
    draws = [
        [chance.lognormvariate(0, scatter) for _ in range(max(stats.LOOKS))] for _ in range(2000)
    ]
    accused = [
        any(verdict_of(stats.interval_over(ratios[:look])) == "slower" for look in stats.LOOKS)
        for ratios in draws
    ]
    assert sum(accused) <= 0.025 * len(draws)


def crowd_stopped_early(chance, truth, scatter):
    """Return a crowd's interval at the first look that gives a verdict.

    Each pair has two of its arm's three processes at work, and luck of its own from the scheduler.
    """
    luck = [
        [chance.lognormvariate(0, stats.PROCESS_LUCK / 2**0.5) for _ in range(3)] for _ in range(2)
    ]
    ratios = []
    for look in stats.CROWD_LOOKS:
        for pair in range(len(ratios), look):
            control, treatment = (sum(arm) - arm[pair % 3] for arm in luck)
            ratios.append(truth * treatment / control * chance.lognormvariate(0, scatter))
        interval = stats.interval_over(ratios, stats.CROWD_LOOKS)
        if verdict_of(interval) != "inconclusive":
            break
    return interval


@pytest.mark.parametrize("scatter", [0.005, 0.1, 0.5])
@pytest.mark.parametrize("truth", [1, 1.1, 1.3, 2])
def test_a_crowds_intervals_cover_the_truth_although_its_pairs_share_processes(truth, scatter):
    chance = random.Random(1)
    intervals = [crowd_stopped_early(chance, truth, scatter) for _ in range(1000)]
    verdicts = [verdict_of(interval) for interval in intervals]
    assert sum(interval.low <= truth <= interval.high for interval in intervals) >= 0.94 * 1000
    assert truth > 1.1 or verdicts.count("slower") <= 0.025 * 1000
    assert truth < 1.2 or verdicts.count("clear") <= 0.025 * 1000
    assert truth < 2 or verdicts.count("slower") >= 0.85 * 1000


class Recording(msgspec.Struct):
    what: str
    verdict: str
    pairs: list[Pair]


RECORDINGS = msgspec.json.decode(
    Path(__file__).with_name("recorded.json").read_bytes(), type=list[Recording]
)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording.what)
def test_recorded_timings_keep_their_verdict(recording):
    assert verdict_of(stats.estimate(recording.pairs)) == recording.verdict
