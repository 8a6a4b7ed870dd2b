"""Ends a program, gently first.

Then `finally` blocks run, checkpoints are saved, and servers close their workers.
"""

import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from ...platforms.current import system
from ...platforms.os_errors import tolerated
from ...watch.watcher import Watcher

KILL = system.kill_signal
INTERRUPT = system.interrupt_signal


def send(pids: Iterable[int], number: int) -> None:
    for pid in list(pids):
        with tolerated("processes"):
            psutil.Process(pid).send_signal(number)


def interrupt(pids: Iterable[int], folder: Path) -> None:
    """Raise KeyboardInterrupt in processes. Where no signal does that, their observers do."""
    if INTERRUPT:
        send(pids, INTERRUPT)
        return
    for pid in pids:
        with tolerated("journals"):
            (folder / f"{pid}.interrupt").touch()


def kill_family(pid: int) -> None:
    """Kill a process and its descendants."""
    with tolerated("processes"):
        descendants = psutil.Process(pid).children(recursive=True)
        send([pid, *(process.pid for process in descendants)], KILL)


def heads(watcher: Watcher) -> list[int]:
    """Return the processes to interrupt: the wrappers, and the first Python under each.

    A Python sees to its own children, whereas a shell only waits.
    """

    def is_under_python(pid: int) -> bool:
        parent = watcher.parents.get(pid)
        if not parent:
            return False
        return parent in watcher.pythons or is_under_python(parent)

    return [pid for pid in watcher.now if not is_under_python(pid)]


def has_ended(watcher: Watcher, pids: Iterable[int], seconds: float) -> bool:
    """Wait up to that long for the processes to end, and tell whether all have."""
    deadline = time.perf_counter() + seconds
    awaited = set(pids)
    while awaited & watcher.now.keys() and time.perf_counter() < deadline:
        time.sleep(0.03)
        watcher.look()
    return not awaited & watcher.now.keys()
