"""A fix is an experiment: each kind of scenario, run again with the fix in place."""

from __future__ import annotations

import statistics

from msgspec.structs import replace

from .. import stats
from ..model.base import Interval
from ..model.evidence import Pair
from ..model.scenario import Fix, Recipe, Scenario, Status
from ..words import duration
from .channel import WorkerFailed
from .context import Scan
from .duel import Arm
from .experiment import Bout, looks, quiet_bout
from .forking import fork_failure
from .together import through_exit
from .worker import Worker

_NO_SLOWER = 1.1  # for the work of both libraries together
_CROWDS = ("workers", "threads", "quota")


def _culprit_latencies(scan: Scan, scenario: Scenario, bouts: list[Bout], fixed: Recipe) -> tuple[float, float] | None:
    """The culprit's own work, without the fix and with it."""
    if scenario.kind == "alternating":
        plain, cured = ([stats.latency_between(each.arms[arm].blocks) for each in bouts] for arm in (1, 2))
        return statistics.median(plain), statistics.median(cured)
    if scenario.kind != "lasting" or not scenario.culprit_work:
        return None
    arms = [Arm([each], scenario.culprit_work) for each in scan.lab.workers([(scenario.treatment, 0), (fixed, 0)])]
    scan.table.duel(arms, 5, 0.01)
    return stats.latency(arms[0].blocks), stats.latency(arms[1].blocks)


def status_of(victim: Interval, unfixed: float, total: float, blurred: bool) -> Status:
    """`victim`: fixed over the unfixed control. `total`: both libraries' work, fixed over unfixed."""
    gain = unfixed / victim.ratio
    if total >= stats.THRESHOLD:
        return "untested" if blurred else "harmful"
    if stats.judge(victim) == "clear" and total <= _NO_SLOWER and gain > stats.NEGLIGIBLE and not blurred:
        return "verified"
    return "untested" if blurred else "partial" if gain >= 1.15 else "ineffective"


def _judged(scan: Scan, scenario: Scenario, fix: Fix, fixed: Recipe, bouts: list[Bout]) -> Fix:
    plain, cured = ([each.pairs[arm] for each in bouts] for arm in (0, 1))
    victim, unfixed = stats.estimate(cured), stats.estimate(plain).ratio
    plain_ms, cured_ms = (statistics.median(stats.latency(each.treatment) for each in arm) for arm in (plain, cured))
    own = _culprit_latencies(scan, scenario, bouts, fixed) if len(bouts) > 1 or scenario.kind == "alternating" else None
    total = (cured_ms + own[1]) / (plain_ms + own[0]) if own else cured_ms / plain_ms
    status = status_of(victim, unfixed, total, any(map(stats.blurred, cured)))
    results = {
        "verified": f"back to {duration(cured_ms)}",
        "untested": "other processes kept the CPUs too busy to tell",
        "harmful": f"{duration(cured_ms)}, and the work as a whole takes {total:.1f}x as long",
    }
    return replace(
        fix,
        status=status,
        result=results.get(status, f"still {duration(cured_ms)}"),
        slowdown=victim,
        cost=round(own[1] / own[0], 2) if own else None,
        samples=stats.spread([ms for pair in cured for ms in stats.samples(pair.treatment)]),
    )


def _as_control(scan: Scan, scenario: Scenario, fix: Fix) -> Fix | None:
    """For a crowd or a quota, the control was this very fix, and the confirmation has proved it."""
    experiment = next((each for each in scan.record.experiments if each.scenario == scenario), None)
    if not experiment or not experiment.slowdown or not experiment.before_ms or not experiment.tail_ms:
        return None
    gain = f"{duration(experiment.before_ms)}, {experiment.slowdown} the throughput"
    result = gain + (f"; 99th percentile {duration(experiment.tail_ms[0])}" if scenario.kind == "quota" else "")
    samples = stats.spread([ms for pair in experiment.pairs for ms in stats.samples(pair.control)])
    slower = experiment.slowdown.high * _NO_SLOWER < 1
    return replace(fix, status="partial" if slower else "verified", result=result, samples=samples)


def _timed(scan: Scan, scenario: Scenario, fix: Fix) -> Fix:
    fixed = scenario.treatment.fixed(fix)
    if scenario.kind in _CROWDS and fixed == scenario.control and (proved := _as_control(scan, scenario, fix)):
        return proved
    first = [quiet_bout(scan, scenario, 0, [fixed])]
    if stats.judge(stats.estimate(first[0].pairs[1:])) == "slower":  # one pair may turn a fix down, never prove it
        return _judged(scan, scenario, fix, fixed, first)
    for bouts in looks(scan, scenario, 0, [fixed], taken=first):
        cured: list[Pair] = [each.pairs[1] for each in bouts]
        if stats.judge(stats.estimate(cured)) != "inconclusive" or all(map(stats.blurred, cured)):
            break
    return _judged(scan, scenario, fix, fixed, bouts)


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
        return _state_holds(scan.lab.worker(fixed), *scenario.watch)
    if scenario.kind == "fork" and scenario.work:
        return not fork_failure(scan, fixed, scenario.work)
    return not any(through_exit(scan, fixed, replica) for replica in (0, 1))


def try_fix(scan: Scan, scenario: Scenario, fix: Fix) -> Fix:
    try:
        if scenario.control:
            return _timed(scan, scenario, fix)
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
