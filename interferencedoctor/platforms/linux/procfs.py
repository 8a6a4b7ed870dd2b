"""Reads processes and their threads from /proc."""

import os

from ...words import cpu_set
from ..os_errors import read_text
from ..readings import ThreadSample

# Positions among the fields of a `stat` file that follow the name.
STATE = 0
FLAGS = 6
MINOR_FAULTS = 7
MAJOR_FAULTS = 9
USER_TICKS = 11
SYSTEM_TICKS = 12
THREAD_COUNT = 17
START_TICKS = 19
WAIT_STATUS = 49


def stat_fields(pid: int, check: str) -> list[str]:
    """Return the fields after the process's name, or none if the process is gone."""
    return read_text(f"/proc/{pid}/stat", check).rpartition(")")[2].split()


def _read_status(path: str) -> dict[str, str]:
    status = {}
    for line in read_text(path, "threads").splitlines():
        name, _, value = line.partition(":")
        status[name] = value
    return status


def _read_thread(pid: int, tid: int) -> ThreadSample | None:
    folder = f"/proc/{pid}/task/{tid}"
    head, _, tail = read_text(f"{folder}/stat", "threads").rpartition(")")
    fields = tail.split()
    status = _read_status(f"{folder}/status")
    schedule = read_text(f"{folder}/schedstat", "threads").split()
    if not fields or not status:
        return None
    ticks_a_second = os.sysconf("SC_CLK_TCK")
    if len(schedule) > 1 and schedule[0] != "0":  # these are exact, but not every kernel has them
        cpu = int(schedule[0]) / 1e9
        wait = int(schedule[1]) / 1e9
    else:
        cpu = (int(fields[USER_TICKS]) + int(fields[SYSTEM_TICKS])) / ticks_a_second
        wait = 0
    return ThreadSample(
        tid=tid,
        name=head.partition("(")[2],
        state=fields[STATE],
        mask=cpu_set(status.get("Cpus_allowed_list", "").strip()),
        started=int(fields[START_TICKS]) / ticks_a_second,
        cpu=cpu,
        system=int(fields[SYSTEM_TICKS]) / ticks_a_second,
        wait=wait,
        forced=int(status.get("nonvoluntary_ctxt_switches", 0)),
        voluntary=int(status.get("voluntary_ctxt_switches", 0)),
        faults=int(fields[MINOR_FAULTS]) + int(fields[MAJOR_FAULTS]),
    )


def read_threads(pid: int) -> dict[int, ThreadSample]:
    samples = {}
    for tid in map(int, os.listdir(f"/proc/{pid}/task")):
        sample = _read_thread(pid, tid)
        if sample:
            samples[tid] = sample
    return samples
