"""Timed blocks of calls, and what a process's threads do between calls."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

from . import state

Call = Callable[[], Any]
MOST_SAMPLES = 400


def python_work(seconds: float) -> Call:
    """Stands for the part of a program's loop that is not native."""

    def call() -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass

    return call


def keep_freed_memory() -> None:
    """Once it has freed a large block, glibc keeps what calls free. Until then that depends on the heap's layout."""
    bytes(30 * 2**20)


def block(call: Call, between: Call | None, seconds: float) -> dict[str, list[float]]:
    """Milliseconds per call, for at least `seconds`: two calls or more, unless one takes twice that.

    The first call, which wakes the pool, is dropped.
    """
    clock = time.perf_counter
    if between:
        between()
    call()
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
        if stop >= end + (seconds if len(calls) < 2 else 0):
            return {"calls": _thinned(calls), "between": _thinned(others)}


class Callers:
    """Python threads that stay, as a server's do, and with them the pools that belong to each."""

    def __init__(self) -> None:
        self._threads: list[Any] = []

    def block(self, calls: list[Call], seconds: float) -> dict[str, list[float]]:
        """One block in each thread at once."""
        from concurrent.futures import ThreadPoolExecutor

        self._threads += [ThreadPoolExecutor(1) for _ in calls[len(self._threads) :]]
        futures = [
            thread.submit(block, call, None, seconds) for thread, call in zip(self._threads, calls)
        ]
        return {"calls": [ms for future in futures for ms in future.result()["calls"]]}


def _thinned(seconds: list[float]) -> list[float]:
    """Averages neighbours when there are very many, which keeps the mean and with it every stall."""
    size = len(seconds) // MOST_SAMPLES + 1
    chunks = (seconds[start : start + size] for start in range(0, len(seconds), size))
    return [float(f"{1000 * sum(chunk) / len(chunk):.4g}") for chunk in chunks]


def waited() -> float:
    return sum(map(state.thread_wait, state.thread_ids()))


def _demand() -> dict[int, float]:
    """Per thread but the caller, seconds spent wanting a CPU: a spinner that yields mostly waits."""
    if not state.LINUX:
        return {0: time.process_time()}
    main = os.getpid()
    return {
        tid: state.thread_seconds(tid) + state.thread_wait(tid)
        for tid in state.thread_ids()
        if tid != main
    }


def burn(seconds: float) -> dict[int, float]:
    """The share of a CPU that each thread wants while the caller sleeps."""
    before, start = _demand(), time.perf_counter()
    time.sleep(seconds)
    after, elapsed = _demand(), time.perf_counter() - start
    shares = {}
    for tid, total in after.items():
        share = (total - before.get(tid, total)) / elapsed
        # Waiting is booked only when it ends, so a thread that waited all along shows only in its state.
        runnable = state.thread_state(tid) == b"R"
        shares[tid] = 1.0 if runnable and share == 0 else min(share, 1.0) if tid else share
    return shares


def settle(limit: float) -> float | None:
    """Waits until the other threads rest. Gives the seconds that took, or None if they never did."""
    start = time.perf_counter()
    while sum(burn(0.003).values()) > 0.25:
        if time.perf_counter() - start > limit:
            return None
        time.sleep(0.005)
    return time.perf_counter() - start
