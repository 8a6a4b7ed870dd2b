"""A private copy-on-write view of all the files, which processes enter before they start."""

import contextlib
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import trees
from . import interception, keeper, namespaces, repairs
from .overlays import Layout, has_all_ids

_PATIENCE = 60  # seconds; a dead network mount can hold the keeper for ever
_MOST_ENTRIES = 50_000  # looked at in each layer
_START_KEEPER = (
    f"import sys; sys.path.append(sys.argv[1]); import {keeper.__name__} as keeper; keeper.main()"
)
_PACKAGE_PARENT = Path(__file__).parents[4]


def _map_ids(pid: int) -> None:
    """Let every id mean itself in the keeper's user namespace.

    An ordinary user may map only their own.
    """
    for name, own in [("uid_map", os.geteuid()), ("gid_map", os.getegid())]:
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        everyone = "".join(f"{first} {first} {size}\n" for first, _, size in ranges)
        try:
            Path(f"/proc/{pid}/{name}").write_text(everyone)
        except PermissionError:
            Path(f"/proc/{pid}/setgroups").write_text("deny")
            Path(f"/proc/{pid}/{name}").write_text(f"{own} {own} 1")


class View:
    def __init__(self, pid: int, channel: socket.socket, layout: Layout) -> None:
        self._pid = pid
        self._channel = channel
        self._namespaces = ["mnt"]
        is_privileged, read_only, layers, storage_descriptor = self._build(layout)
        self.has_all_ids = has_all_ids(pid)
        self.read_only: list[str] = read_only  # writable in reality, but could not be covered
        self._is_privileged: bool = is_privileged
        self._layers: dict[str, str] = layers
        self._storage = f"/proc/{pid}/fd/{storage_descriptor}"
        self._at_start = self._stored()

    def _build(self, layout: Layout) -> Any:
        """Have the keeper build the view, and return what it says of it."""
        keeper.send(self._channel, tuple(layout))
        word, details = keeper.receive(self._channel)
        if word == "map":
            _map_ids(self._pid)
            self._namespaces.insert(0, "user")
            keeper.send(self._channel, "mapped")
            word, details = keeper.receive(self._channel)
        if word == "refused":
            raise OSError(details)
        return details

    def _stored(self) -> dict[str, trees.State]:
        """Return the state of what the layers hold, by the paths that it has in the view."""
        states = {}
        for real, name in self._layers.items():
            layer = os.path.join(self._storage, name)
            own_state = trees.state_of(layer)
            if own_state:
                states[real] = own_state
            for path, state in trees.snapshot(layer, most=_MOST_ENTRIES).items():
                states[real.rstrip("/") + path.removeprefix(layer)] = state
        return states

    def written(self) -> list[str]:
        """Return the files with content that were made or changed in the view."""
        paths = trees.written_between(self._at_start, self._stored())
        return [path for path in paths if not self._is_as_real(path)]

    def _is_as_real(self, path: str) -> bool:
        """Tell whether a file is unchanged. An overlay copies all that is opened for writing."""
        with contextlib.suppress(OSError):
            real = os.lstat(path)
            private = os.lstat(f"/proc/{self._pid}/root{path}")
            return (real.st_size, real.st_mtime_ns) == (private.st_size, private.st_mtime_ns)
        return False

    def enter(self, folder: str) -> None:
        """Move the calling process, which must have a single thread, to a folder in the view."""
        namespaces.join(self._pid, self._namespaces)
        os.chdir(folder)
        if not self._is_privileged:
            with contextlib.suppress(OSError):  # the view is as safe without its repairs
                interception.install(repairs.ACTIONS, self._channel)


@contextlib.contextmanager
def opened(layout: Layout) -> Iterator[View]:
    """Build a view, or raise OSError.

    It is gone once the block has ended, and every process in it.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            command = [sys.executable, "-I", "-S", "-c", _START_KEEPER, str(_PACKAGE_PARENT)]
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", _PATIENCE, 0))
            yield View(process.pid, ours, layout)
        finally:
            process.kill()
            process.wait()
