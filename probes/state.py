"""Process state that one library can change for all others. Reading it starts no pool."""

from __future__ import annotations

import _signal
import ctypes
import os
import signal
import sys
import time
from io import FileIO
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from .tolerance import tolerating

LINUX = sys.platform.startswith("linux")
MACOS, WINDOWS = sys.platform == "darwin", os.name == "nt"
if WINDOWS:
    from . import windows
LIBC: Any = ctypes.CDLL(None) if os.name == "posix" else None
# For quick calls, which keep the GIL: handing it over and back costs far more than they do.
QUICK_LIBC: Any = ctypes.PyDLL(None) if os.name == "posix" else None
_ENVIRON: Any = None
_SET_LOCALE: Any = None
_USE_LOCALE: Any = None
if LINUX:
    _ENVIRON = ctypes.POINTER(ctypes.c_char_p).in_dll(LIBC, "environ")
    _SetLocale = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p)
    _SET_LOCALE = _SetLocale(("setlocale", LIBC))
    _UseLocale = ctypes.PYFUNCTYPE(ctypes.c_ssize_t, ctypes.c_void_p)
    _USE_LOCALE = _UseLocale(("uselocale", LIBC))
elif MACOS:  # there only an executable can name `environ`
    LIBC._NSGetEnviron.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_char_p))
    _ENVIRON = LIBC._NSGetEnviron().contents
# A free-threaded build turns the GIL on for an older extension.
has_gil = getattr(sys, "_is_gil_enabled", lambda: True)
_SIGNALS = [number for number in signal.Signals if number.value < 32]
# Asking any other object for its name may run its code.
_FUNCTIONS = (FunctionType, MethodType, BuiltinFunctionType)
# By this variable OpenMP finds its twin. It is no setting, and to undo it would only hide a clash.
_OPENMPS_MARK = "__KMP_REGISTERED_LIB_"
# Larger than any struct sigaction, whose first field is the handler.
_SignalAction = ctypes.c_size_t * 32
_Page = ctypes.c_char * 4096

# Variables, so that the compiler cannot fold the arithmetic in `float_mode`.
_SMALLEST_NORMAL = sys.float_info.min
_ONE = 1.0
_ULP = sys.float_info.epsilon


def mask(tid: int = 0) -> list[int]:
    """Return the CPUs that a thread may use: none if it is gone, or the system has no masks."""
    with tolerating(AttributeError, OSError):
        return sorted(os.sched_getaffinity(tid))
    return []


def float_mode() -> str:
    """Return the calling thread's floating-point mode, told by how some sums come out."""
    if _ONE + _ULP * 0.25 > _ONE:
        return "round upward"
    if -_ONE - _ULP * 0.25 < -_ONE:
        return "round downward"
    if _ONE + _ULP * 0.75 == _ONE:
        return "round toward zero"
    if _SMALLEST_NORMAL * 0.5 * 2.0 != _SMALLEST_NORMAL:
        return "flush to zero"
    return "default"


def variables() -> dict[str, str]:
    """Return the C environment: `os.environ` misses what native code sets with `setenv`."""
    if WINDOWS:
        entries = (entry.partition("=") for entry in windows.variables())
        return {name.upper(): value for name, _, value in entries}
    if not _ENVIRON:
        return dict(os.environ)
    found = {}
    for entry in _ENVIRON:
        if entry is None:
            break
        name, _, value = entry.decode("utf-8", "replace").partition("=")
        found[name] = value
    return found


def variables_mark() -> list[int]:
    """Return a value that changes when a variable does, and is far quicker to read.

    It holds the strings' addresses, since `setenv` makes a new string.
    """
    if WINDOWS:
        return list(map(hash, windows.variables()))
    if not _ENVIRON:
        return [len(os.environ)] if os.environ else []
    addresses = iter(ctypes.cast(_ENVIRON, ctypes.POINTER(ctypes.c_size_t)))
    return list(iter(addresses.__next__, 0))  # up to the null pointer, with no loop in Python


def handler_address(number: int) -> int:
    """Return the address of a signal's C handler: 0 for the default action, 1 if it is ignored."""
    action = _SignalAction()
    QUICK_LIBC.sigaction(number, None, action)
    return action[0]


def handlers() -> dict[str, str]:
    """Return, for each signal, a text that changes when its handler does."""
    if not QUICK_LIBC:
        return {}
    found = {}
    for number in _SIGNALS:
        address = handler_address(number.value)
        handler = _signal.getsignal(number.value)
        name = handler.__qualname__ if type(handler) in _FUNCTIONS else "handler"
        found[number.name] = {0: "default", 1: "ignored"}.get(address, f"{name} at {address:#x}")
    return found


def locale() -> str:
    """Return the locale as C code has it, which may differ from what Python set."""
    if not LINUX:
        return ""
    every_category = 6
    name, again = b"", _SET_LOCALE(every_category, None)
    while name != again:  # a thread that sets it frees the text that is being read
        name, again = again, _SET_LOCALE(every_category, None)
    return name.decode(errors="replace")


def thread_locale() -> str:
    """Say whether the calling thread has a locale of its own.

    Native code can leave it one with `uselocale`, which `setlocale` does not show.
    """
    the_processes = -1
    return "one of its own" if LINUX and _USE_LOCALE(None) != the_processes else "the process's"


def settings() -> dict[str, dict[str, str]]:
    """Return every process-wide setting, as {kind: {subject: value}}."""
    return {
        "mask": {"": ",".join(map(str, mask()))},
        "float": {"": float_mode()},
        "variable": {
            name: value for name, value in variables().items() if not name.startswith(_OPENMPS_MARK)
        },
        "signal": handlers(),
        "locale": {"": locale()},
        "gil": {"": "on" if has_gil() else "off"},
        "dlopen": {"": hex(sys.getdlopenflags()) if hasattr(sys, "getdlopenflags") else ""},
    }


def differences(
    before: dict[str, dict[str, str]], after: dict[str, dict[str, str]]
) -> list[dict[str, Any]]:
    """Return the changes between two results of `settings`."""
    changes = []
    for kind in after:
        if before[kind] == after[kind]:
            continue
        for subject in sorted({*before[kind], *after[kind]}):
            old = before[kind].get(subject)
            new = after[kind].get(subject)
            if old != new:
                changes.append({"kind": kind, "subject": subject, "before": old, "after": new})
    return changes


def thread_ids() -> list[int]:
    if not LINUX:
        return []
    with tolerating(OSError):
        return [int(name) for name in os.listdir("/proc/self/task")]
    return []


def thread_seconds(tid: int) -> float:
    """Return a thread's exact CPU time. /proc lags by up to a clock tick for a running thread."""
    with tolerating(OSError):
        return time.clock_gettime((~tid << 3) | 6)  # how Linux encodes a thread's CPU clock
    return 0.0


def read_file(path: str) -> bytes:
    with tolerating(OSError, ValueError), FileIO(path) as file:  # `open` may be mocked
        return file.readall()
    return b""


def read_thread_file(tid: int, name: str) -> bytes:
    """Return the start of one of a thread's files in /proc, without releasing the GIL."""
    if not LINUX:
        return b""
    descriptor = QUICK_LIBC.open(f"/proc/self/task/{tid}/{name}".encode(), os.O_CLOEXEC)
    if descriptor < 0:
        return b""
    try:
        page = _Page()
        QUICK_LIBC.read(descriptor, page, len(page) - 1)
        return page.value
    finally:
        QUICK_LIBC.close(descriptor)


def thread_state(tid: int) -> bytes:
    """Return the kernel's letter for a thread's state: R for running or ready to."""
    return read_thread_file(tid, "stat").rpartition(b") ")[2][:1]


def thread_wait(tid: int) -> float:
    """Return the seconds that a thread has spent ready to run, without a CPU."""
    fields = read_thread_file(tid, "schedstat").split()
    return int(fields[1]) / 1e9 if len(fields) > 1 else 0.0


def program() -> str:
    """Return the file that this process runs, which may be a server that embeds Python."""
    if WINDOWS:
        return windows.program()
    with tolerating(OSError):
        return os.readlink("/proc/self/exe")
    return sys.executable


def launcher_and_parent() -> tuple[int, int]:
    """Return the process that only launched this one, or 0, and the one that asked for it."""
    return windows.launcher_and_parent() if WINDOWS else (0, os.getppid())


def added_folders() -> list[str]:
    """Return the folders that the program has added to the search for DLLs."""
    return list(windows.added_folders) if WINDOWS else []


def follow_added_folders() -> None:
    if WINDOWS:
        windows.note_added_folders()
