"""Finds what a run wrote by comparing the likely places before and after it.

This is for systems that cannot hold a write back.
"""

import itertools
import os
import stat

from ...platforms.paths import walk
from ...platforms.trees import State, is_copied, state_of
from . import places
from .disposable import is_cache, is_device, is_our_output
from .options import RunOptions

_MOST_ENTRIES = 50_000  # under each place
_OF_OTHER_PROGRAMS = ("Library", "AppData")


def _is_searched(folder: str) -> bool:
    name = os.path.basename(folder)
    if name.startswith(".") or name in _OF_OTHER_PROGRAMS or folder in places.temporary_folders():
        return False
    return is_copied(folder) and not is_cache(folder) and not is_device(folder)


class WriteSearch:
    def __init__(self, options: RunOptions) -> None:
        self._named = places.named_by_command(options)
        others = [os.path.dirname(os.getcwd()), places.home(), *self._named]
        self._folders = [os.getcwd(), *filter(_is_searched, dict.fromkeys(others))]
        self._before = self._files()

    def _files(self) -> dict[str, State]:
        paths = set(self._named)
        for folder in self._folders:
            for entry in itertools.islice(walk([folder], _is_searched), _MOST_ENTRIES):
                paths.add(entry.path)
        files = {}
        for path in paths:
            state = state_of(path)
            if state and stat.S_ISREG(state[0]):
                files[path] = state
        return files

    def written(self) -> list[str]:
        """Return the files that have been made, changed or removed, but for caches."""
        newest = max((state[2] for state in self._before.values()), default=0)
        changed = [path for path, state in self._before.items() if state_of(path) != state]
        for path, state in self._files().items():
            # An older file is not new: it was only beyond the first search.
            if path not in self._before and state[2] >= newest:
                changed.append(path)
        return sorted(path for path in changed if not is_cache(path) and not is_our_output(path))
