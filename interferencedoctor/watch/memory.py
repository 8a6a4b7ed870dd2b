"""The most memory that a program's processes are seen to hold at once."""

import time
from collections.abc import Collection

import psutil

from ..platforms.current import system
from ..platforms.os_errors import tolerated

_MB = 1 << 20
_OUR_SHARE = 0.01  # of a CPU, which reading page tables and maps may take
_WORTH_A_MAP = 100 * _MB  # less memory is no fault, whoever holds it


class Memory:
    def __init__(self) -> None:
        self.peak_mb = 0.0  # a page that the processes share counts once
        self.arenas = 0  # the heaps of malloc's arenas for threads, when those held the most
        self.arenas_mb = 0.0
        self._next_reading = 0.0

    def look(self, pids: Collection[int]) -> None:
        """Read the resident sizes, which is cheap, and the rest as often as can be afforded."""
        resident = {}
        for pid in pids:
            with tolerated("processes"):
                resident[pid] = psutil.Process(pid).memory_info().rss
        self.peak_mb = max(self.peak_mb, max(resident.values(), default=0) / _MB)
        if time.perf_counter() < self._next_reading:
            return
        began = time.thread_time()
        if len(resident) > 1 and sum(resident.values()) / _MB > self.peak_mb:
            self._read_shares(resident)
        self._read_arenas([pid for pid in resident if resident[pid] >= _WORTH_A_MAP])
        self._next_reading = time.perf_counter() + (time.thread_time() - began) / _OUR_SHARE

    def _read_shares(self, pids: Collection[int]) -> None:
        total = 0
        for pid in pids:
            with tolerated("shared memory"):
                total += system.share_of_memory(psutil.Process(pid))
        self.peak_mb = max(self.peak_mb, total / _MB)

    def _read_arenas(self, pids: list[int]) -> None:
        heaps = [size for pid in pids for size in system.arena_heaps(pid)]
        if sum(heaps) / _MB > self.arenas_mb:
            self.arenas, self.arenas_mb = len(heaps), sum(heaps) / _MB
