"""Small operations on paths, and the walk through a tree."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator


def is_within(path: str, folder: str) -> bool:
    """Tell whether the path is that folder or lies beneath it. Both are absolute."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def lineage(path: str) -> list[str]:
    """Return the path and the folders above it, from the root down."""
    parent = os.path.dirname(path)
    if parent == path:
        return [path]
    return [*lineage(parent), path]


def entries(folder: str) -> list[os.DirEntry[str]]:
    """Return what a folder holds, or nothing if it cannot be read."""
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        return list(listing)
    return []


def walk(folders: Iterable[str], enters: Callable[[str], bool]) -> Iterator[os.DirEntry[str]]:
    """Yield everything beneath the folders, the shallowest first. No symbolic link is followed."""
    waiting = deque(folders)
    while waiting:
        for entry in entries(waiting.popleft()):
            yield entry
            if entry.is_dir(follow_symlinks=False) and enters(entry.path):
                waiting.append(entry.path)
