"""Finds the shared object that each thread was started in. Nothing is stopped or written.

The kernel knows an address inside each thread's `struct pthread`, and glibc keeps the start routine
there. The sampler's own thread, whose start routine is the interpreter's, shows where.
"""

from __future__ import annotations

import ctypes
import os
from _thread import get_ident
from io import FileIO

from ..state import LINUX, QUICK_LIBC
from ..tolerance import tolerating
from .owners import object_at

_GET_ROBUST_LIST = (
    {"x86_64": 274, "aarch64": 100, "riscv64": 100}.get(os.uname().machine) if LINUX else None
)
_MAIN_THREAD = get_ident()  # the observer is imported as Python starts
_WORD = ctypes.sizeof(ctypes.c_void_p)
_SEARCHED = 256  # words after the start of the structure


def own_tid() -> int:
    """Return the calling thread's id. Off Linux only the main thread has one: the process's."""
    if not LINUX:
        return os.getpid() if get_ident() == _MAIN_THREAD else 0
    with tolerating(OSError):
        return int(os.readlink("/proc/thread-self").rpartition("/")[2])
    return 0


def _robust_list(tid: int) -> int:
    """Return the address of a thread's robust list, which is 0 until it has begun to run."""
    head, size = ctypes.c_size_t(), ctypes.c_size_t()
    if _GET_ROBUST_LIST:
        QUICK_LIBC.syscall(_GET_ROBUST_LIST, tid, ctypes.byref(head), ctypes.byref(size))
    return head.value


def _words(address: int, count: int) -> list[int]:
    """Read memory through the kernel, since that of a thread that ends is unmapped."""
    with tolerating(OSError, OverflowError, TypeError), FileIO("/proc/self/mem") as memory:
        return memoryview(os.pread(memory.fileno(), count * _WORD, address)).cast("P").tolist()
    return []


class Origins:
    def __init__(self) -> None:
        head = _robust_list(0)
        self._head_offset = head - get_ident() if head else None
        self._routine_index: int | None = None
        self._pythons_routine = 0

    def learn(self) -> None:
        """Learn where the start routine is kept. To be called in a thread that Python started."""
        if self._head_offset is None or self._pythons_routine:
            return
        interpreter = object_at(
            ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "PyBool_Type"))
        )
        for index, word in enumerate(_words(get_ident(), _SEARCHED)):
            if word >> 16 and object_at(word) == interpreter:
                self._routine_index, self._pythons_routine = index, word
                return

    def ident(self, tid: int) -> int | None:
        """Return the thread's id as Python knows it."""
        head = _robust_list(tid)
        return head - self._head_offset if head and self._head_offset is not None else None

    def origin(self, tid: int) -> str | None:
        """Return a shared object's path; empty text for a thread of Python's; None if unknown."""
        ident = self.ident(tid)
        if ident is None or self._routine_index is None:
            return None
        routine, argument = _words(ident + self._routine_index * _WORD, 2) or (0, 0)
        if routine == self._pythons_routine:
            return ""
        path = object_at(routine)
        if path and "libstdc++" in path:
            # std::thread runs an object, whose first word points into its maker.
            path = object_at(next(iter(_words(argument, 1)), 0))
        return path and os.path.realpath(path)
