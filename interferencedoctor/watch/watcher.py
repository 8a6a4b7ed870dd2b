"""Watches a process and its descendants from outside, through /proc. It changes nothing and stops nobody."""

import os
import time
from dataclasses import dataclass, replace

import psutil

from ..platforms import gpus
from ..platforms.cgroup import find_quota
from ..platforms.current import system
from ..platforms.os_errors import tolerated
from ..platforms.threads import ThreadSample, read_threads
from ..rules.thresholds import SETTLED

Key = tuple[int, int]  # process and thread
_MOST_LOOKS = 160
_MOST_THREADS = 2000
_LONG_AT_WORK = 4 * SETTLED  # seconds; more than any spinning at the start
_OUR_SHARE = 0.01
_OBSERVERS_THREAD = "doctor-sampler"


@dataclass(frozen=True)
class Look:
    """What each settled thread that wanted a CPU did between two looks."""

    at: float
    seconds: float
    threads: dict[Key, ThreadSample]
    periods: int = 0
    throttled: int = 0
    gpus_busy: float = 0


@dataclass(frozen=True)
class Life:
    """A thread's totals over the time that it was watched, with its last name and mask."""

    total: ThreadSample
    seconds: float


class Watcher:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.parents = {pid: 0}  # of the processes that are alive
        self.pythons: set[int] = set()  # of those and the earlier ones, the interpreters
        self.looks: list[Look] = []
        self.masks: dict[
            int, dict[frozenset[int], float]
        ] = {}  # those that each main thread held, and from when
        self.lives: dict[Key, Life] = {}
        self.now: dict[int, dict[int, ThreadSample]] = {}
        self.gpus_busy = 0.0  # at the last look
        self._driver = gpus.driver()
        self.began = self.looked = self.next_look = time.perf_counter()
        self._quota = find_quota(pid)
        self._periods = self._quota.periods() if self._quota else (0, 0)
        self._known: set[int] = set()
        self._made, self._stride = 0, 1

    def look(self) -> None:
        started, cost = time.perf_counter(), time.thread_time()
        self._find_children()
        before, self.now = self.now, {pid: _programs_threads(pid) for pid in self.parents}
        for pid, threads in list(self.now.items()):
            if all(thread.state == "Z" for thread in threads.values()):
                del self.now[pid], self.parents[pid]
        self.pythons |= set(filter(_is_python, self.now.keys() - self.pythons))
        periods, self._periods = self._periods, self._quota.periods() if self._quota else (0, 0)
        self.gpus_busy = self._driver.busy(self.now) if self._driver else 0
        if before:
            passed, throttled = (now - then for now, then in zip(self._periods, periods))
            seconds = started - self.looked
            self._keep(
                Look(
                    self.looked,
                    seconds,
                    self._advance(before, seconds),
                    passed,
                    throttled,
                    self.gpus_busy,
                )
            )
        self.looked = started
        usual = min(0.25, max(0.05, (started - self.began) / 8))
        cost = (
            time.thread_time() - cost if before else 0
        )  # the first look asks every process on the host
        self.next_look = started + min(2.0, max(usual, cost / _OUR_SHARE))

    def _find_children(self) -> None:
        """Asks only new processes for their parent. A child stays ours when its parent ends."""
        known, self._known = self._known, set(psutil.pids())
        new = {}
        for pid in self._known - known - self.parents.keys():
            with tolerated("other processes"):
                new[pid] = psutil.Process(pid).ppid()
        while found := [pid for pid, parent in new.items() if parent in self.parents]:
            self.parents |= {pid: new.pop(pid) for pid in found}

    def _advance(
        self, before: dict[int, dict[int, ThreadSample]], seconds: float
    ) -> dict[Key, ThreadSample]:
        active = {}
        boot = system.seconds_since_boot()
        for pid, threads in self.now.items():
            for tid, thread in threads.items():
                earlier = before.get(pid, {}).get(tid)
                spent, life = thread.since(earlier), self.lives.get((pid, tid))
                self.lives[pid, tid] = _extended(life, spent, seconds)
                if tid == pid and earlier and earlier.mask == thread.mask:
                    self.masks.setdefault(pid, {}).setdefault(
                        thread.mask, round(self.looked - self.began, 3)
                    )
                is_settled = earlier and boot - seconds - thread.started > SETTLED
                counted = spent if is_settled else _after_settling(spent, seconds)
                if counted.cpu + counted.wait > 0.02 * seconds:
                    active[pid, tid] = counted
        if len(self.lives) > 2 * _MOST_THREADS:
            self.lives = dict(
                sorted(self.lives.items(), key=lambda item: -item[1].total.cpu)[:_MOST_THREADS]
            )
        return active

    def _keep(self, look: Look) -> None:
        """An even spread over the whole run, however long."""
        self._made += 1
        if self._made % self._stride == 0:
            self.looks.append(look)
        if len(self.looks) >= _MOST_LOOKS:
            del self.looks[::2]
            self._stride *= 2


def _after_settling(spent: ThreadSample, seconds: float) -> ThreadSample:
    """Of a new thread. Where threads are many, looks are far apart, and a pool may do all its work between two."""
    wanted = min(spent.cpu + spent.wait, seconds)
    share = (wanted - SETTLED) / (spent.cpu + spent.wait) if wanted > _LONG_AT_WORK else 0
    return replace(spent, cpu=share * spent.cpu, wait=share * spent.wait)


def _programs_threads(pid: int) -> dict[int, ThreadSample]:
    return {
        tid: thread for tid, thread in read_threads(pid).items() if thread.name != _OBSERVERS_THREAD
    }


def _is_python(pid: int) -> bool:
    with tolerated("other processes"):
        return os.path.basename(psutil.Process(pid).exe()).lower().startswith("python")
    return False


def _extended(life: Life | None, spent: ThreadSample, seconds: float) -> Life:
    if life is None:
        return Life(spent, seconds)
    sums = {
        name: getattr(life.total, name) + getattr(spent, name)
        for name in ("cpu", "system", "wait", "forced")
    }
    return Life(replace(spent, **sums), life.seconds + seconds)
