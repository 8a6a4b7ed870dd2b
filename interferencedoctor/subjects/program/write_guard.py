"""Keeps a run that has no private view from changing the user's files, and names those that it tried to change."""

import contextlib
import os
import socket
import stat
import subprocess
import threading
from collections.abc import Callable, Iterator

import psutil

from ...platforms.background import Background
from ...platforms.linux.files import interception
from ...platforms.linux.files.interception import Call
from ...platforms.paths import is_within
from .disposable import TemporaryFiles, is_cache, is_device

_GRACE = 2.0  # seconds that a run goes on after a write was held back, to show what else it writes


def _changed_by(call: Call) -> list[str]:
    """Return the paths that the call would change. It changes none if it is bound to fail."""
    path = call.paths[0]
    exists = os.path.lexists(path)
    if call.action in ("rename", "link"):  # a file can be written through its new link
        return call.paths if exists else []
    if call.action == "open" and exists:
        is_exclusive = call.flags & os.O_CREAT and call.flags & os.O_EXCL
        is_file = stat.S_ISREG(os.lstat(path).st_mode)
        return [path] if is_file and not is_exclusive and os.access(path, os.W_OK) else []
    if call.action == "change":
        return [path] if exists else []
    if call.action == "open" and call.flags and not call.flags & os.O_CREAT:
        return []
    if exists == (call.action == "remove") and os.access(os.path.dirname(path), os.W_OK):
        return [path]
    return []


@contextlib.contextmanager
def _supervised(supervisor: interception.Supervisor) -> Iterator[Callable[[], None]]:
    """Yield the function that puts a new process under the supervisor."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        server = Background(lambda: interception.serve(ours, supervisor))
        try:
            yield lambda: interception.install(interception.ACTIONS, theirs)
        finally:
            theirs.shutdown(socket.SHUT_WR)
            server.check(wait=10)


def is_possible() -> bool:
    """Tell whether calls can be held, read, skipped and let through here, by trying all of that."""
    if not psutil.LINUX:
        return False

    def answer(call: Call) -> int | None:
        return 0 if call.paths == ["/dev/null/skipped"] else None

    with contextlib.suppress(OSError, subprocess.SubprocessError), _supervised(answer) as install:
        command = ["/bin/sh", "-c", "echo > /dev/null/skipped && echo > /dev/null"]
        return (
            subprocess.run(
                command, preexec_fn=install, stderr=subprocess.DEVNULL, timeout=10
            ).returncode
            == 0
        )
    return False


class WriteGuard:
    def __init__(
        self, free_folders: list[str], temporary: TemporaryFiles, end_run: Callable[[], None]
    ) -> None:
        self.held_back: list[str] = []
        self._free_folders, self._temporary = free_folders, temporary
        self._timer = threading.Timer(_GRACE, end_run)

    def _may_write(self, path: str) -> bool:
        if any(is_within(path, folder) for folder in self._free_folders):
            return True
        return is_device(path) or is_cache(path) or self._temporary.claim(path)

    def _answer(self, call: Call) -> int | None:
        """A call that is held back seems to succeed, so the program does not take a path that it never takes alone."""
        refused = [f"files that process {call.pid} does not let us see"]
        if call.paths:
            refused = [path for path in _changed_by(call) if not self._may_write(path)]
        if not refused:
            return None
        if not self.held_back:
            self._timer.start()
        self.held_back += refused
        return 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[Callable[[], None]]:
        """Yield the function that puts a new process under the guard."""
        try:
            with _supervised(self._answer) as install:
                yield install
        finally:
            self._timer.cancel()
            self._temporary.remove()
