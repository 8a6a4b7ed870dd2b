"""Keeps a run without a private view from changing the user's files, and names those it tried."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from ...platforms.current import system
from ...platforms.paths import is_within
from .disposable import TemporaryFiles, is_cache, is_device

_GRACE = 2.0  # seconds that a run goes on after a write was held back, to show what else it writes


class WriteGuard:
    def __init__(
        self, free_folders: list[str], temporary: TemporaryFiles, end_run: Callable[[], None]
    ) -> None:
        self.held_back: list[str] = []
        self._free_folders = free_folders
        self._temporary = temporary
        self._timer = threading.Timer(_GRACE, end_run)

    def _may_write(self, path: str) -> bool:
        if any(is_within(path, folder) for folder in self._free_folders):
            return True
        return is_device(path) or is_cache(path) or self._temporary.claim(path)

    def _allows(self, pid: int, paths: list[str] | None) -> bool:
        """Tell whether a process may change these paths, and note those that it may not.

        A write that is held back seems to succeed, so the program takes no branch that it never
        takes alone.
        """
        if paths is None:
            refused = [f"files that process {pid} does not let us see"]
        else:
            refused = [path for path in paths if not self._may_write(path)]
        if not refused:
            return True
        if not self.held_back:
            self._timer.start()
        self.held_back += refused
        return False

    @contextlib.contextmanager
    def watching(self) -> Iterator[Callable[[], None]]:
        """Yield the function that puts a new process under the guard."""
        try:
            with system.filtering_writes(self._allows) as install:
                yield install
        finally:
            self._timer.cancel()
            self._temporary.remove()
