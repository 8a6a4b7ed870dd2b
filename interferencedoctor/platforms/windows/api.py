"""The functions of kernel32 that the doctor calls, with their types."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import wintypes
from typing import Any

_ctypes: Any = ctypes  # its names for Windows are not there for a type checker on Linux
kernel32 = _ctypes.WinDLL("kernel32", use_last_error=True)

QUERY_PROCESS, QUERY_THREAD, SYNCHRONIZE = 0x1000, 0x0800, 0x100000
_OUT = ctypes.c_void_p
_SIGNATURES: dict[str, list[Any]] = {  # the result, and then the arguments
    "AssignProcessToJobObject": [wintypes.BOOL, wintypes.HANDLE, wintypes.HANDLE],
    "CloseHandle": [wintypes.BOOL, wintypes.HANDLE],
    "CreateJobObjectW": [wintypes.HANDLE, _OUT, wintypes.LPCWSTR],
    "GetExitCodeProcess": [wintypes.BOOL, wintypes.HANDLE, _OUT],
    "GetThreadDescription": [wintypes.LONG, wintypes.HANDLE, _OUT],
    "LocalFree": [_OUT, _OUT],
    "OpenProcess": [wintypes.HANDLE, wintypes.DWORD, wintypes.BOOL, wintypes.DWORD],
    "OpenThread": [wintypes.HANDLE, wintypes.DWORD, wintypes.BOOL, wintypes.DWORD],
    "QueryFullProcessImageNameW": [wintypes.BOOL, wintypes.HANDLE, wintypes.DWORD, _OUT, _OUT],
    "QueryInformationJobObject": [wintypes.BOOL, wintypes.HANDLE, wintypes.INT, _OUT]
    + [wintypes.DWORD, _OUT],
    "SetInformationJobObject": [wintypes.BOOL, wintypes.HANDLE, wintypes.INT, _OUT, wintypes.DWORD],
    "TerminateJobObject": [wintypes.BOOL, wintypes.HANDLE, wintypes.UINT],
    "WaitForSingleObject": [wintypes.DWORD, wintypes.HANDLE, wintypes.DWORD],
}
for _name, (_result, *_arguments) in _SIGNATURES.items():
    getattr(kernel32, _name).restype = _result
    getattr(kernel32, _name).argtypes = _arguments


def checked(result: int | None) -> int:
    """Return a call's result, or raise OSError if that says that the call failed."""
    if not result:
        raise _ctypes.WinError(_ctypes.get_last_error())
    return result


@contextlib.contextmanager
def closing(handle: int | None) -> Iterator[int | None]:
    try:
        yield handle
    finally:
        if handle:
            kernel32.CloseHandle(handle)


def image_of(pid: int) -> str:
    """Return the file that a process runs, or nothing if it is gone or not ours to ask."""
    name, size = ctypes.create_unicode_buffer(32768), wintypes.DWORD(32768)
    with closing(kernel32.OpenProcess(QUERY_PROCESS, False, pid)) as process:
        if process:
            kernel32.QueryFullProcessImageNameW(process, 0, name, ctypes.byref(size))
    return name.value


def thread_name(tid: int) -> str:
    text = ctypes.c_wchar_p()
    with closing(kernel32.OpenThread(QUERY_THREAD, False, tid)) as thread:
        if not thread or kernel32.GetThreadDescription(thread, ctypes.byref(text)) < 0:
            return ""
    name = text.value or ""
    kernel32.LocalFree(text)
    return name
