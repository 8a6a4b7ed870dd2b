"""Makes a crash leave its Python stack in a file, and wait for the doctor to read the native one.

A signal handler can change how a program ends, so this is for traced trials only.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal

from ..state import LIBC, LINUX, read_file

_FATAL = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")
_HIGH_DESCRIPTOR = 1000


def pause_on_crash() -> None:
    """Make libc's `sleep` the one-shot handler that faulthandler passes a fatal signal on to.

    The dying process then waits, for as many seconds as the signal's number at most, while the
    doctor reads its native stack and sends the signal again.
    """
    if LINUX and hasattr(LIBC, "sysv_signal") and not faulthandler.is_enabled():
        for name in _FATAL:
            if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                LIBC.sysv_signal(int(getattr(signal, name)), LIBC.sleep)


def open_fault_file(folder: str) -> None:
    """Have faulthandler write to a file of this process's.

    Its descriptor is far from the low numbers that the program's own files get, even after the
    program has closed them all.
    """
    with contextlib.suppress(OSError):
        path = os.path.join(folder, f"{os.getpid()}.fault")
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        faulthandler.enable(_raised(descriptor) if LINUX else descriptor)


def is_crashing(folder: str) -> bool:
    """Tell whether a crash is waiting. Other threads then run on, and see handlers of ours."""
    return bool(read_file(os.path.join(folder, f"{os.getpid()}.fault")))


def _raised(descriptor: int) -> int:
    duplicate_from = 1030  # F_DUPFD_CLOEXEC
    lowest = min(_HIGH_DESCRIPTOR, os.sysconf("SC_OPEN_MAX") - 16)
    high = LIBC.fcntl(descriptor, duplicate_from, lowest)
    if high < 0:
        return descriptor
    os.close(descriptor)
    return high
