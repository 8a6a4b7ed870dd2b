"""The evidence beside a timing: what an arm's threads did, and what they do when idle."""

from __future__ import annotations

import statistics

from msgspec.structs import replace

from ..measure.worker import Worker
from ..mechanisms.spin import BURNING
from ..model.evidence import Conditions, Thread
from ..words import count, cpu_list
from .duel import Arm

_WORKING = 0.05  # of a CPU


def conditions(arm: Arm) -> Conditions:
    """From /proc alone, so it costs nothing."""
    worker, seconds = arm.workers[0], arm.seconds
    working = [each for _, each in arm.threads if each.cpu + each.wait > _WORKING * seconds]
    cpu, wait = sum(each.cpu for _, each in arm.threads), sum(each.wait for _, each in arm.threads)
    main = next((each for _, each in arm.threads if each.tid == worker.channel.pid), None)
    return Conditions(
        mask=cpu_list(main.mask) if main else "",
        reach=cpu_list(cpu for each in working for cpu in each.mask),
        threads=worker.reported_threads(arm.work[0]),
        working=len(working),
        demand=round((cpu + wait) / seconds, 2),
        waiting=round(wait / (cpu + wait), 2) if cpu else 0,
        forced_switches=round(sum(each.forced for _, each in arm.threads) / seconds),
        callers=arm.callers * len(arm.workers),
        throttled=round(statistics.fmean(arm.throttled), 2) if arm.throttled else 0,
    )


def idle_burn(worker: Worker, after: tuple[str, str] | None) -> dict[int, float]:
    """Per thread, right after a call; or, with no call, once all that is going to stop has stopped."""
    worker.settle(after)
    shares = worker.ask("burn", after=after, seconds=0.004 if after else 0.02)
    return {int(tid): share for tid, share in shares.items()}


def with_idle_evidence(arm: Arm) -> tuple[Conditions, dict[int, float]]:
    worker = arm.workers[0]
    worker.settle()
    at_rest = idle_burn(worker, None)
    after_call = idle_burn(worker, arm.between) if arm.between else {}
    burning = after_call or at_rest
    pools = [worker.pools.get(tid, "a later step") for tid, share in burning.items() if share >= BURNING]
    evidence = replace(
        conditions(arm),
        burn_at_rest=round(sum(at_rest.values()), 2),
        burn_after_call=round(sum(after_call.values()), 2),
        burners=[f"{count(pools.count(pool), 'thread')} started by {pool}" for pool in dict.fromkeys(pools)],
    )
    return evidence, burning


def thread_rows(arm: Arm, process: str, burning: dict[int, float]) -> list[Thread]:
    return [
        Thread(
            process=process,
            tid=each.tid,
            name=each.name,
            pool=worker.pools.get(each.tid, "a later step"),
            mask=cpu_list(each.mask),
            busy=round(each.cpu / arm.seconds, 2),
            waiting=round(each.wait / arm.seconds, 2),
            idle_burn=round(burning[each.tid], 2) if each.tid in burning else None,
            forced_switches=each.forced,
        )
        for worker, each in arm.threads
    ]
