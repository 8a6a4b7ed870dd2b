"""Tells caches and temporary files from the user's own."""

import contextlib
import os
import re

from ...platforms.paths import is_within, lineage
from . import places

_CACHE_NAME = re.compile(
    r"__pycache__|\.cache|\.\w+_cache|Caches|\.nv|\.triton|\.numba|torchinductor_.*"
)
_KEPT_BY_TOOLS = re.compile(
    r"pytest-of-.*|ray|ompi\..*|hsperfdata_.*|__KMP_REGISTERED_LIB_.*|.*\.lock"
)
_BYTECODE_OR_CORE_DUMP = re.compile(r".+\.py[co]|core|core(\..+)?\.\d+|.+\.core")
_NOT_FILES = ("/dev", "/proc", "/sys")


def is_cache(path: str) -> bool:
    """Tell whether the path lies in a cache.

    A project may itself lie in one, so for its files the folders above it do not count.
    """
    working = os.getcwd()
    known_caches = (places.cache_folder(), "/var/cache")
    for folder in lineage(path):
        if is_within(working, folder) and is_within(path, working):
            continue
        if folder in known_caches or _CACHE_NAME.fullmatch(os.path.basename(folder)):
            return True
    return False


def is_device(path: str) -> bool:
    if is_within(path, "/dev/shm"):
        return False
    return any(is_within(path, folder) for folder in _NOT_FILES)


def is_our_output(path: str) -> bool:
    """Tell whether the doctor's stdout or stderr goes to this file."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return any(os.path.samestat(status, os.fstat(number)) for number in (1, 2))
    return False


def is_result(path: str, doctors_folders: list[str]) -> bool:
    """Tell whether a file that a run wrote is part of its work, and no by-product."""
    if _BYTECODE_OR_CORE_DUMP.fullmatch(os.path.basename(path)):
        return False
    if is_cache(path) or is_device(path) or is_our_output(path):
        return False
    working = os.getcwd()
    if not is_within(path, working):
        return not TemporaryFiles(doctors_folders).is_temporary(path)
    # The working folder may lie in a temporary one, so only those beneath it count.
    for folder in [*places.temporary_folders(), *doctors_folders]:
        if is_within(path, folder) and not is_within(working, folder):
            return False
    return True


class TemporaryFiles:
    """The temporary files of one run.

    What lay in a temporary folder before the run is the user's, like any other file.
    """

    def __init__(self, doctors_folders: list[str]) -> None:
        self._folders = places.temporary_folders()
        self._doctors_folders = doctors_folders
        self._made: dict[str, None] = {}  # in order

    def claim(self, path: str) -> bool:
        """Tell whether the run may write there, and remember what it is about to make."""
        if not self.is_temporary(path):
            return False
        if not os.path.lexists(path):
            self._made[path] = None
        return True

    def is_temporary(self, path: str) -> bool:
        if any(is_within(path, folder) for folder in self._doctors_folders):
            return True
        for outer in lineage(path):
            if outer in self._made:
                return True
            if os.path.dirname(outer) not in self._folders:
                continue
            if not os.path.lexists(outer):
                return True
            is_kept_by_tool = _KEPT_BY_TOOLS.fullmatch(os.path.basename(outer))
            if is_kept_by_tool and not is_within(os.getcwd(), outer):
                return True
        return False

    def remove(self) -> None:
        """Remove what the run made, so that the next starts as it did.

        A folder that others have filled stays.
        """
        for path in reversed(self._made):
            with contextlib.suppress(OSError):
                if os.path.isdir(path) and not os.path.islink(path):
                    os.rmdir(path)
                else:
                    os.unlink(path)
