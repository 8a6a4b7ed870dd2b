"""The table of threads, grouped by pool."""

from __future__ import annotations

from collections.abc import Mapping

from ..model.evidence import Thread
from ..words import cpu_list
from .story import Pool
from .watcher import Key, Watcher

_MOST_THREADS = 400


def thread_table(watcher: Watcher, pools: Mapping[Key, Pool]) -> list[Thread]:
    busiest = sorted(watcher.lives.items(), key=lambda item: -item[1].total.cpu)[:_MOST_THREADS]
    return [
        Thread(
            process=str(pid),
            tid=tid,
            name=life.total.name,
            pool=str(pools.get((pid, tid), "main thread" if tid == pid else "other threads")),
            mask=cpu_list(life.total.mask),
            busy=round(min(1.0, life.total.cpu / life.seconds), 3),
            waiting=round(min(1.0, life.total.wait / life.seconds), 3),
            forced_switches=life.total.forced,
        )
        for (pid, tid), life in sorted(busiest, key=lambda item: item[0])
    ]
