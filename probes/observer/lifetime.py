"""What every process tells of its start, its forks and its end, whether it is observed or not."""

from __future__ import annotations

import os
import re
import signal
import sys
from time import perf_counter, process_time
from types import FrameType
from typing import Any, Callable

from .. import state
from ..tolerance import tolerating
from .journal import Journal
from .objects import attributes
from .ownership import is_helper_process

if state.WINDOWS:
    from ..windows import pid_of

_LAST = -1000  # the priority of a finalizer of multiprocessing's
_PEAK_MEMORY = re.compile(rb"VmHWM:\s*(\d+) kB")


def tell_start(journal: Journal, settings: dict[str, Any]) -> None:
    variables = {}
    for name, value in state.variables().items():
        if re.fullmatch(settings["bear"], name):
            variables[name] = value
    python = {
        "executable": sys.executable,
        "program": state.program(),
        "version": sys.version.split()[0],
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "path": sys.path,
        "variables": variables,
    }
    launcher, parent = state.launcher_and_parent()
    journal.tell(
        "start",
        pid=os.getpid(),
        parent=parent,
        launcher=launcher,
        mask=state.mask(),
        python=python,
        helper=is_helper_process(),
    )


def announce_fork(journal: Journal) -> str:
    """Leave a mark that makes the doctor expect a child. Return its name."""
    mark = f"{os.getpid()}-{perf_counter()}.forking"
    journal.mark(mark)
    return mark


def remove_fork_mark(folder: str, mark: str) -> None:
    """Tell the doctor that the child has come. A fork by native code may have left no mark."""
    if mark:
        with tolerating(OSError):
            os.remove(os.path.join(folder, mark))


def tell_fork(journal: Journal, parent: int, place: tuple[str, int] | None, forker: str) -> None:
    """Begin the journal of a forked child."""
    journal.tell(
        "start",
        pid=os.getpid(),
        parent=parent,
        mask=state.mask(),
        forked=True,
        place=place,
        name=forker,
    )


def tell_signal(journal: Journal, pid: int, number: int) -> None:
    """Mark a process that the program signals, since a child that it ends has not failed.

    A `pid` below 1 stands for a group. subjects/program/exits.py reads the marks.
    """
    if number and pid != os.getpid() and not journal.is_stopping():
        receiver = pid if pid > 0 else "group"
        journal.mark(f"{receiver}.signalled")


def tell_termination(journal: Journal, handle: int) -> None:
    """The same on Windows, where the process may be the launcher of the one that is meant."""
    tell_signal(journal, pid_of(handle), signal.SIGTERM)
    tell_signal(journal, 0, signal.SIGTERM)


def tell_end(journal: Journal, is_displaced: bool) -> None:
    peak = _PEAK_MEMORY.search(state.read_file("/proc/self/status"))
    memory_mb = int(peak[1]) / 1024 if peak else 0
    journal.tell("end", displaced=is_displaced, cpu=process_time(), memory_mb=memory_mb)


def programs_frame() -> FrameType | None:
    """Return the innermost frame that is not the observer's."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame


def package_of(frame: FrameType | None) -> str:
    if not frame:
        return ""
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def end_with_multiprocessing(owner: object, end: Callable[[], None]) -> None:
    """Have `end` called as a forked child of multiprocessing ends, once for each `owner`.

    Such a child skips `atexit`, but it runs the finalizers that are registered after the fork.
    """
    tools = attributes(sys.modules.get("multiprocessing.util"))

    def register(_: object) -> None:
        tools["Finalize"](None, end, exitpriority=_LAST)

    if "Finalize" in tools and owner not in tools["_afterfork_registry"].values():
        tools["register_after_fork"](owner, register)
