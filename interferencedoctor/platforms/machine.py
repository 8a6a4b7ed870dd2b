"""The host's CPUs, quota and load, and a new record stamped with them."""

import math
import os
import platform
import re
import sys
import timeit
from collections.abc import Iterable
from datetime import datetime, timezone

import psutil

from .. import __version__
from ..model.code import Vectors
from ..model.host import Host
from ..model.record import Record
from ..words import cpu_list
from .cgroup import find_cpuset, find_quota
from .os_errors import read_text, tolerated


def allowed_cpus(pid: int | None = None) -> list[int]:
    with tolerated("threads"):
        if hasattr(psutil.Process, "cpu_affinity"):
            return psutil.Process(pid).cpu_affinity()
    return list(range(os.cpu_count() or 1))


def _vectors(cpuinfo: str) -> Vectors | None:
    flags: dict[str, Vectors] = {"avx512vl": "avx512", "avx2": "avx2", "sse2": "sse"}
    return next((name for flag, name in flags.items() if f" {flag} " in cpuinfo), None)


def _subnormal_cost() -> float:
    """Return how many times as long this CPU takes to multiply a subnormal number."""
    ones = [1.0] * 2000

    def seconds(start: float) -> float:
        return min(timeit.repeat(lambda: math.prod(ones, start=start), number=1, repeat=5))

    return round(seconds(1e-310) / seconds(1.0), 1)


def _load() -> float | None:
    """Windows keeps no load average, and psutil's stand-in says 0 for its first seconds."""
    return round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None


def describe_host(pid: int | None = None) -> Host:
    quota = find_quota(pid or "self")
    cpuinfo = read_text("/proc/cpuinfo", "processor") if sys.platform == "linux" else ""
    model = re.search(r"model name\s*:\s*(.*)", cpuinfo)
    return Host(
        name=platform.node(),
        system=f"{platform.system()} {platform.release().split('-')[0]} {platform.machine()}",
        processor=model[1] if model else platform.machine(),
        vectors=_vectors(cpuinfo),
        subnormal_cost=_subnormal_cost(),
        online_cpus=os.cpu_count() or 1,
        cores=psutil.cpu_count(logical=False),
        mask=cpu_list(allowed_cpus(pid)),
        cpuset=find_cpuset(pid or "self"),
        quota=round(quota.cpus, 3) if quota else None,
        quota_period_ms=quota.period * 1000 if quota else 100,
        load=_load(),
        memory_mb=psutil.virtual_memory().total >> 20,
    )


def new_record(pid: int | None = None) -> Record:
    created = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return Record(tool_version=__version__, created=created, host=describe_host(pid))


def idle_seconds(cpus: Iterable[int], stat: str = "/proc/stat") -> float:
    """Return how long these CPUs have been idle, in all.

    Idle time is kept exactly, whereas busy time is sampled at clock ticks.
    """
    text = read_text(stat, "threads") if sys.platform == "linux" else ""
    rows = re.findall(r"(?m)^cpu(\d+)(?: \d+){3} (\d+) (\d+)", text)
    if rows:  # by number and not by position, since Linux lists no CPU that is offline
        ticks = {int(cpu): int(idle) + int(waiting) for cpu, idle, waiting in rows}
        return sum(ticks.get(cpu, 0) for cpu in cpus) / os.sysconf("SC_CLK_TCK")
    times = psutil.cpu_times(percpu=True)
    return sum(times[cpu].idle for cpu in cpus if cpu < len(times))
