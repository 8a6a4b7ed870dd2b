"""The import hook. It tells when an import starts and ends, and leaves no frame on the stack.

A finder on `sys.meta_path` is not told of the end. A loader of ours would show in tracebacks, and
take the place of the importer in a module's warnings. So the hook is a subclass of the lock that
importlib holds during an import.
"""

from __future__ import annotations

import importlib._bootstrap
import sys
from types import FrameType
from typing import Any, Callable

from .unseen import as_import_system, unseen

_BOOTSTRAP: Any = importlib._bootstrap
_LOCK = _BOOTSTRAP._ModuleLockManager


def watch_imports(
    starts: Callable[[str, FrameType], Any], ends: Callable[[str, Any, FrameType], None]
) -> None:
    """Call `starts` and `ends` around each new import. `ends` gets what `starts` returned."""

    @unseen
    def start(lock: Any, frame: FrameType) -> None:
        lock.followed = starts(lock._name, frame)

    end = unseen(ends)

    class WatchedLock(_LOCK):  # type: ignore[misc, valid-type]
        followed = None

        @as_import_system
        def __enter__(self) -> None:
            self._is_new = self._name not in sys.modules
            if self._is_new:
                start(self, sys._getframe(1))
            _LOCK.__enter__(self)

        @as_import_system
        def __exit__(self, *exception: object) -> None:
            _LOCK.__exit__(self, *exception)
            if self._is_new:
                end(self._name, self.followed, sys._getframe(1))

    _BOOTSTRAP._ModuleLockManager = WatchedLock


def stop_watching_imports() -> None:
    _BOOTSTRAP._ModuleLockManager = _LOCK
