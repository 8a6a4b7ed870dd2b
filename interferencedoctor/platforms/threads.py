"""A process's threads and its CPU time. What the system refuses to show is noted, and left out."""

import psutil

from .current import system
from .os_errors import tolerated
from .readings import ThreadSample

__all__ = ["ThreadSample", "family_cpu", "process_cpu", "read_threads"]


def read_threads(pid: int) -> dict[int, ThreadSample]:
    """Return a sample of each thread by its id, or none if the process is gone."""
    with tolerated("threads"):
        return system.read_threads(pid)
    return {}


def process_cpu(pid: int) -> float:
    """Return the seconds of CPU time that a process has used.

    Threads that have ended count too, since some libraries start new ones for every call.
    """
    with tolerated("threads"):
        return system.process_cpu(psutil.Process(pid))
    return 0.0


def family_cpu(pid: int) -> float:
    """Return the seconds of CPU time that a process and its descendants have used."""
    total = 0.0
    with tolerated("threads"):
        process = psutil.Process(pid)
        for member in [process, *process.children(recursive=True)]:
            with tolerated("threads"):
                times = member.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
    return total
