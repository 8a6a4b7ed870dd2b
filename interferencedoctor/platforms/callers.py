"""The processes that started the doctor, such as a notebook's kernel."""

import contextlib
import os
import threading
from collections.abc import Iterator

import psutil

from ..model.host import PinnedCaller
from ..words import cpu_list, cpu_set
from .current import system
from .os_errors import tolerated
from .threads import read_threads


def lineage() -> list[int]:
    """Return our own process, its parent, and so on."""
    with tolerated("other processes"):
        return [os.getpid(), *(parent.pid for parent in psutil.Process().parents())]
    return [os.getpid()]


def _pinned_caller() -> PinnedCaller | None:
    """Follow our mask up to a process whose main thread has it, and whose others have more."""
    ours = frozenset(psutil.Process().cpu_affinity())
    for pid in lineage() if len(ours) < (os.cpu_count() or 1) else ():
        threads = read_threads(pid)
        if pid not in threads or threads[pid].mask != ours:
            return None
        room = ours.union(*(thread.mask for thread in threads.values()))
        if room != ours:
            return PinnedCaller(pid, cpu_list(ours), cpu_list(room))
    return None


@contextlib.contextmanager
def beyond_a_pin() -> Iterator[PinnedCaller | None]:
    """Yield the caller whose pin we have inherited, if any.

    Nothing can be timed on one CPU, so such a pin is lifted from our own thread meanwhile.
    """
    is_main = threading.current_thread() is threading.main_thread()
    caller = _pinned_caller() if is_main and system.shows_scheduling else None
    if not caller or len(cpu_set(caller.mask)) > 1:
        yield caller
        return
    psutil.Process().cpu_affinity(list(cpu_set(caller.room)))
    try:
        yield caller
    finally:
        psutil.Process().cpu_affinity(list(cpu_set(caller.mask)))
