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
LIBC: Any = ctypes.CDLL(None) if os.name == "posix" else None
# For quick calls, which keep the GIL: to hand it over and wait for it again costs far more than they do.
QUICK_LIBC: Any = ctypes.PyDLL(None) if os.name == "posix" else None
_ENVIRON: Any = ctypes.POINTER(ctypes.c_char_p).in_dll(LIBC, "environ") if LINUX else None
_SET_LOCALE: Any = (
    ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p)(("setlocale", LIBC))
    if LINUX
    else None
)
_USE_LOCALE: Any = (
    ctypes.PYFUNCTYPE(ctypes.c_ssize_t, ctypes.c_void_p)(("uselocale", LIBC)) if LINUX else None
)
has_gil = getattr(
    sys, "_is_gil_enabled", lambda: True
)  # a free-threaded build turns it on for an older extension
_SIGNALS = [number for number in signal.Signals if number.value < 32]
_FUNCTIONS = (
    FunctionType,
    MethodType,
    BuiltinFunctionType,
)  # asking any other object for its name may run its code
_SignalAction = (
    ctypes.c_size_t * 32
)  # larger than any struct sigaction, whose first field is the handler
_Page = ctypes.c_char * 4096

# Variables, so that the compiler cannot fold the arithmetic in `float_mode`.
_SMALLEST_NORMAL = sys.float_info.min
_ONE = 1.0
_ULP = sys.float_info.epsilon


def mask(tid: int = 0) -> list[int]:
    """The CPUs that a thread may use; empty where the system has no such notion, or the thread is gone."""
    with tolerating(AttributeError, OSError):
        return sorted(os.sched_getaffinity(tid))
    return []


def float_mode() -> str:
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
    """The C environment: `os.environ` misses what native code sets with `setenv`."""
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
    """Changes when a variable does, since `setenv` makes a new string; and is far quicker to read."""
    addresses = (
        ctypes.cast(_ENVIRON, ctypes.POINTER(ctypes.c_size_t)) if _ENVIRON else [len(os.environ), 0]
    )
    return list(iter(iter(addresses).__next__, 0))


def handler_address(number: int) -> int:
    """The C function that handles a signal: 0 for the default action, and 1 if the signal is ignored."""
    action = _SignalAction()
    QUICK_LIBC.sigaction(number, None, action)
    return action[0]


def handlers() -> dict[str, str]:
    """For each signal, a text that changes when its handler does."""
    found = {}
    for number in _SIGNALS if QUICK_LIBC else ():
        address, handler = handler_address(number.value), _signal.getsignal(number.value)
        name = handler.__qualname__ if type(handler) in _FUNCTIONS else "handler"
        found[number.name] = {0: "default", 1: "ignored"}.get(address, f"{name} at {address:#x}")
    return found


def locale() -> str:
    """As C code has it, which may differ from what Python set."""
    if not LINUX:
        return ""
    every_category = 6
    name, again = b"", _SET_LOCALE(every_category, None)
    while name != again:  # a thread that sets it frees the text that is being read
        name, again = again, _SET_LOCALE(every_category, None)
    return name.decode(errors="replace")


def thread_locale() -> str:
    """With `uselocale`, native code can leave a thread a locale of its own, which `setlocale` does not show."""
    the_processes = -1
    return "one of its own" if LINUX and _USE_LOCALE(None) != the_processes else "the process's"


def settings() -> dict[str, dict[str, str]]:
    """Every process-wide setting, as {kind: {subject: value}}."""
    return {
        "mask": {"": ",".join(map(str, mask()))},
        "float": {"": float_mode()},
        "variable": variables(),
        "signal": handlers(),
        "locale": {"": locale()},
        "gil": {"": "on" if has_gil() else "off"},
        "dlopen": {"": hex(sys.getdlopenflags()) if hasattr(sys, "getdlopenflags") else ""},
    }


def differences(
    before: dict[str, dict[str, str]], after: dict[str, dict[str, str]]
) -> list[dict[str, Any]]:
    return [
        {
            "kind": kind,
            "subject": subject,
            "before": before[kind].get(subject),
            "after": after[kind].get(subject),
        }
        for kind in after
        if before[kind] != after[kind]
        for subject in sorted({*before[kind], *after[kind]})
        if before[kind].get(subject) != after[kind].get(subject)
    ]


def thread_ids() -> list[int]:
    with tolerating(OSError):
        return [int(name) for name in os.listdir("/proc/self/task")]
    return []


def thread_seconds(tid: int) -> float:
    """A thread's CPU time, exact. /proc lags by up to a clock tick for a thread that is running."""
    with tolerating(OSError):
        return time.clock_gettime((~tid << 3) | 6)  # how Linux encodes a thread's CPU clock
    return 0.0


def read_file(path: str) -> bytes:
    with tolerating(OSError, ValueError), FileIO(path) as file:  # `open` may be mocked
        return file.readall()
    return b""


def read_thread_file(tid: int, name: str) -> bytes:
    descriptor = (
        QUICK_LIBC.open(f"/proc/self/task/{tid}/{name}".encode(), os.O_CLOEXEC) if LINUX else -1
    )
    if descriptor < 0:
        return b""
    try:
        page = _Page()
        QUICK_LIBC.read(descriptor, page, len(page) - 1)
        return page.value
    finally:
        QUICK_LIBC.close(descriptor)


def thread_state(tid: int) -> bytes:
    """The kernel's letter: R for running or ready to."""
    return read_thread_file(tid, "stat").rpartition(b") ")[2][:1]


def thread_wait(tid: int) -> float:
    """Seconds that a thread has spent ready to run, without a CPU."""
    fields = read_thread_file(tid, "schedstat").split()
    return int(fields[1]) / 1e9 if len(fields) > 1 else 0.0
