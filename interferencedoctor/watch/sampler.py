"""Samples the native code that a program's busy threads execute.

The kernel's profiler stops nobody. A stop can cut a system call short, so threads are stopped only
in a trial: where the profiler is refused, and to read the flag for subnormal numbers.
"""

import bisect
import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..model.code import Activity, is_interpreter
from ..platforms import os_errors
from ..platforms.current import system
from ..platforms.readings import CodeMapping, ThreadSample

Key = tuple[int, int]  # process and thread

_MOST_THREADS = 48
_MOST_ASLEEP = 8  # threads of which one look asks what they wait for
_MOST_CLOSER_LOOKS = 100
_AT_WORK = 0.05  # seconds of CPU time, before which a thread is not worth following
_BETWEEN_STOPS = 0.02  # seconds


class Sample(NamedTuple):
    """Some time of one thread's at one place."""

    thread: Key
    activity: Activity  # "gil" stands for any wait, until its place is known to be the GIL's
    seconds: float
    path: str = ""
    offset: int = 0  # from where that file is loaded
    times: int = 1  # that the thread was found there
    subnormal: bool | None = None  # whether the thread met such a number meanwhile, if known


class Sampler:
    def __init__(self, may_stop: bool, reads_subnormals: bool) -> None:
        self.mappings: dict[int, list[CodeMapping]] = {}  # by process, sorted
        self._profiler = system.profiler()
        self._has_profiled = False
        self._tracer = system.tracer() if may_stop else None
        self._reads_subnormals = reads_subnormals
        self._followed: list[Key] = []
        self._addresses: dict[int, list[int]] = defaultdict(list)  # by thread, from stops
        self._subnormal: dict[int, bool | None] = {}
        self._in_python: list[Key] = []
        self._closer_looks = 0
        self._waits: list[Sample] = []
        self._waits_at = time.perf_counter()
        self.stops: Counter[int] = Counter()  # by thread, since the last look; each is a sleep

    def close(self) -> None:
        self._stop_profiling()
        self._stop_tracing()

    @property
    def interval(self) -> float:
        """The seconds after which `between_looks` is due."""
        needs_stops = self._tracer and not self._profiler
        return _BETWEEN_STOPS if needs_stops or self._in_python else math.inf

    def between_looks(self) -> None:
        if not self._profiler:
            self._interrupt()
        if self._in_python:
            self._closer_looks += 1
            self._note_waits(self._in_python)

    def _interrupt(self) -> None:
        """Stop each followed thread that is running, for a moment, and read its registers."""
        if not self._tracer or not self._followed:
            return
        try:
            readings = self._tracer.read([tid for _, tid in self._followed])
        except OSError as error:
            if not self._profiler:
                os_errors.note("samples", "", f"{error.strerror} (ptrace)")
            self._stop_tracing()
            return
        for tid, (address, subnormal) in readings.items():
            self._addresses[tid].append(address)
            self._subnormal[tid] = subnormal
            self.stops[tid] += 1

    def take(self, spent: Mapping[Key, ThreadSample]) -> list[Sample]:
        """Return the samples since the last look. `spent` is what each thread did meanwhile."""
        self.stops.clear()
        if self._reads_subnormals:
            self._interrupt()
        addresses = self._profiler.addresses() if self._profiler else self._addresses
        samples: list[Sample] = []
        refreshed: set[int] = set()
        for key in self._followed:
            if key in spent:
                samples += self._of_thread(key, spent[key], addresses.get(key[1], []), refreshed)
        self._addresses.clear()
        self._subnormal.clear()
        return samples + self._take_waits(spent, samples)

    def follow(self, totals: Mapping[Key, ThreadSample]) -> None:
        """Go on with the busiest of these threads."""
        at_work = [key for key, total in totals.items() if total.cpu >= _AT_WORK]
        self._followed = sorted(at_work, key=lambda key: -totals[key].cpu)[:_MOST_THREADS]
        for pid, _ in self._followed:
            if pid not in self.mappings:
                self.mappings[pid] = system.code_mappings(pid)
        self._profile([tid for _, tid in self._followed])

    def _profile(self, tids: list[int]) -> None:
        if self._profiler:
            self._profiler.keep_only(tids)
        for tid in tids:
            try:
                if self._profiler:
                    self._profiler.follow(tid)
                    self._has_profiled = True
            except ProcessLookupError:
                continue
            except OSError as error:
                if self._has_profiled:  # only this thread is refused, as that of another user is
                    continue
                if not self._tracer:
                    os_errors.note("samples", "", f"{error.strerror} (perf_event_open)")
                self._stop_profiling()

    def _stop_profiling(self) -> None:
        if self._profiler:
            self._profiler.keep_only(())
        self._profiler = None

    def _stop_tracing(self) -> None:
        if self._tracer:
            self._tracer.close()
        self._tracer = None

    def _mapping(self, pid: int, address: int) -> CodeMapping | None:
        mappings = self.mappings[pid]
        index = bisect.bisect_right(mappings, address, key=lambda mapping: mapping.start)
        return mappings[index - 1] if index and address < mappings[index - 1].end else None

    def _of_thread(
        self, key: Key, spent: ThreadSample, addresses: list[int], refreshed: set[int]
    ) -> list[Sample]:
        """Share a thread's time in user mode out among the places where it was found."""
        pid, tid = key
        in_kernel = min(spent.system, spent.cpu) if addresses else spent.system
        samples = [Sample(key, "kernel", in_kernel, times=0)] if in_kernel else []
        for address, times in Counter(addresses).items():
            if not self._mapping(pid, address) and pid not in refreshed:
                refreshed.add(pid)
                self.mappings[pid] = system.code_mappings(pid) or self.mappings[pid]
            if mapping := self._mapping(pid, address):
                seconds = (spent.cpu - in_kernel) * times / len(addresses)
                place = mapping.path, address - mapping.base
                samples.append(
                    Sample(key, "work", seconds, *place, times, self._subnormal.get(tid))
                )
        return samples

    def _interpreter(self, pid: int) -> CodeMapping | None:
        """Return the code of libpython, or else of the executable, which then holds all of it."""
        own = [mapping for mapping in self.mappings.get(pid, []) if is_interpreter(mapping.path)]
        return min(own, key=lambda mapping: "libpython" not in mapping.path, default=None)

    def _note_waits(self, threads: list[Key]) -> None:
        now = time.perf_counter()
        seconds, self._waits_at = now - self._waits_at, now
        for pid, tid in threads[:_MOST_ASLEEP]:
            interpreter = self._interpreter(pid)
            wait = system.wait_of(pid, tid) if interpreter else None
            if interpreter and wait and wait.target:
                offset = wait.target[0] - interpreter.base
                self._waits.append(Sample((pid, tid), "gil", seconds, interpreter.path, offset))

    def _take_waits(self, spent: Mapping[Key, ThreadSample], samples: list[Sample]) -> list[Sample]:
        """Ask the threads that keep waking what they wait for, as one in the GIL's queue does.

        Those that run Python code are asked more often for a while, since looks are few.
        """
        waking = [key for key, thread in spent.items() if thread.voluntary and key[0] != key[1]]
        self._note_waits([key for key in waking if spent[key].state == "S"])
        in_python = {sample.thread for sample in samples if is_interpreter(sample.path)}
        may_ask = self._closer_looks < _MOST_CLOSER_LOOKS
        self._in_python = [key for key in waking if key in in_python and may_ask]
        waits, self._waits = self._waits, []
        return waits
