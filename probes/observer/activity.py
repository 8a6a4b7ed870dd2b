"""What the calling thread and the libraries' threads did during a hit, or at one moment of it."""

from __future__ import annotations

import ctypes
from time import perf_counter, process_time
from typing import Any

from .. import state

_WORKING = 0.1
_MOMENT = 0.001  # seconds that a snapshot stands for
# This structure holds the GIL's futexes.
_RUNTIME = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
_RUNTIME_SIZE = 1 << 19  # bytes, at most


def _clocks(tids: list[int]) -> list[tuple[float, float]]:
    return [(state.thread_seconds(tid), state.thread_wait(tid)) for tid in tids]


def _is_runnable(tid: int) -> bool:
    """Tell whether a thread runs, is ready to, or is held up for a moment by a page fault."""
    return state.thread_state(tid) in (b"R", b"D")


class Activity:
    """Measures the threads during one hit. Its reading of /proc is outside the line's own time."""

    def __init__(self, caller: int, helpers: set[int]) -> None:
        self._tids = [*helpers, caller]
        self._awake = [tid for tid in helpers if _is_runnable(tid)]
        self._began = perf_counter()
        self._before = _clocks(self._tids)
        self._cpu = process_time()

    def finish(self, helpers: set[int]) -> dict[str, Any]:
        """Return the seconds on a CPU and waiting for one, of the caller and each active thread."""
        cpu_in_all = process_time() - self._cpu
        wall = perf_counter() - self._began
        born = list(helpers.difference(self._tids))
        tids = self._tids + born
        before = self._before + [(0.0, 0.0)] * len(born)
        spent = {}
        for tid, (old_cpu, old_wait), (cpu, wait) in zip(tids, before, _clocks(tids)):
            spent[tid] = round(max(cpu - old_cpu, 0), 7), round(max(wait - old_wait, 0), 7)
        # The kernel books a wait only when it ends. A thread that was ready all along and did not
        # run has waited.
        for tid in self._awake:
            if spent[tid] == (0, 0) and _is_runnable(tid):
                spent[tid] = (0, round(wall, 7))
        others = cpu_in_all - sum(cpu for cpu, _ in spent.values())
        caller = spent.pop(self._tids[-1])
        threads = []
        for tid, (running, waiting) in spent.items():
            if running or waiting:
                mask = _bits(tid) if running > _WORKING * wall else "0"
                threads.append((tid, running, waiting, mask))
        return {
            "at": round(self._began, 4),
            "wall": round(wall, 7),
            "caller": caller,
            "others": round(max(others, 0), 7),
            "mask": _bits(0),
            "threads": threads,
            "awake": self._awake,
        }


def _cpu_of(tid: int) -> bytes | None:
    """Return the CPU that a thread runs on or waits for, or None if it sleeps."""
    fields = state.read_thread_file(tid, "stat").rpartition(b") ")[2].split()
    return fields[36] if len(fields) > 36 and fields[0] in (b"R", b"D") else None


def waits_for_gil(tid: int) -> bool | None:
    """Tell whether a thread waits for the GIL. Return None if it is in no system call."""
    fields = state.read_thread_file(tid, "syscall").split()
    if len(fields) <= 3:
        return None
    return 0 <= int(fields[1], 16) - _RUNTIME < _RUNTIME_SIZE


class Snapshot:
    """Which threads want a CPU at this moment. Those that want the same CPU share it equally.

    The sampler holds the GIL meanwhile, so a Python thread that does not wait for that is inside a
    native call.
    """

    def __init__(self, callers: list[int], helpers: set[int]) -> None:
        self._helpers, self._at = helpers, round(perf_counter(), 4)
        cpus = {tid: _cpu_of(tid) for tid in [*helpers, *callers]}
        self._cpus = {tid: cpu for tid, cpu in cpus.items() if cpu is not None}

    def _spent(self, tid: int) -> tuple[float, float]:
        if tid not in self._cpus:
            return 0, 0
        running = _MOMENT / list(self._cpus.values()).count(self._cpus[tid])
        return round(running, 7), round(_MOMENT - running, 7)

    def of(self, caller: int) -> dict[str, Any] | None:
        """Return what `Activity.finish` would, or None if the caller is not inside a call."""
        if caller not in self._cpus and waits_for_gil(caller) is not False:
            return None
        working = [tid for tid in self._cpus if tid in self._helpers]
        others = [tid for tid in self._cpus if tid not in self._helpers and tid != caller]
        return {
            "at": self._at,
            "wall": _MOMENT,
            "caller": self._spent(caller),
            "others": sum(self._spent(tid)[0] for tid in others),
            "mask": _bits(caller),
            "threads": [(tid, *self._spent(tid), _bits(tid)) for tid in working],
            "awake": [] if caller in self._cpus else working,
        }


def _bits(tid: int) -> str:
    return format(sum(1 << cpu for cpu in state.mask(tid)), "x")
