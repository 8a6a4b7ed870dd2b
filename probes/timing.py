"""Timed blocks of calls, and what a process's threads do between calls."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

from . import state

Call = Callable[[], Any]
MOST_SAMPLES = 400  # in the answer for one block
_RESTING = 0.25  # CPUs that the other threads want; less is a pool falling asleep
_SHORTEST_BURN = 0.05 if state.WINDOWS else 0  # seconds; there CPU time comes in steps of 16 ms


def python_work(seconds: float) -> Call:
    """Return a busy loop, which stands for the part of a program's loop that is not native."""

    def call() -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass

    return call


def keep_freed_memory() -> None:
    """Make glibc keep the memory that calls free, by freeing one large block.

    Until it has freed such a block, what it keeps depends on the heap's layout.
    """
    bytes(30 * 2**20)


def block(call: Call, between: Call | None, seconds: float) -> dict[str, list[float]]:
    """Time `call` for at least `seconds`, and return the milliseconds of each call.

    There are two calls or more, unless one takes twice `seconds`. The first call, which wakes the
    pool, is dropped.
    """
    if between:
        between()
    call()
    return _timed(call, between, seconds)


def _timed(call: Call, between: Call | None, seconds: float) -> dict[str, list[float]]:
    clock = time.perf_counter
    calls, others = [], []
    end = clock() + seconds
    while True:
        start = middle = clock()
        if between:
            between()
            middle = clock()
            others.append(middle - start)
        call()
        stop = clock()
        calls.append(stop - middle)
        deadline = end if len(calls) >= 2 else end + seconds
        if stop >= deadline:
            return {"calls": _thinned(calls), "between": _thinned(others)}


class Callers:
    """Python threads that stay, as a server's do, and with them the pools that belong to each."""

    def __init__(self) -> None:
        self._threads: list[Any] = []

    def block(self, calls: list[Call], seconds: float) -> dict[str, list[float]]:
        """Time one block in each thread at once.

        All make their first call beforehand. Otherwise a thread that is kept waiting in that call
        would be timed after the others, with the library to itself.
        """
        from concurrent.futures import ThreadPoolExecutor

        while len(self._threads) < len(calls):
            self._threads.append(ThreadPoolExecutor(1))
        callers = list(zip(self._threads, calls))
        for first in [thread.submit(call) for thread, call in callers]:
            first.result()
        futures = [thread.submit(_timed, call, None, seconds) for thread, call in callers]
        return {"calls": [ms for future in futures for ms in future.result()["calls"]]}


def _thinned(seconds: list[float]) -> list[float]:
    """Convert to milliseconds, and average neighbours if there are very many.

    Averaging keeps the mean, and with it every stall.
    """
    size = len(seconds) // MOST_SAMPLES + 1
    chunks = (seconds[start : start + size] for start in range(0, len(seconds), size))
    return [float(f"{1000 * sum(chunk) / len(chunk):.4g}") for chunk in chunks]


def waited() -> float:
    """Return the seconds that all threads have spent ready to run, without a CPU."""
    return sum(map(state.thread_wait, state.thread_ids()))


def _demand() -> dict[int, float]:
    """Return the seconds that each thread but the caller has run or waited to run.

    Waiting counts, because a spinner that yields mostly waits.
    """
    if not state.LINUX:
        return {0: time.process_time() - time.thread_time()}
    main = os.getpid()
    return {
        tid: state.thread_seconds(tid) + state.thread_wait(tid)
        for tid in state.thread_ids()
        if tid != main
    }


def burn(seconds: float) -> dict[int, float]:
    """Sleep, and return the share of a CPU that each other thread wanted meanwhile."""
    before, start = _demand(), time.perf_counter()
    time.sleep(max(seconds, _SHORTEST_BURN))
    after, elapsed = _demand(), time.perf_counter() - start
    shares = {}
    for tid, total in after.items():
        share = (total - before.get(tid, total)) / elapsed
        # Waiting is booked only when it ends, so a thread that waited all along shows only in
        # its state.
        runnable = state.thread_state(tid) == b"R"
        if runnable and share == 0:
            share = 1.0
        elif tid:  # 0 stands for the whole process, which may want several CPUs
            share = min(share, 1.0)
        shares[tid] = share
    return shares


def settle(limit: float) -> float | None:
    """Wait until the other threads rest. Return the seconds that took, or None past `limit`."""
    start = time.perf_counter()
    while sum(burn(0.003).values()) > _RESTING:
        if time.perf_counter() - start > limit:
            return None
        time.sleep(0.005)
    return time.perf_counter() - start
