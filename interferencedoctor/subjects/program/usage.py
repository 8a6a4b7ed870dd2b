"""What a run uses of the machine, and how much other load there is meanwhile."""

import math
import os
import time
from dataclasses import dataclass

import psutil

from ...platforms.current import system
from ...platforms.machine import allowed_cpus, idle_seconds
from ...platforms.os_errors import tolerated
from ...platforms.threads import family_cpu, process_cpu
from ...watch.watcher import Watcher
from .journal import Journal

_TICK = 0.01  # seconds; the system rounds idle time and CPU time down to this


@dataclass(frozen=True)
class Usage:
    unwaited_cpu: float  # seconds, of the processes whose time reached no parent's account
    memory_mb: float
    foreign: float  # CPUs' worth of load by others


class UsageMeter:
    """To be made just before the program starts."""

    def __init__(self) -> None:
        self._cpus = allowed_cpus()
        self._began = time.perf_counter()
        self._accounted_before = self._idle_and_ours()
        self._seconds = 0.0
        self._unaccounted = 0.0  # seconds of CPU time
        self._orphans: set[int] = set()
        self._cpu_seen: dict[int, float] = {}  # by process, seconds
        self._memory_mb = 0.0

    def _idle_and_ours(self) -> float:
        """The doctor's family includes its helpers, the client and the program, but no orphan."""
        spent = family_cpu if system.adds_up_childrens_time else process_cpu
        return idle_seconds(self._cpus) + spent(os.getpid())

    def look(self, watcher: Watcher) -> None:
        """Read the processes that the watcher has just found alive."""
        for pid in watcher.now:
            with tolerated("processes"):
                process = psutil.Process(pid)
                if self._is_orphan(process, watcher):
                    self._orphans.add(pid)
                self._cpu_seen[pid] = sum(process.cpu_times()[:2])
        self._memory_mb = watcher.memory.peak_mb

    def _is_orphan(self, process: psutil.Process, watcher: Watcher) -> bool:
        """Tell whether the process has left the doctor's family, by the end of an ancestor."""
        if not system.adds_up_childrens_time:
            return True  # its time reaches no parent's account either
        parent = process.ppid()
        if parent in watcher.now:
            return parent in self._orphans
        return parent != os.getpid()

    def stop(self) -> None:
        accounted = self._idle_and_ours() - self._accounted_before
        self._seconds = time.perf_counter() - self._began
        self._unaccounted = len(self._cpus) * self._seconds - accounted

    def usage(self, journals: list[Journal], waited_cpu: float) -> Usage:
        """Complete the looks with what each Python said of itself as it ended.

        `waited_cpu` is the time that the system has added up for the program. It lacks that of a
        child which ends just after its parent, as multiprocessing's fork server and its workers do.
        """
        cpu_seen = dict(self._cpu_seen)
        memory_mb = self._memory_mb
        for journal in journals:
            for end in journal.all("end"):
                memory_mb = max(memory_mb, end.memory_mb)
                cpu_seen[journal.pid] = end.cpu
        orphans = self._orphans if system.adds_up_childrens_time else cpu_seen
        of_orphans = sum(cpu_seen.get(pid, 0) for pid in orphans)
        unwaited_cpu = max(of_orphans, sum(cpu_seen.values()) - waited_cpu)
        # The CPUs' rounding errors are independent, so their sum grows as the root of their number.
        rounding = _TICK * (2 + math.sqrt(len(self._cpus)))
        foreign_cpu = max(0.0, self._unaccounted - unwaited_cpu - rounding)
        return Usage(unwaited_cpu, memory_mb, foreign_cpu / self._seconds)
