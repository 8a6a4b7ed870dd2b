"""A fix is an experiment: each kind of scenario, run again with the fix in place."""

from __future__ import annotations

from msgspec.structs import replace

from ..measure import stats
from ..measure.channel import WorkerFailed
from ..measure.lab import OutOfMemory
from ..measure.worker import Worker
from ..model.base import Interval
from ..model.evidence import Experiment, Pair
from ..model.scenario import Fix, Recipe, Scenario, Status
from ..words import duration
from .bouts import WELL_WITHIN, Bout, looks, quiet_bout
from .context import Scan
from .duel import Arm
from .forking import fork_ahead, fork_failure
from .together import through_exit

_NO_SLOWER = 1.1  # for the work of both libraries together
_STEADY = 0.045  # three pairs that agree this well can clear a ratio of 1
_PARTIAL = 1.15
HOPELESS = 1.35
_CROWDS = ("workers", "threads", "quota")
REPLICA = 1  # a confirmation has left this one running, unfixed


def _culprit_latencies(scan: Scan, scenario: Scenario, first: Bout, fixed: Recipe) -> tuple[float, float] | None:
    """The culprit's own work, without the fix and with it."""
    if scenario.kind == "alternating":
        return stats.latency_between(first.arms[1].blocks), stats.latency_between(first.arms[2].blocks)
    if scenario.kind != "lasting" or not scenario.culprit_work:
        return None
    workers = scan.lab.workers([(scenario.treatment, REPLICA), (fixed, REPLICA)])
    arms = [Arm([each], scenario.culprit_work) for each in workers]
    scan.table.duel(arms, 6, 0.005)
    return stats.latency(arms[0].blocks), stats.latency(arms[1].blocks)


def status_of(victim: Interval, unfixed: float, total: float, blurred: bool) -> Status:
    """`victim`: fixed over the unfixed control. `total`: both libraries' work, fixed over unfixed."""
    gain = unfixed / victim.ratio
    if total >= stats.THRESHOLD:
        return "untested" if blurred else "harmful"
    if stats.judge(victim) == "clear" and total <= _NO_SLOWER and gain > stats.NEGLIGIBLE and not blurred:
        return "verified"
    return "untested" if blurred else "partial" if gain >= _PARTIAL else "ineffective"


def _confirmation(scan: Scan, scenario: Scenario) -> Experiment | None:
    return next((each for each in scan.record.experiments if each.scenario == scenario), None)


def _judged(scan: Scan, scenario: Scenario, fix: Fix, first: Bout, cured: list[Pair]) -> Fix:
    """`first` had the unfixed treatment as a third arm, and gives the scale; `cured` give the victim's ratio."""
    victim, confirmed = stats.estimate(cured, scenario.is_crowd), _confirmation(scan, scenario)
    beside = stats.estimate(first.pairs[:1])
    unfixed = worst = (confirmed and confirmed.slowdown or beside).ratio
    if victim.ratio >= stats.THRESHOLD:  # to be partial or harmful, it must also differ from the arm beside it
        unfixed, worst = sorted((unfixed, beside.ratio))
    control_ms = stats.latency(first.pairs[0].control)
    plain_ms, cured_ms = control_ms * worst, control_ms * victim.ratio
    timed_apart = victim.ratio < stats.THRESHOLD or scenario.kind == "alternating"
    own = _culprit_latencies(scan, scenario, first, scenario.treatment.fixed(fix)) if timed_apart else None
    total = (cured_ms + own[1]) / (plain_ms + own[0]) if own else cured_ms / plain_ms
    status = status_of(victim, unfixed, total, any(map(stats.blurred, cured)))
    results = {
        "verified": f"back to {victim}",
        "untested": "other processes kept the CPUs too busy to tell",
        "harmful": f"{victim.ratio:.2f}x, and the work as a whole takes {total:.1f}x as long",
    }
    return replace(
        fix,
        status=status,
        result=results.get(status, f"still {victim.ratio:.2f}x"),
        slowdown=victim,
        cost=round(own[1] / own[0], 2) if own else None,
        samples=stats.spread([ms for pair in cured for ms in stats.samples(pair.treatment)]),
    )


def _as_control(scan: Scan, scenario: Scenario, fix: Fix) -> Fix | None:
    """For a crowd or a quota, the control was this very fix, and the confirmation has proved it."""
    experiment = _confirmation(scan, scenario)
    if not experiment or not experiment.slowdown or not experiment.before_ms or not experiment.tail_ms:
        return None
    gain = f"{duration(experiment.before_ms)}, {experiment.slowdown} the throughput"
    result = gain + (f"; 99th percentile {duration(experiment.tail_ms[0])}" if scenario.kind == "quota" else "")
    samples = stats.spread([ms for pair in experiment.pairs for ms in stats.samples(pair.control)])
    slower = experiment.slowdown.high * _NO_SLOWER < 1
    return replace(fix, status="partial" if slower else "verified", result=result, samples=samples)


def opening_bouts(scan: Scan, scenario: Scenario, fixes: list[Fix]) -> dict[Recipe, Bout]:
    """The first bout of each of these fixes, from one duel in which they share the control and the unfixed arm."""
    fixed = list(dict.fromkeys(scenario.treatment.fixed(fix) for fix in fixes))
    if not fixed or scenario.kind not in ("lasting", "alternating"):
        return {}
    try:
        shared = quiet_bout(scan, scenario, REPLICA, fixed)
    except (WorkerFailed, OutOfMemory):  # each then gets a duel of its own
        return {}
    own = zip(fixed, shared.arms[2:], shared.pairs[1:])
    return {recipe: Bout([*shared.arms[:2], arm], [shared.pairs[0], pair]) for recipe, arm, pair in own}


def _timed(scan: Scan, scenario: Scenario, fix: Fix, opening: Bout | None) -> Fix:
    fixed = scenario.treatment.fixed(fix)
    if scenario.kind in _CROWDS and fixed == scenario.control and (proved := _as_control(scan, scenario, fix)):
        return proved
    first, alone = opening or quiet_bout(scan, scenario, REPLICA, [fixed]), replace(scenario, treatment=fixed)
    plain, cured_ratio = (stats.estimate([pair]).ratio for pair in first.pairs)
    if cured_ratio >= HOPELESS and not 1 / _PARTIAL < plain / cured_ratio < _PARTIAL:  # partial, harmful, or a spell
        first = first.joined(quiet_bout(scan, scenario, REPLICA, [fixed], longer=2))
    taken = first.each()[1]
    for longer in (1, 2) if scenario.kind in _CROWDS else (1, 2, 4):  # more turns are cheaper than more processes
        interval = stats.estimate(taken.pairs)
        if interval.ratio < (HOPELESS if longer < 4 else stats.THRESHOLD) and (
            interval.high > WELL_WITHIN or longer == 1
        ):
            taken = taken.joined(quiet_bout(scan, alone, REPLICA, longer=longer))
    interval, cured = stats.estimate(taken.pairs), taken.pairs
    # One pair settles it if the fix fails, or works with room to spare.
    if interval.ratio < (stats.THRESHOLD if fix.usual else HOPELESS) and interval.high > WELL_WITHIN:
        cured = settled_pairs(scan, alone, REPLICA, [taken])
    return _judged(scan, scenario, fix, first, cured)


def settled_pairs(scan: Scan, scenario: Scenario, first: int, taken: list[Bout]) -> list[Pair]:
    """Pairs, until they show that the treatment is within the threshold, or it no longer looks as if they will."""
    for bouts in looks(scan, scenario, first, _STEADY, taken, longer=3):
        pairs = [each.pairs[0] for each in bouts]
        interval = stats.estimate(pairs, scenario.is_crowd)
        if stats.judge(interval) == "clear" or interval.ratio > 1.15 or all(map(stats.blurred, pairs)):
            break
    return pairs


def _state_holds(worker: Worker, kind: str, subject: str) -> bool:
    if worker.failure:
        raise WorkerFailed(worker.failure.kind, f"{worker.failure.step}: {worker.failure.message}")
    if kind == "restless":
        worker.settle()
        return not worker.restless
    changes = [change for _, change in worker.changes if (change.kind, change.subject) == (kind, subject)]
    return not changes or (kind != "escape" and changes[-1].after == changes[0].before)


def fault_is_gone(scan: Scan, scenario: Scenario, fixed: Recipe) -> bool:
    """For the scenarios that need no timing."""
    if scenario.watch:
        return _state_holds(scan.lab.worker(fixed, REPLICA), *scenario.watch)
    if scenario.kind == "fork" and scenario.work:
        return not fork_failure(scan, fixed, scenario.work, REPLICA)
    return not any(through_exit(scan, fixed, replica) for replica in (REPLICA, 0))


def prepare(scan: Scan, trials: list[tuple[Scenario, list[Fix]]]) -> None:
    """Does side by side all of these trials that is not timed. A parent that has forked may go on to a longer one."""
    fixed = [(scenario, scenario.treatment.fixed(*fixes)) for scenario, fixes in trials]
    forks = [(recipe, each.work) for each, recipe in fixed if each.kind == "fork" and each.work]
    later = [recipe for _, recipe in fixed if any(recipe.continues(parent) for parent, _ in forks)]
    scan.lab.workers([(recipe, REPLICA) for _, recipe in fixed if recipe not in later], together=False)
    fork_ahead(scan, forks, REPLICA)
    for parent, _ in forks:
        scan.lab.spare(parent, [REPLICA])
    scan.lab.workers([(recipe, REPLICA) for recipe in later], together=False)


def try_fix(scan: Scan, scenario: Scenario, fix: Fix, opening: Bout | None) -> Fix:
    try:
        if scenario.control:
            return _timed(scan, scenario, fix, opening)
        gone = fault_is_gone(scan, scenario, scenario.treatment.fixed(fix))
    except WorkerFailed as failed:
        if failed.killed:
            raise
        ours = failed.kind == "error" and failed.message.startswith("the fix")
        return replace(fix, status="untested" if ours else "harmful", result=failed.message[:300])
    words = {
        "state": ("the setting stays as it was", "it still changes"),
        "fork": ("the child finishes", "it still fails"),
    }
    results = words.get(scenario.kind, ("they work together", "it still fails"))
    return replace(fix, status="verified" if gone else "ineffective", result=results[not gone])
