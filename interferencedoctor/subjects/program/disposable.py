"""Tells caches and temporary files from the user's own."""

import contextlib
import os
import re

from ...platforms.linux.files.paths import is_within, lineage
from . import places

_CACHE_NAME = re.compile(
    r"__pycache__|\.cache|\.\w+_cache|Caches|\.nv|\.triton|\.numba|torchinductor_.*"
)
_KEPT_BY_TOOLS = re.compile(
    r"pytest-of-.*|ray|ompi\..*|hsperfdata_.*|__KMP_REGISTERED_LIB_.*|.*\.lock"
)
_NOT_FILES = ("/dev", "/proc", "/sys")


def is_cache(path: str) -> bool:
    """A project may itself lie in a cache, so the folders above the working folder do not count."""
    working = os.getcwd()
    for folder in lineage(path):
        is_named_so = _CACHE_NAME.fullmatch(os.path.basename(folder)) or folder in (
            places.cache_folder(),
            "/var/cache",
        )
        if is_named_so and not (is_within(working, folder) and is_within(path, working)):
            return True
    return False


def is_device(path: str) -> bool:
    return any(is_within(path, folder) for folder in _NOT_FILES) and not is_within(path, "/dev/shm")


class TemporaryFiles:
    """The temporary files of one run. What lay in a temporary folder before it is the user's, like any other file."""

    def __init__(self, doctors_folders: list[str]) -> None:
        self._folders, self._doctors = places.temporary_folders(), doctors_folders
        self._made: dict[str, None] = {}  # in order

    def claim(self, path: str) -> bool:
        """Tell whether the run may write there, and remember what it is about to make."""
        if not self._is_temporary(path):
            return False
        if not os.path.lexists(path):
            self._made[path] = None
        return True

    def _is_temporary(self, path: str) -> bool:
        if any(is_within(path, folder) for folder in self._doctors):
            return True
        for outer in lineage(path):
            if outer in self._made:
                return True
            is_at_top = os.path.dirname(outer) in self._folders
            if is_at_top and not os.path.lexists(outer):
                return True
            if (
                is_at_top
                and _KEPT_BY_TOOLS.fullmatch(os.path.basename(outer))
                and not is_within(os.getcwd(), outer)
            ):
                return True
        return False

    def remove(self) -> None:
        """Remove what the run made, so that the next starts as it did. A folder that others have filled stays."""
        for path in reversed(self._made):
            with contextlib.suppress(OSError):
                if os.path.isdir(path) and not os.path.islink(path):
                    os.rmdir(path)
                else:
                    os.unlink(path)
