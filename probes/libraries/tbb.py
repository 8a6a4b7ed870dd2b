"""oneTBB, called through ctypes: its package has no Python module."""

from __future__ import annotations

from typing import Any, Callable

NAME = "tbb"
TITLE = "oneTBB"
PACKAGES = ["onetbb", "libtbb"]
SHARED_OBJECTS = ["libtbb.so.12*", "libtbb-*.so.12*", "libtbb.12*.dylib"]

_ENQUEUE = "_ZN3tbb6detail2r17enqueueERNS0_2d14taskEPNS2_15task_arena_baseE"
_MAX_CONCURRENCY = "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE"


def load(context: Any) -> Any:
    """loading libtbb"""
    import ctypes

    return ctypes.CDLL(context.path)


def work_tasks(context: Any) -> Callable[[], Any]:
    """oneTBB tasks"""
    import atexit
    import contextlib
    import ctypes
    import threading
    import time

    enqueue = getattr(load(context), _ENQUEUE)
    threads = query(context)
    size = 4000000 * context.scale
    libc = ctypes.CDLL(None)
    blanks = ctypes.create_string_buffer(b" " * size)
    done = threading.Semaphore(0)
    share = ctypes.byref(blanks, size - size // threads)

    unclaimed: list[Any] = []

    def do_share() -> bool:
        with contextlib.suppress(IndexError):
            libc.atoi(unclaimed.pop())  # skipping blanks is native work that releases the GIL
            return True
        return False

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    def execute(task: Any, data: Any) -> None:
        worked = do_share()
        idle.append((ctypes.c_void_p * 8).from_address(task))
        if worked:
            done.release()

    # A task is 64 aligned bytes that start with its virtual table:
    # two destructors, execute and cancel.
    table = (ctypes.c_void_p * 4)(None, None, *[ctypes.cast(execute, ctypes.c_void_p)] * 2)
    memory = ctypes.create_string_buffer(64 * threads)
    first = -ctypes.addressof(memory) % 64
    idle = [
        (ctypes.c_void_p * 8).from_buffer(memory, first + 64 * index)
        for index in range(threads - 1)
    ]
    # TBB's threads may still be leaving the callback when its owner is dropped.
    for kept in (execute, table, memory):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))

    @atexit.register
    def await_tasks() -> None:
        """Wait for TBB's threads to leave Python.

        One that enters it while it shuts down aborts the process, by no fault of TBB's.
        """
        end = time.monotonic() + 1  # in a forked child they never come back
        while len(idle) < threads - 1 and time.monotonic() < end:
            time.sleep(0.001)
        time.sleep(0.01)  # to leave the callback

    def call() -> None:
        """Run one share for each thread.

        As in parallel_for, the caller takes those that no worker has: in a forked child, all.
        """
        unclaimed[:] = [share] * threads
        for task in [idle.pop() for _ in range(len(idle))]:
            task[:] = [ctypes.addressof(table)] + [None] * 7
            enqueue(task, None)
        left_to_workers = threads
        while do_share():
            left_to_workers -= 1
        for _ in range(left_to_workers):
            done.acquire()

    return call


def query(context: Any) -> int:
    """tbb::this_task_arena::max_concurrency()"""
    return getattr(load(context), _MAX_CONCURRENCY)(None)
