"""Watches a process and its descendants from outside. It changes nothing."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import psutil

from ..platforms import gpus
from ..platforms.callers import lineage
from ..platforms.cgroup import find_quota
from ..platforms.current import system
from ..platforms.os_errors import tolerated
from ..platforms.threads import ThreadSample, read_threads
from ..rules.thresholds import SETTLED
from .memory import Memory
from .sampler import Key, Sample, Sampler

__all__ = ["Key", "Life", "Look", "Watcher"]
_MOST_LOOKS = 160
_MOST_THREADS = 2000
_LONG_AT_WORK = 4 * SETTLED  # seconds; more than any spinning at the start
_OUR_SHARE = 0.01  # of a CPU, which looking may take
_ACTIVE = 0.02  # the share of the time in which a thread must want a CPU to be part of a look
_OBSERVERS_THREAD = "doctor-sampler"


@dataclass(frozen=True)
class Look:
    """What each settled thread that wanted a CPU did between two looks."""

    at: float
    seconds: float
    threads: dict[Key, ThreadSample]
    periods: int = 0
    throttled: int = 0
    gpus_busy: float | None = 0
    samples: list[Sample] = field(default_factory=list)


@dataclass(frozen=True)
class Life:
    """A thread's totals over the time that it was watched, with its last name and mask."""

    total: ThreadSample
    seconds: float


class Watcher:
    def __init__(self, pid: int, sampler: Sampler | None = None) -> None:
        self.pid = pid
        self.sampler = sampler
        self.memory = Memory()
        # Of the busy processes that are no Python: the parent and the executable.
        self.programs: dict[int, tuple[int, str]] = {}
        self.parents = {pid: 0}  # of the processes that are alive
        self.pythons: set[int] = set()  # of those and the earlier ones, the interpreters
        self.looks: list[Look] = []
        # The masks that each main thread held, and from when.
        self.masks: dict[int, dict[frozenset[int], float]] = {}
        self.lives: dict[Key, Life] = {}
        self.now: dict[int, dict[int, ThreadSample]] = {}
        self.gpus_busy: float | None = 0.0  # at the last look
        self._driver = gpus.driver()
        self.began = self.looked = self.next_look = time.perf_counter()
        self._quota = find_quota(pid)
        self._periods = self._read_periods()
        self._born = _birth(pid)
        self._known: set[int] = set()
        self._ours = set(lineage())  # a watched caller's child may be the doctor itself
        self._looks_made = 0
        self._stride = 1

    def look(self) -> None:
        """Sample every thread, keep what each did since the last look, and set `next_look`."""
        started = time.perf_counter()
        cpu_at_start = time.thread_time()
        before = self.now
        periods_before, throttled_before = self._periods

        self._read_processes()
        self._periods = self._read_periods()
        self.gpus_busy = self._driver.busy(self.now) if self._driver else 0

        cost = 0.0  # the first look asks every process on the host, and so does not count
        if before:
            seconds = started - self.looked
            periods, throttled = self._periods
            spent = self._spent_since(before)
            active = self._advance(before, spent, seconds)
            cost = time.thread_time() - cpu_at_start
            look = Look(
                at=self.looked,
                seconds=seconds,
                threads=active,
                periods=periods - periods_before,
                throttled=throttled - throttled_before,
                gpus_busy=self.gpus_busy,
                samples=self.sampler.take(spent) if self.sampler else [],
            )
            self._keep(look)
            self._follow(spent)
        self.memory.look(self.now)

        self.looked = started
        usual = min(0.25, max(0.05, (started - self.began) / 8))
        self.next_look = started + min(2.0, max(usual, cost / _OUR_SHARE))

    def pause(self, wait: Callable[[float], object], until: float) -> None:
        """Wait until then, or until `wait` returns true. The sampler may work meanwhile."""
        interval = self.sampler.interval if self.sampler else math.inf
        while not wait(max(min(until - time.perf_counter(), interval), 0)):
            if not self.sampler or time.perf_counter() >= until:
                return
            self.sampler.between_looks()

    def stop_sampling(self) -> None:
        if self.sampler:
            self.sampler.close()

    def busiest(self, most: int) -> list[Key]:
        """Return the threads that have used the most CPU time, the busiest first."""
        return sorted(self.lives, key=lambda key: -self.lives[key].total.cpu)[:most]

    def cpus_of(self, pid: int) -> frozenset[int]:
        """Return the CPUs that any thread of a process was last allowed."""
        cpus: frozenset[int] = frozenset()
        for (owner, _), life in self.lives.items():
            if owner == pid:
                cpus |= life.total.mask
        return cpus

    def _read_periods(self) -> tuple[int, int]:
        return self._quota.periods() if self._quota else (0, 0)

    def _read_processes(self) -> None:
        self._find_children()
        self.now = {pid: _programs_threads(pid) for pid in self.parents}
        for pid, threads in list(self.now.items()):
            if all(thread.state == "Z" for thread in threads.values()):
                del self.now[pid], self.parents[pid]
        self.pythons |= set(filter(_is_python, self.now.keys() - self.pythons))

    def _find_children(self) -> None:
        """Add new descendants. Only new processes are asked, so a child stays ours as an orphan."""
        known_before = self._known
        self._known = set(psutil.pids())
        new_parents = {}
        for pid in self._known - known_before - self.parents.keys() - self._ours:
            with tolerated("other processes"):
                new_parents[pid] = system.parent_of(pid, self._born)
        while True:  # a generation at a time
            children = [pid for pid, parent in new_parents.items() if parent in self.parents]
            if not children:
                return
            for pid in children:
                self.parents[pid] = new_parents.pop(pid)

    def _follow(self, spent: dict[Key, ThreadSample]) -> None:
        """Go on to sample the threads that are at work, and learn what their processes are."""
        at_work = {
            key: self.lives[key].total for key in spent.keys() & self.lives if spent[key].cpu
        }
        if self.sampler:
            self.sampler.follow(at_work)
        busy = {pid for (pid, _), total in at_work.items() if total.cpu >= SETTLED}
        for pid in busy - self.pythons - self.programs.keys():
            self.programs[pid] = self.parents[pid], _executable(pid)

    def _spent_since(self, before: dict[int, dict[int, ThreadSample]]) -> dict[Key, ThreadSample]:
        """Return what each thread did since the last look. Our stops do not count as sleeps."""
        spent = {}
        for pid, threads in self.now.items():
            for tid, thread in threads.items():
                own = spent[pid, tid] = thread.since(before.get(pid, {}).get(tid))
                if self.sampler and (stops := self.sampler.stops[tid]):
                    spent[pid, tid] = replace(own, voluntary=max(own.voluntary - stops, 0))
        return spent

    def _advance(
        self,
        before: dict[int, dict[int, ThreadSample]],
        by_thread: dict[Key, ThreadSample],
        seconds: float,
    ) -> dict[Key, ThreadSample]:
        """Add the last `seconds` to each thread's life, and return what the active ones did."""
        active = {}
        last_look = system.seconds_since_boot() - seconds
        for pid, threads in self.now.items():
            for tid, thread in threads.items():
                earlier = before.get(pid, {}).get(tid)
                spent = by_thread[pid, tid]
                self.lives[pid, tid] = _extended(self.lives.get((pid, tid)), spent, seconds)
                if tid == pid and earlier and earlier.mask == thread.mask:
                    masks = self.masks.setdefault(pid, {})
                    masks.setdefault(thread.mask, round(self.looked - self.began, 3))
                is_settled = earlier and last_look - thread.started > SETTLED
                counted = spent if is_settled else _after_settling(spent, seconds)
                if counted.cpu + counted.wait > _ACTIVE * seconds:
                    active[pid, tid] = counted
        if len(self.lives) > 2 * _MOST_THREADS:
            self.lives = {key: self.lives[key] for key in self.busiest(_MOST_THREADS)}
        return active

    def _keep(self, look: Look) -> None:
        """Keep a bounded number of looks, spread evenly over the whole run however long."""
        self._looks_made += 1
        if self._looks_made % self._stride == 0:
            self.looks.append(look)
        if len(self.looks) >= _MOST_LOOKS:
            del self.looks[::2]
            self._stride *= 2


def _after_settling(spent: ThreadSample, seconds: float) -> ThreadSample:
    """Return the part of a new thread's work that came after it had settled.

    Where threads are many, looks are far apart, and a pool may do all its work between two.
    """
    wanted = min(spent.cpu + spent.wait, seconds)
    share = (wanted - SETTLED) / (spent.cpu + spent.wait) if wanted > _LONG_AT_WORK else 0
    return replace(
        spent, cpu=share * spent.cpu, wait=share * spent.wait, system=share * spent.system
    )


def _programs_threads(pid: int) -> dict[int, ThreadSample]:
    threads = read_threads(pid)
    return {tid: thread for tid, thread in threads.items() if thread.name != _OBSERVERS_THREAD}


def _birth(pid: int) -> float:
    with tolerated("other processes"):
        return psutil.Process(pid).create_time()
    return time.time()


def _executable(pid: int) -> str:
    with tolerated("other processes"):
        return system.executable(pid)
    return ""


def _is_python(pid: int) -> bool:
    path = _executable(pid)
    return os.path.basename(path).lower().startswith("python") and not system.is_launcher(path)


def _extended(life: Life | None, spent: ThreadSample, seconds: float) -> Life:
    if life is None:
        return Life(spent, seconds)
    total = replace(
        spent,
        cpu=life.total.cpu + spent.cpu,
        system=life.total.system + spent.system,
        wait=life.total.wait + spent.wait,
        forced=life.total.forced + spent.forced,
    )
    return Life(total, life.seconds + seconds)
