"""Measures, compares and copies folders."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Callable
from dataclasses import dataclass

from .paths import is_within, walk

State = tuple[int, int, int]  # mode, size and time of the last change


@dataclass(frozen=True)
class Limit:
    megabytes: int
    files: int

    def __str__(self) -> str:
        return f"{self.megabytes} MB or {self.files:,} files"

    def admits(self, folder: str) -> bool:
        """Tell whether a copy of the folder would be within the limit."""
        size = 0
        for number, entry in enumerate(walk([folder], is_copied), 1):
            with contextlib.suppress(OSError):
                size += entry.stat(follow_symlinks=False).st_size
            if number > self.files or size > self.megabytes << 20:
                return False
        return True


def is_copied(folder: str) -> bool:
    """Tell whether a copy of a tree includes this folder of it.

    A Python environment is large, and works only where it was made. The doctor's own folders hold
    the copies.
    """
    if os.path.basename(folder).startswith("interference-doctor-"):
        return False
    marks = ("pyvenv.cfg", "conda-meta")
    return not any(os.path.exists(os.path.join(folder, mark)) for mark in marks)


def state_of(path: str) -> State | None:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        return status.st_mode, status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)
    return None


def has_content(state: State) -> bool:
    """Tell whether the state is that of a regular file that is not empty."""
    mode, size, _ = state
    return stat.S_ISREG(mode) and size > 0


def snapshot(
    folder: str, enters: Callable[[str], bool] = is_copied, most: int | None = None
) -> dict[str, State]:
    """Return the state of everything beneath a folder, or of its `most` shallowest entries."""
    states = {}
    for entry in itertools.islice(walk([folder], enters), most):
        state = state_of(entry.path)
        if state:
            states[entry.path] = state
    return states


def written_between(before: dict[str, State], after: dict[str, State]) -> list[str]:
    """Return the files with content that are new or changed in the second snapshot."""
    changed = [path for path in after if after[path] != before.get(path)]
    return [path for path in changed if has_content(after[path])]


def _copy_link(link: str, twin: str, folder: str, copy: str) -> None:
    """Copy a link. One into the folder leads to the copy, and any other to the real thing."""
    target = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
    if is_within(target, folder):
        copied_target = os.path.join(copy, os.path.relpath(target, folder))
        target = os.path.relpath(copied_target, os.path.dirname(twin))
    os.symlink(target, twin)


def copy_tree(folder: str, copy: str) -> None:
    """Copy a folder with its modes and times.

    What is not to be copied, or cannot be, gets a link instead.
    """
    os.makedirs(copy)
    folders = [(folder, copy)]
    for entry in walk([folder], is_copied):
        twin = os.path.join(copy, os.path.relpath(entry.path, folder))
        with contextlib.suppress(FileNotFoundError):
            mode = entry.stat(follow_symlinks=False).st_mode
            if stat.S_ISLNK(mode):
                _copy_link(entry.path, twin, folder, copy)
            elif stat.S_ISDIR(mode) and is_copied(entry.path):
                os.mkdir(twin)
                folders.append((entry.path, twin))
            elif stat.S_ISREG(mode) and os.access(entry.path, os.R_OK):
                shutil.copy2(entry.path, twin)
            else:
                with contextlib.suppress(OSError):  # Windows lets few users make links
                    os.symlink(entry.path, twin)
    for real, twin in reversed(folders):
        shutil.copystat(real, twin)
