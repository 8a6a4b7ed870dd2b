"""Learns exit codes from handles. Windows keeps a process's code for as long as one is open."""

import ctypes
from collections.abc import Collection
from ctypes import wintypes

from ..interface import ExitMonitor
from .api import QUERY_PROCESS, SYNCHRONIZE, kernel32

_SIGNALLED = 0


class HandleMonitor(ExitMonitor):
    """The code of a process that came and went between two looks stays unknown."""

    def __init__(self) -> None:
        super().__init__()
        self._handles: dict[int, int] = {}

    def look(self, pids: Collection[int]) -> None:
        for pid in set(pids) - self.codes.keys() - self._handles.keys():
            if handle := kernel32.OpenProcess(QUERY_PROCESS | SYNCHRONIZE, False, pid):
                self._handles[pid] = handle
            else:
                super().look([pid])
        for pid, handle in self._handles.items():
            if pid not in self.codes and kernel32.WaitForSingleObject(handle, 0) == _SIGNALLED:
                code = wintypes.DWORD()
                kernel32.GetExitCodeProcess(handle, ctypes.byref(code))
                self.codes[pid] = code.value

    def close(self) -> None:
        """Until now, no other process could be given the id of one that has ended."""
        while self._handles:
            kernel32.CloseHandle(self._handles.popitem()[1])
