"""From a scenario to timed pairs: which workers take part, for how long, and how often."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import stats
from ..model.evidence import Block, Pair
from ..model.scenario import Recipe, Scenario
from .channel import WorkerFailed
from .context import Scan
from .duel import Arm
from .lab import Key

_PYTHON_PAUSE = 0.001
_QUIET_TRIES = 6
_EVIDENT = 1.16, 1.3


@dataclass(frozen=True)
class Bout:
    """One duel: the control, the treatment, and any fixed treatments, in that order."""

    arms: list[Arm]
    pairs: list[Pair]  # each further arm against the control

    def joined(self, later: Bout) -> Bout:
        both = zip(self.pairs, later.pairs)
        pairs = [Pair(a.control + b.control, a.treatment + b.treatment, min(a.foreign, b.foreign)) for a, b in both]
        return Bout(later.arms, pairs)


def _keys(scenario: Scenario, recipe: Recipe, replica: int, is_control: bool = False) -> list[Key]:
    """A crowd's replicas overlap: its luck lies in the scheduler, which starts afresh in every duel."""
    crowd = scenario.callers if scenario.kind == "workers" and not (is_control and scenario.serial) else 1
    return [(recipe, (replica + index) % (crowd + 1) if crowd > 1 else replica) for index in range(crowd)]


def _all_keys(scenario: Scenario, replica: int, fixed: Sequence[Recipe]) -> list[list[Key]]:
    assert scenario.control
    others = [_keys(scenario, recipe, replica) for recipe in (scenario.treatment, *fixed)]
    if scenario.control == scenario.treatment:  # the same steps, but never the same process
        return [_keys(scenario, scenario.control, replica + 100, is_control=True), *others]
    return [_keys(scenario, scenario.control, replica, is_control=True), *others]


def _prepare(scan: Scan, scenario: Scenario, replicas: Sequence[int]) -> None:
    """Starts side by side what would otherwise be started pair by pair."""
    keys = [key for replica in replicas for arm in _all_keys(scenario, replica, ()) for key in arm]
    scan.lab.workers(keys, together=False)


def _arms(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe]) -> list[Arm]:
    assert scenario.work
    keys = _all_keys(scenario, replica, fixed)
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


def _schedule(scan: Scan, scenario: Scenario) -> tuple[int, float]:
    """Rounds, and seconds a turn. A turn must span the stalls that the pattern is about."""
    if scenario.kind == "quota":
        return 1, 4 * scan.record.host.quota_period_ms / 1000
    return {"lasting": (6, 0.005), "alternating": (5, 0.008)}.get(scenario.kind, (2, 0.04))


def _blocks(scenario: Scenario, arm: Arm, is_control: bool) -> list[Block]:
    """Under a quota the whole loop is timed: a stall may fall in either part. A serial control works for all."""
    if scenario.kind == "quota":
        return [Block([round(a + b, 3) for a, b in zip(each.calls, each.between)]) for each in arm.blocks]
    if is_control and scenario.serial:
        return [Block([ms * scenario.callers for ms in each.calls], waiting=each.waiting) for each in arm.blocks]
    return arm.blocks


def bout(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe] = (), longer: float = 1) -> Bout:
    rounds, seconds = _schedule(scan, scenario)
    arms = _arms(scan, scenario, replica, fixed)
    # Where turns are few, every one counts, and it is their length that lets stalls show.
    foreign = scan.table.duel(arms, *((rounds, seconds * longer) if rounds < 3 else (round(rounds * longer), seconds)))
    control, *others = (_blocks(scenario, arm, arm is arms[0]) for arm in arms)
    return Bout(arms, [Pair(control, blocks, foreign) for blocks in others])


def quiet_bout(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe] = (), longer: int = 1) -> Bout:
    """Waits for a lull in foreign load, for a while. On a host that has had none, less long."""
    for attempt in range(_QUIET_TRIES if scan.lulls_missed < 4 else 2):
        taken = bout(scan, scenario, replica, fixed, longer + (attempt > 1))
        if not stats.blurred(taken.pairs[0]):
            scan.lulls_missed = 0
            return taken
    scan.lulls_missed += 1
    return taken


def looks(
    scan: Scan, scenario: Scenario, first: int, steady: float, taken: Sequence[Bout] = (), longer: int = 1
) -> Iterator[list[Bout]]:
    """The bouts so far, at each number of pairs at which a verdict may be taken.

    Pairs that scatter more than `steady` are timed for longer first, which is cheaper than new processes, unless their
    interval keeps well away from the threshold.
    """
    bouts = list(taken)
    longer = 2 if scenario.kind in ("workers", "threads") else longer  # a crowd's stalls come in spells
    for look in stats.LOOKS:
        replicas = range(first + len(bouts), first + look)
        _prepare(scan, scenario, replicas)
        bouts += [quiet_bout(scan, scenario, replica, longer=longer) for replica in replicas]
        pairs = [each.pairs[0] for each in bouts]
        interval = stats.estimate(pairs)
        evident = interval.low > _EVIDENT[1] or interval.high < _EVIDENT[0]
        if scenario.kind in ("lasting", "alternating") and stats.scatter(pairs) > steady and not evident:
            bouts = [each.joined(bout(scan, scenario, first + n)) for n, each in enumerate(bouts)]
        yield bouts
