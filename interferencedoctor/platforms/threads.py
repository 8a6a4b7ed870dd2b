"""A process's threads: everything from /proc on Linux, CPU time alone from psutil elsewhere."""

import os
import sys
import time
from dataclasses import dataclass, replace

import psutil

from ..words import cpu_set
from .os_errors import read_text, tolerated

LINUX = sys.platform.startswith("linux")


@dataclass(frozen=True)
class ThreadSample:
    tid: int
    name: str = ""
    state: str = ""
    mask: frozenset[int] = frozenset()
    started: float = 0  # seconds since boot
    cpu: float = 0
    system: float = 0
    wait: float = 0
    forced: int = 0
    voluntary: int = 0

    def since(self, earlier: "ThreadSample | None") -> "ThreadSample":
        if earlier is None:
            return self
        return replace(
            self,
            cpu=self.cpu - earlier.cpu,
            system=self.system - earlier.system,
            wait=self.wait - earlier.wait,
            forced=self.forced - earlier.forced,
            voluntary=self.voluntary - earlier.voluntary,
        )


def _read_thread(pid: int, tid: int) -> ThreadSample | None:
    folder = f"/proc/{pid}/task/{tid}"
    head, _, tail = read_text(folder + "/stat", "threads").rpartition(")")
    status = dict(
        line.partition(":")[::2] for line in read_text(folder + "/status", "threads").splitlines()
    )
    schedule = read_text(folder + "/schedstat", "threads").split()
    stat, tick = tail.split(), os.sysconf("SC_CLK_TCK")
    if not stat or not status:
        return None
    exact = len(schedule) > 1 and schedule[0] != "0"
    return ThreadSample(
        tid=tid,
        name=head.partition("(")[2],
        state=stat[0],
        mask=cpu_set(status.get("Cpus_allowed_list", "").strip()),
        started=int(stat[19]) / tick,
        cpu=int(schedule[0]) / 1e9 if exact else (int(stat[11]) + int(stat[12])) / tick,
        system=int(stat[12]) / tick,
        wait=int(schedule[1]) / 1e9 if exact else 0,
        forced=int(status.get("nonvoluntary_ctxt_switches", 0)),
        voluntary=int(status.get("voluntary_ctxt_switches", 0)),
    )


def read_threads(pid: int) -> dict[int, ThreadSample]:
    """Empty if the process is gone."""
    with tolerated("threads"):
        if LINUX:
            samples = (_read_thread(pid, int(tid)) for tid in os.listdir(f"/proc/{pid}/task"))
            return {sample.tid: sample for sample in samples if sample}
        threads = psutil.Process(pid).threads()
        return {
            each.id: ThreadSample(each.id, cpu=each.user_time + each.system_time)
            for each in threads
        }
    return {}


def process_cpu(pid: int) -> float:
    """Seconds, with those of threads that have ended: some libraries start new ones for every call."""
    with tolerated("threads"):
        process = psutil.Process(pid)
        if LINUX:
            return time.clock_gettime(
                (~pid << 3) | 2
            )  # how Linux encodes a process's CPU clock, which is exact
        return sum(process.cpu_times()[:2])
    return 0.0


def family_cpu(pid: int) -> float:
    """Of a process and its descendants."""
    total = 0.0
    with tolerated("threads"):
        process = psutil.Process(pid)
        for member in [process, *process.children(recursive=True)]:
            with tolerated("threads"):
                total += sum(member.cpu_times()[:4])
    return total
