"""The `System` of macOS."""

import fcntl
import os

from ..posix import Posix

_LONGEST_PATH = 1024


class MacOS(Posix):
    def default_cache_folder(self) -> str:
        return os.path.expanduser("~/Library/Caches")

    def path_of_descriptor(self, number: int) -> str:
        request: int = fcntl.F_GETPATH  # type: ignore[attr-defined, unused-ignore]
        path = fcntl.fcntl(number, request, bytes(_LONGEST_PATH))
        return os.fsdecode(path.rstrip(b"\0"))
