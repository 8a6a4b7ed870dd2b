"""From a scenario to timed pairs: which workers take part, for how long, and how often."""

from __future__ import annotations

import itertools
import operator
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..measure import stats
from ..measure.channel import WorkerFailed
from ..measure.lab import Key
from ..model.evidence import Block, Pair
from ..model.scenario import Recipe, Scenario
from .context import Scan
from .duel import Arm

CONFIRMING = (1, 2, 3)  # the replicas of a confirmation's first look; a screen uses replica 0
_PYTHON_PAUSE = 0.001
_QUIET_TRIES = 6
WELL_WITHIN, _WELL_BEYOND = 1.16, 1.3  # the threshold, with room to spare on either side
_CONFIRMING_LENGTH = {"workers": 2, "threads": 2, "quota": 1}  # a crowd's stalls come in spells


@dataclass(frozen=True)
class Bout:
    """One duel: the control, the treatment, and any further treatments, in that order."""

    arms: list[Arm]
    pairs: list[Pair]  # each further arm against the control

    def each(self) -> list[Bout]:
        """As if every further arm had met the control alone."""
        return [Bout([self.arms[0], arm], [pair]) for arm, pair in zip(self.arms[1:], self.pairs)]

    def joined(self, later: Bout) -> Bout:
        both = zip(self.pairs, later.pairs)
        pairs = [Pair(a.control + b.control, a.treatment + b.treatment, min(a.foreign, b.foreign)) for a, b in both]
        return Bout(later.arms, pairs)


def _keys(scenario: Scenario, recipe: Recipe, replica: int, is_control: bool = False) -> list[Key]:
    """A crowd's replicas overlap: its luck lies in the scheduler, which starts afresh in every duel."""
    size = 1 if is_control and scenario.serial else scenario.callers
    replicas = [(replica + index) % (scenario.callers + 1) for index in range(size)] if scenario.is_crowd else [replica]
    apart = 100 if is_control and scenario.control == scenario.treatment else 0  # same steps, never the same process
    return [(recipe, each + apart) for each in replicas]


def _all_keys(scenario: Scenario, replica: int, further: Sequence[Recipe]) -> list[list[Key]]:
    assert scenario.control
    others = [_keys(scenario, recipe, replica) for recipe in (scenario.treatment, *further)]
    return [_keys(scenario, scenario.control, replica, is_control=True), *others]


def _start_pairs(scan: Scan, scenario: Scenario, replicas: Sequence[int]) -> None:
    """Starts side by side what would otherwise be started pair by pair."""
    keys = [key for replica in replicas for arm in _all_keys(scenario, replica, ()) for key in arm]
    scan.lab.workers(keys, together=False)


def _arms(scan: Scan, scenario: Scenario, replica: int, further: Sequence[Recipe]) -> list[Arm]:
    assert scenario.work
    keys = _all_keys(scenario, replica, further)
    for worker in scan.lab.workers([key for arm in keys for key in arm]):
        if worker.failure:
            raise WorkerFailed(worker.failure.kind, f"{worker.failure.step}: {worker.failure.message}")
    pause = _PYTHON_PAUSE if scenario.kind in ("quota", "alternating") else 0
    arms = [Arm(scan.lab.workers(each), scenario.work, pause=pause) for each in keys]
    for arm in arms[1:] if scenario.kind == "alternating" else ():
        arm.between, arm.pause = scenario.culprit_work, 0  # the control's pool, too, has time to fall asleep
    for arm in arms[scenario.serial :] if scenario.kind == "threads" else ():
        arm.callers = scenario.callers
    return arms


def _schedule(scan: Scan, scenario: Scenario, longer: float, one_of_many: bool) -> tuple[int, float, float]:
    """Rounds, and the seconds of a turn in the control and in the others.

    Where stalls are what the pattern is about, a turn must span them, so it is the turns that get longer.
    """
    if scenario.kind == "quota":
        seconds = 4 * longer * scan.record.host.quota_period_ms / 1000
        return 1, seconds, seconds
    if scenario.kind in ("workers", "threads"):  # within its budget, the control does not stall
        return 1 if one_of_many and scenario.is_crowd else 2, 0.04, 0.04 * longer
    rounds, seconds = (6, 0.005) if scenario.kind == "lasting" else (5, 0.008)
    return round(rounds * longer), seconds, seconds


def _blocks(scenario: Scenario, arm: Arm, is_control: bool) -> list[Block]:
    """Under a quota the whole loop is timed: a stall may fall in either part. A serial control works for all."""
    if scenario.kind == "quota":
        return [Block([round(a + b, 3) for a, b in zip(each.calls, each.between)]) for each in arm.blocks]
    if is_control and scenario.serial:
        return [Block([ms * scenario.callers for ms in each.calls], waiting=each.waiting) for each in arm.blocks]
    return arm.blocks


def bout(
    scan: Scan,
    scenario: Scenario,
    replica: int,
    further: Sequence[Recipe] = (),
    longer: float = 1,
    one_of_many: bool = False,
) -> Bout:
    rounds, control_seconds, seconds = _schedule(scan, scenario, longer, one_of_many)
    arms = _arms(scan, scenario, replica, further)
    foreign = scan.table.duel(arms, rounds, [control_seconds] + [seconds] * len(arms[1:]))
    control, *others = (_blocks(scenario, arm, arm is arms[0]) for arm in arms)
    return Bout(arms, [Pair(control, blocks, foreign) for blocks in others])


def quiet_bout(
    scan: Scan,
    scenario: Scenario,
    replica: int,
    further: Sequence[Recipe] = (),
    longer: int = 1,
    one_of_many: bool = False,
) -> Bout:
    """Waits for a lull in foreign load, for a while. On a host that has had none, less long."""
    for attempt in range(_QUIET_TRIES if scan.lulls_missed < 4 else 2):
        taken = bout(scan, scenario, replica, further, longer + (attempt > 1), one_of_many)
        if not stats.blurred(taken.pairs[0]):
            scan.lulls_missed = 0
            return taken
    scan.lulls_missed += 1
    return taken


def _lagging(pairs: Sequence[Pair], margin: float) -> list[int]:
    """The pairs in which either arm is slower than that arm at its best, as it is in a slow spell of the host."""
    latencies = [(stats.latency(pair.control), stats.latency(pair.treatment)) for pair in pairs]
    best = [min(arm) * (1 + margin) for arm in zip(*latencies)]
    return [index for index, arms in enumerate(latencies) if any(map(operator.gt, arms, best))]


def _evened(scan: Scan, scenario: Scenario, first: int, taken: list[Bout], steady: float, longer: int) -> list[Bout]:
    """Pairs that scatter near the threshold are timed further, which is cheaper than new processes.

    Pairs that were worth timing `longer` go on until there is a verdict, or for as long as two starts would take.
    """
    bouts = list(taken)
    end = time.monotonic() + (2 * scan.lab.setup.seconds(scenario.treatment) if longer > 1 else 0)
    for again in itertools.count():
        pairs = [each.pairs[0] for each in bouts]
        interval = stats.estimate(pairs)
        settled = stats.scatter(pairs) <= steady or interval.low > _WELL_BEYOND or interval.high < WELL_WITHIN
        if settled or (again and (time.monotonic() > end or stats.judge(interval) != "inconclusive")):
            break
        for index in _lagging(pairs, steady / 2):
            bouts[index] = bouts[index].joined(bout(scan, scenario, first + index, longer=min(longer, 2)))
    return bouts


def looks(
    scan: Scan, scenario: Scenario, first: int, steady: float, taken: Sequence[Bout] = (), longer: int = 1
) -> Iterator[list[Bout]]:
    """The bouts so far, at each number of pairs at which a verdict may be taken. `steady` is the scatter to aim at."""
    bouts = list(taken)
    longer = _CONFIRMING_LENGTH.get(scenario.kind, longer)
    for look in stats.looks(scenario.is_crowd):
        replicas = range(first + len(bouts), first + look)
        _start_pairs(scan, scenario, replicas)
        bouts += [quiet_bout(scan, scenario, replica, longer=longer, one_of_many=True) for replica in replicas]
        if scenario.kind in ("lasting", "alternating"):
            bouts = _evened(scan, scenario, first, bouts, steady, longer)
        yield bouts
