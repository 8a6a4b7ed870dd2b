"""Takes the stacks of processes that crash.

The observer holds a dying process still until its signal comes again.
"""

import signal
from pathlib import Path

from ...platforms import stacks
from ...platforms.os_errors import read_text
from ...watch.hangs import Halt, is_forked, library_frames
from .stopping import send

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


def catch_crash(folder: Path, pid: int) -> Halt | None:
    path = folder / f"{pid}.fault"
    if "Fatal Python error" not in read_text(path, "journals"):
        return None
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
