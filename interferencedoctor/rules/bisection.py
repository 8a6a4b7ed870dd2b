"""Which mixes of two environments are good and which bad, and what that leaves unknown."""

import math
import statistics
from collections.abc import Iterable, Iterator
from typing import Literal

from ..engine import stats
from ..model.base import Gap, Interval
from ..model.bisection import Bisection, Mix
from ..model.record import Record
from ..words import listed
from . import gains
from .ratios import verdict_of
from .thresholds import FRESH_RUNS, MIDWAY, MOST_MIDWAY_PAIRS, SURELY_BETTER

Verdict = Literal["good", "bad", "skipped"]


def find(
    bisection: Bisection, moved: Iterable[str], release: tuple[str, str] | None = None
) -> Mix | None:
    wanted = sorted(moved), release
    return next((mix for mix in bisection.mixes if (mix.moved, mix.release) == wanted), None)


def pinned_mix(bisection: Bisection, release: tuple[str, str] | None = None) -> Mix | None:
    return find(
        bisection,
        (move.name for move in bisection.moves if move.name not in bisection.pinned),
        release,
    )


def speedup(record: Record, mix: Mix) -> Interval | None:
    """How many times as fast as the bad side, at the last number of pairs that its interval allows for."""
    looked_at = max((look for look in stats.LOOKS if look <= len(mix.pairs)), default=0)
    gain = gains.gain(record, mix.pairs[:looked_at])
    return gain.ratio if gain else None


def _log_speedup(record: Record, mix: Mix) -> float:
    yardstick = gains.yardstick_of(record)
    return statistics.median(
        math.log(gains.cost(bad, yardstick) / gains.cost(own, yardstick)) for bad, own in mix.pairs
    )


def _recovered(record: Record, bisection: Bisection, mix: Mix) -> float:
    """0 for a mix as slow as the bad side, 1 for one as quick as the good."""
    return _log_speedup(record, mix) / _log_speedup(record, bisection.mixes[1])


def verdict(record: Record, bisection: Bisection, mix: Mix) -> Verdict:
    """A mix that fails in another way, or only now and then, tells nothing."""
    failures, bad = set(mix.failures), bisection.mixes[0]
    if mix is bad:
        return "bad"
    if mix.refusal or len(failures) != 1:
        return "skipped"
    if bisection.symptom == "failure":
        return "good" if failures == {""} else "bad" if failures == set(bad.failures) else "skipped"
    if failures != {""} or not mix.pairs:
        return "skipped"
    return "good" if _recovered(record, bisection, mix) > 0.5 else "bad"


def is_sure(record: Record, bisection: Bisection, mix: Mix) -> bool:
    """Enough for the search to go on. What it ends with is confirmed."""
    if (
        mix.refusal
        or mix is bisection.mixes[0]
        or bisection.symptom == "failure"
        or any(mix.failures)
    ):
        return bool(mix.refusal or mix.failures)
    if len(mix.pairs) < 2:
        return False
    return (
        len(mix.pairs) >= MOST_MIDWAY_PAIRS
        or abs(_recovered(record, bisection, mix) - 0.5) > MIDWAY
    )


def is_proved(record: Record, bisection: Bisection, mix: Mix | None, expected: Verdict) -> bool:
    if not mix or verdict(record, bisection, mix) != expected:
        return False
    if mix is bisection.mixes[0]:
        return True
    if bisection.symptom == "failure":
        return len(mix.failures) >= FRESH_RUNS
    ratio = speedup(record, mix)
    return bool(ratio and (expected == "bad" or ratio.low > SURELY_BETTER))


def may_yet_be_proved(record: Record, bisection: Bisection, mix: Mix, expected: Verdict) -> bool:
    if is_proved(record, bisection, mix, expected) or len(mix.pairs) >= max(stats.LOOKS):
        return False
    return not is_sure(record, bisection, mix) or verdict(record, bisection, mix) == expected


def is_slower(record: Record, good: Mix) -> bool | None:
    """Whether the bad side is; null while more pairs may tell."""
    ratio = speedup(record, good)
    found = verdict_of(ratio) if ratio else "inconclusive"
    return (
        None
        if found == "inconclusive" and len(good.pairs) < max(stats.LOOKS)
        else found == "slower"
    )


def objection(record: Record, bisection: Bisection) -> str:
    """Why the search cannot start, if it cannot."""
    if not bisection.moves:
        return "no package differs between the two sides"
    if len(bisection.mixes) < 2:
        return "the two sides were not both tried"
    bad, good = bisection.mixes[:2]
    if len(set(bad.failures)) > 1:
        return f"the bad side is not always bad in one way: {listed([each or 'no failure' for each in bad.failures])}"
    if trouble := good.refusal or next(filter(None, good.failures), ""):
        return f"the good side is not good: {trouble}"
    if bisection.symptom == "slowdown" and not is_slower(record, good):
        ratio = speedup(record, good)
        return "the bad side is not bad: the program works there" + (
            f", and takes {ratio} as long" if ratio else ""
        )
    return ""


def is_found(record: Record, bisection: Bisection) -> bool:
    guilty = find(bisection, bisection.guilty + bisection.companions) if bisection.guilty else None
    return not objection(record, bisection) and is_proved(record, bisection, guilty, "bad")


def boundary(record: Record, bisection: Bisection) -> tuple[int, int]:
    """The places of the last good release and the first bad one."""
    name, moved = bisection.guilty[0], bisection.guilty + bisection.companions
    mixes = [find(bisection, moved, (name, release)) for release in bisection.releases]
    verdicts = [mix and verdict(record, bisection, mix) for mix in mixes]
    first_bad = verdicts.index("bad") if "bad" in verdicts else len(verdicts) - 1
    return max(
        (index for index in range(first_bad) if verdicts[index] == "good"), default=0
    ), first_bad


def gaps(record: Record) -> Iterator[Gap]:
    bisection = record.bisection or Bisection()
    is_answered = is_found(record, bisection)
    if not is_answered and "sides" in record.coverage.done:
        reason = objection(record, bisection) or "no set of packages was bad every time"
        yield Gap("which package it is", reason)
    elif not is_answered and not record.coverage.stopped:
        yield Gap("which package it is", "the search did not start")
    yield from (Gap(difference, "not tried", "note") for difference in bisection.untried)
