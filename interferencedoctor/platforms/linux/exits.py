"""Learns from outside how processes end, though only their parents may wait for them.

Each connects to a socket as it starts, which gives us a pidfd. From Linux 6.15 that keeps the exit
status. Before, the status is known only if the process is seen as a zombie.
"""

import contextlib
import fcntl
import os
import socket
import struct
from collections.abc import Collection, Iterator

from ..interface import ExitMonitor
from ..os_errors import tolerated
from . import procfs

_SO_PEERPIDFD = 77
_PIDFD_GET_INFO = 0xC040FF0B
_WANTS_EXIT = 8
_INFO = struct.Struct("Q52xi")  # what is asked for or given, and the wait status
_CREDENTIALS = struct.Struct("3i")  # the process, its user and its group
_MOST_OPEN = 512


def peer_pid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid: int = _CREDENTIALS.unpack(credentials)[0]
    return pid


def _status_in_pidfd(pidfd: int) -> int | None:
    with contextlib.suppress(OSError):  # an older kernel
        answer = fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _INFO.pack(_WANTS_EXIT, 0))
        given, status = _INFO.unpack(answer)
        if given & _WANTS_EXIT:
            return int(status)
    return None


def _is_alive(fields: list[str]) -> bool:
    """Tell whether a process lives. It shows as a zombie if only its main thread has ended."""
    if not fields:
        return False
    return fields[procfs.STATE] != "Z" or int(fields[procfs.THREAD_COUNT]) > 1


class PidfdMonitor(ExitMonitor):
    def __init__(self, address: str) -> None:
        super().__init__()
        self._server: socket.socket | None = None
        self._pidfds: dict[int, int | None] = {}  # of the processes that have not ended
        with tolerated("observer"):
            self._server = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            self._server.bind(address)
            self._server.listen(socket.SOMAXCONN)

    def look(self, pids: Collection[int]) -> None:
        for connection in self._new_connections():
            with connection:
                pid = self._register(connection)
                self._look_at(pid)
        for pid in list(self._pidfds):
            self._look_at(pid)

    def close(self) -> None:
        for pid in list(self._pidfds):
            self._forget(pid)
        if self._server:
            self._server.close()

    def _new_connections(self) -> Iterator[socket.socket]:
        with contextlib.suppress(BlockingIOError):
            while self._server:
                connection, _ = self._server.accept()
                yield connection

    def _register(self, connection: socket.socket) -> int:
        """Begin to monitor the process that has connected, and return its id."""
        pid = peer_pid(connection)
        self._forget(pid)
        self._pidfds[pid] = None
        with contextlib.suppress(OSError):  # an older kernel
            if len(self._pidfds) < _MOST_OPEN:
                self._pidfds[pid] = connection.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD)
        return pid

    def _forget(self, pid: int) -> None:
        pidfd = self._pidfds.pop(pid, None)
        if pidfd:
            os.close(pidfd)

    def _look_at(self, pid: int) -> None:
        fields = procfs.stat_fields(pid, "other processes")
        if _is_alive(fields):
            return
        pidfd = self._pidfds[pid]
        status = _status_in_pidfd(pidfd) if pidfd else None
        if status is None and len(fields) > procfs.WAIT_STATUS:
            status = int(fields[procfs.WAIT_STATUS])
        self.codes[pid] = None if status is None else os.waitstatus_to_exitcode(status)
        self._forget(pid)
