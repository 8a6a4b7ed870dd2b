"""Ends a program: gently first, so that `finally` blocks run, checkpoints are saved and servers close their workers."""

import signal
import time
from collections.abc import Iterable

import psutil

from ...platforms.os_errors import tolerated
from ...watch.watcher import Watcher

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
INTERRUPT = signal.SIGINT if psutil.POSIX else signal.SIGTERM


def send(pids: Iterable[int], number: int) -> None:
    for pid in list(pids):
        with tolerated("processes"):
            psutil.Process(pid).send_signal(number)


def kill_family(pid: int) -> None:
    with tolerated("processes"):
        send([pid, *(each.pid for each in psutil.Process(pid).children(recursive=True))], KILL)


def heads(watcher: Watcher) -> list[int]:
    """The wrappers, and the first Python under each. A Python sees to its own children; a shell only waits."""

    def is_under_python(pid: int) -> bool:
        parent = watcher.parents.get(pid)
        return bool(parent) and (parent in watcher.pythons or is_under_python(parent or 0))

    return [pid for pid in watcher.now if not is_under_python(pid)]


def has_ended(watcher: Watcher, pids: Iterable[int], seconds: float) -> bool:
    """Waits for at most that long."""
    deadline, awaited = time.perf_counter() + seconds, set(pids)
    while awaited & watcher.now.keys() and time.perf_counter() < deadline:
        time.sleep(0.03)
        watcher.look()
    return not awaited & watcher.now.keys()
