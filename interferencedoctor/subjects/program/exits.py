"""Learns from outside how each observed Python process ended, though only its parent may wait for it.

Each one connects to a socket as it starts, which gives the doctor a pidfd. From Linux 6.15 that keeps the exit status.
Before, the status is known only if the process is seen as a zombie.
"""

import contextlib
import os
import signal
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from ...platforms.os_errors import read_text, tolerated
from ...platforms.threads import LINUX
from ...watch.hangs import Halt
from ...words import signal_name
from .journal import Journal

_SO_PEERPIDFD = 77
_PIDFD_GET_INFO, _WANTS_EXIT = 0xC040FF0B, 8
_INFO = struct.Struct("Q52xi")  # what is asked for or given, and the wait status
_CREDENTIALS = struct.Struct("3i")  # the process, its user and its group
_MOST_OPEN = 512
_FAULTS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")


def address(folder: Path) -> str:
    """A name and no file, since a socket's path must be short."""
    return f"\0interference-doctor-exits-{folder.name}"


def _status_in_pidfd(pidfd: int) -> int | None:
    import fcntl

    with contextlib.suppress(OSError):  # an older kernel
        given, status = _INFO.unpack(
            fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _INFO.pack(_WANTS_EXIT, 0))
        )
        return int(status) if given & _WANTS_EXIT else None
    return None


class Exits:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._server: socket.socket | None = None
        self._pidfds: dict[int, int | None] = {}  # of those that have not ended
        self.codes: dict[
            int, int | None
        ] = {}  # of those that have: as Popen gives them, or None if not known
        with tolerated("observer"):
            if LINUX:
                self._server = socket.socket(
                    socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK
                )
                self._server.bind(address(folder))
                self._server.listen(socket.SOMAXCONN)

    def close(self) -> None:
        for pid in list(self._pidfds):
            self._forget(pid)
        if self._server:
            self._server.close()

    def _forget(self, pid: int) -> None:
        if pidfd := self._pidfds.pop(pid, None):
            os.close(pidfd)

    def _callers(self) -> Iterator[socket.socket]:
        with contextlib.suppress(BlockingIOError):
            while self._server:
                yield self._server.accept()[0]

    def _take_call(self, connection: socket.socket) -> int:
        pid: int = _CREDENTIALS.unpack(
            connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )[0]
        self._forget(pid)
        self._pidfds[pid] = None
        with contextlib.suppress(OSError):  # an older kernel
            if len(self._pidfds) < _MOST_OPEN:
                self._pidfds[pid] = connection.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD)
        return pid

    def _look_at(self, pid: int) -> None:
        fields = read_text(f"/proc/{pid}/stat", "other processes").rpartition(")")[2].split()
        if fields and (fields[0] != "Z" or int(fields[17]) > 1):
            return
        pidfd = self._pidfds[pid]
        status = _status_in_pidfd(pidfd) if pidfd else None
        if status is None and len(fields) > 49:
            status = int(fields[49])
        self.codes[pid] = None if status is None else os.waitstatus_to_exitcode(status)
        self._forget(pid)

    def look(self) -> None:
        for connection in self._callers():
            with connection:
                self._look_at(self._take_call(connection))
        for pid in list(self._pidfds):
            self._look_at(pid)

    def _was_signalled_by_program(self, pid: int) -> bool:
        """probes/observer/audit.py leaves the marks."""
        return (self._folder / f"{pid}.signalled").exists() or (
            self._folder / "group.signalled"
        ).exists()

    def deaths(self, journals: list[Journal]) -> Iterator[Halt]:
        """The processes that crashed, and the children of a Python that died of a signal which it did not send."""
        latest = {journal.pid: journal for journal in journals}
        for pid in self.codes.keys() & latest.keys():
            code, start = self.codes[pid], latest[pid].start
            is_unasked = start.parent in latest and not self._was_signalled_by_program(pid)
            name = signal_name(-code) if code and code < 0 else ""
            if name in _FAULTS or (
                name and is_unasked and name != signal.SIGINT.name
            ):  # a terminal sends that to all
                yield Halt(pid, "crash", [], start.forked, signal=name)
            elif code is None and is_unasked and latest[pid].lacks_its_end:
                yield Halt(pid, "crash", [], start.forked)
