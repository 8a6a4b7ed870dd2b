"""Asks a filter before a process changes a file, and skips the call if the filter says no."""

import contextlib
import os
import socket
import stat
import subprocess
from collections.abc import Callable, Iterator

from ...background import Background
from ...interface import WriteFilter
from . import interception
from .interception import Call

_PRETEND_SUCCESS = 0


def _changed_by(call: Call) -> list[str]:
    """Return the paths that the call would change. It changes none if it is bound to fail."""
    if call.action in ("rename", "link"):  # a file can be written through its new link
        return call.paths if os.path.lexists(call.paths[0]) else []
    return call.paths[:1] if _would_change(call, call.paths[0]) else []


def _would_change(call: Call, path: str) -> bool:
    exists = os.path.lexists(path)
    if call.action == "change":
        return exists
    if call.action == "open" and exists:
        is_exclusive = call.flags & os.O_CREAT and call.flags & os.O_EXCL
        is_file = stat.S_ISREG(os.lstat(path).st_mode)
        return is_file and not is_exclusive and os.access(path, os.W_OK)
    if call.action == "open" and call.flags and not call.flags & os.O_CREAT:
        return False
    is_folder_writable = os.access(os.path.dirname(path), os.W_OK)
    if call.action == "remove":
        return exists and is_folder_writable
    return not exists and is_folder_writable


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

    def answer(call: Call) -> int | None:
        return _PRETEND_SUCCESS if call.paths == ["/dev/null/skipped"] else None

    command = ["/bin/sh", "-c", "echo > /dev/null/skipped && echo > /dev/null"]
    with contextlib.suppress(OSError, subprocess.SubprocessError), _supervised(answer) as install:
        done = subprocess.run(command, preexec_fn=install, stderr=subprocess.DEVNULL, timeout=10)
        return done.returncode == 0
    return False


def filtering(allows: WriteFilter) -> contextlib.AbstractContextManager[Callable[[], None]]:
    def answer(call: Call) -> int | None:
        paths = _changed_by(call) if call.paths else None
        return None if allows(call.pid, paths) else _PRETEND_SUCCESS

    return _supervised(answer)
