"""Watches a process and its descendants from outside, through /proc. It changes nothing and stops nobody."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, replace

import psutil

from ..host.cgroup import find_quota
from ..host.threads import ThreadSample, read_threads

Key = tuple[int, int]  # process and thread
_MOST_WINDOWS = 160
_MOST_THREADS = 2000
_OUR_SHARE = 0.02
# OpenBLAS spins for a tenth of a second after it loads, in healthy programs too.
SETTLED = 0.15


@dataclass(frozen=True)
class Window:
    """What each settled thread that wanted a CPU did between two looks."""

    at: float
    seconds: float
    threads: dict[Key, ThreadSample]
    periods: int = 0
    throttled: int = 0

    def demand(self, key: Key) -> float:
        """CPUs' worth of running and of waiting to run."""
        return min(1.0, (self.threads[key].cpu + self.threads[key].wait) / self.seconds)


@dataclass(frozen=True)
class Life:
    """A thread's totals over the time that it was watched, with its last name and mask."""

    total: ThreadSample
    seconds: float


class Watcher:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.parents = {pid: 0}  # of the processes that are alive
        self.windows: list[Window] = []
        self.lives: dict[Key, Life] = {}
        self.now: dict[int, dict[int, ThreadSample]] = {}
        self.began = self.looked = self.next_look = time.perf_counter()
        self._quota = find_quota(pid)
        self._periods = self._quota.periods() if self._quota else (0, 0)
        self._known: set[int] = set()
        self._looks, self._stride = 0, 1

    def look(self) -> None:
        started, cost = time.perf_counter(), time.thread_time()
        self._find_children()
        before, self.now = self.now, {pid: read_threads(pid) for pid in self.parents}
        for pid, threads in list(self.now.items()):
            if all(thread.state == "Z" for thread in threads.values()):
                del self.now[pid], self.parents[pid]
        periods, self._periods = self._periods, self._quota.periods() if self._quota else (0, 0)
        if before:
            counts = (now - then for now, then in zip(self._periods, periods))
            self._keep(
                Window(self.looked, started - self.looked, self._advance(before, started - self.looked), *counts)
            )
        self.looked = started
        usual = min(0.25, max(0.05, (started - self.began) / 40))
        self.next_look = started + min(2.0, max(usual, (time.thread_time() - cost) / _OUR_SHARE))

    def _find_children(self) -> None:
        """Asks only new processes for their parent. A child stays ours when its parent ends."""
        known, self._known = self._known, set(psutil.pids())
        new = {}
        for pid in self._known - known - self.parents.keys():
            with contextlib.suppress(psutil.Error):
                new[pid] = psutil.Process(pid).ppid()
        while found := [pid for pid, parent in new.items() if parent in self.parents]:
            self.parents |= {pid: new.pop(pid) for pid in found}

    def _advance(self, before: dict[int, dict[int, ThreadSample]], seconds: float) -> dict[Key, ThreadSample]:
        active = {}
        boot = time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else float("inf")
        for pid, threads in self.now.items():
            for tid, thread in threads.items():
                earlier = before.get(pid, {}).get(tid)
                spent, life = thread.since(earlier), self.lives.get((pid, tid))
                self.lives[pid, tid] = _extended(life, spent, seconds)
                if earlier and spent.cpu + spent.wait > 0.02 * seconds and boot - seconds - thread.started > SETTLED:
                    active[pid, tid] = spent
        if len(self.lives) > 2 * _MOST_THREADS:
            self.lives = dict(sorted(self.lives.items(), key=lambda item: -item[1].total.cpu)[:_MOST_THREADS])
        return active

    def _keep(self, window: Window) -> None:
        """An even spread over the whole run, however long."""
        self._looks += 1
        if self._looks % self._stride == 0:
            self.windows.append(window)
        if len(self.windows) >= _MOST_WINDOWS:
            del self.windows[::2]
            self._stride *= 2


def _extended(life: Life | None, spent: ThreadSample, seconds: float) -> Life:
    if life is None:
        return Life(spent, seconds)
    sums = {name: getattr(life.total, name) + getattr(spent, name) for name in ("cpu", "system", "wait", "forced")}
    return Life(replace(spent, **sums), life.seconds + seconds)
