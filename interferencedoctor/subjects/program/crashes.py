"""Takes the stacks of processes that crash.

The observer holds a dying process still until its signal comes again.
"""

import signal
import time
from pathlib import Path

from ...platforms import stacks
from ...platforms.os_errors import read_text
from ...platforms.threads import read_threads
from ...watch.hangs import Halt, is_forked, library_frames
from .stopping import send

_LONGEST_DUMP = 0.3  # seconds; other threads may go on running for ever
_SIGNALS = {
    "Segmentation": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus": "SIGBUS",
    "Illegal": "SIGILL",
    "Floating": "SIGFPE",
}


def _faulting(threads: list[list[stacks.Frame]], python: list[stacks.Frame]) -> list[stacks.Frame]:
    """Return py-spy's stack of the thread that faulthandler names, without the signal's frames."""
    for frames in threads:
        own = [frame for frame in frames if not frame.native]
        if python and own and (own[0].name, own[0].line) == (python[0].name, python[0].line):
            inner = library_frames(frames)
            return frames[frames.index(inner[0] if inner else own[0]) :]
    return python or next(iter(threads), [])


def _await_its_dump(pid: int) -> None:
    """Wait while faulthandler may still be writing. The thread sleeps once it has done."""
    deadline = time.monotonic() + _LONGEST_DUMP
    while time.monotonic() < deadline:
        if all(thread.state not in "RD" for thread in read_threads(pid).values()):
            return
        time.sleep(0.005)


def last_stack(folder: Path, pid: int) -> list[stacks.Frame]:
    """Return the Python frames that a process of a traced trial wrote as it died."""
    return stacks.fault_stack(read_text(folder / f"{pid}.fault", "journals"))


def catch_crash(folder: Path, pid: int) -> Halt | None:
    path = folder / f"{pid}.fault"
    if "Fatal Python error" not in read_text(path, "journals"):
        return None
    _await_its_dump(pid)
    forked, reason, threads = is_forked(pid), "", {}
    try:
        threads = stacks.dump(pid)
    except stacks.NoStacks as error:
        reason = str(error)
    text = read_text(path, "journals")
    headline = text.partition("error: ")[2].partition("\n")[0]
    name = _SIGNALS.get(headline.partition(" ")[0], "SIGABRT")
    send([pid], getattr(signal, name))
    frames = _faulting(list(threads.values()), stacks.fault_stack(text))
    return Halt(pid, "crash", frames, forked, signal=name, no_stacks=reason)
