"""A job object, in which Windows keeps a process with all its descendants."""

import ctypes
import subprocess
import time
from ctypes import wintypes
from typing import Any

import psutil

from ..interface import Family
from .api import checked, closing, kernel32

_SUSPENDED, _NEW_PROCESS_GROUP = 0x4, 0x200
_SET_QUOTA, _TERMINATE = 0x100, 0x1
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_KILL_ON_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
_LONGEST_DYING = 5.0  # seconds


class _BasicLimits(ctypes.Structure):
    _fields_ = [
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    ]


class _Limits(ctypes.Structure):
    _fields_ = [
        ("basic", _BasicLimits),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    ]


class _Accounting(ctypes.Structure):
    _fields_ = [
        ("times", ctypes.c_int64 * 4),
        ("faults", wintypes.DWORD),
        ("processes", wintypes.DWORD),
        ("active", wintypes.DWORD),
        ("terminated", wintypes.DWORD),
    ]


class Job(Family):
    """Only the doctor holds the job, so its processes also end when the doctor does, however.

    A crash in it opens no dialog that would wait for the user.
    """

    def __init__(self) -> None:
        self._handle: int | None = checked(kernel32.CreateJobObjectW(None, None))
        limits = _Limits(_BasicLimits(flags=_KILL_ON_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION))
        setting = _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
        checked(kernel32.SetInformationJobObject(self._handle, *setting))

    def start(self, command: list[str] | str, **options: Any) -> subprocess.Popen[bytes]:
        """The process starts suspended, so that it has no child before it is in the job."""
        is_apart = options.pop("start_new_session", False)
        flags = _SUSPENDED | (_NEW_PROCESS_GROUP if is_apart else 0)
        process = subprocess.Popen(command, creationflags=flags, **options)
        try:
            access = _SET_QUOTA | _TERMINATE
            with closing(checked(kernel32.OpenProcess(access, False, process.pid))) as handle:
                checked(kernel32.AssignProcessToJobObject(self._handle, handle))
            psutil.Process(process.pid).resume()
        except BaseException:
            process.kill()
            raise
        return process

    def kill(self) -> None:
        """Wait until they are dead, since their files cannot be removed before."""
        handle, self._handle = self._handle, None
        if not handle:
            return
        deadline = time.monotonic() + _LONGEST_DYING
        with closing(handle):
            kernel32.TerminateJobObject(handle, 1)
            while _active_processes(handle) and time.monotonic() < deadline:
                time.sleep(0.002)


def _active_processes(job: int) -> int:
    counts = _Accounting()
    answer = ctypes.byref(counts), ctypes.sizeof(counts), None
    kernel32.QueryInformationJobObject(job, _ACCOUNTING, *answer)
    return int(counts.active)
