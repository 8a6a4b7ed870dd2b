"""The `System` of macOS."""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path

from ..posix import Posix
from ..readings import Frame
from . import samples

_LONGEST_PATH = 1024
_WAITS = ("__psynch_", "__ulock_wait", "semaphore_wait_trap")  # how system calls for that begin


class MacOS(Posix):
    def native_stack(self, pid: int) -> list[Frame]:
        return samples.main_stack(pid)

    def is_wait_for_thread(self, frames: Sequence[Frame]) -> bool:
        return bool(frames) and frames[0].name.startswith(_WAITS)

    def library_folders(self) -> list[str]:
        """Those of Homebrew, which links libomp into no common folder, and of MacPorts."""
        return ["/opt/homebrew/opt/*/lib", "/usr/local/opt/*/lib", "/opt/local/lib/libomp"]

    def default_cache_folder(self) -> str:
        return os.path.expanduser("~/Library/Caches")

    def pip_files(self, prefix: str) -> list[Path]:
        *others, environments = super().pip_files(prefix)
        file = "Library/Application Support/pip/pip.conf"
        return [Path("/", file), *others, Path.home() / file, environments]

    def path_of_descriptor(self, number: int) -> str:
        request: int = fcntl.F_GETPATH  # type: ignore[attr-defined, unused-ignore]
        path = fcntl.fcntl(number, request, bytes(_LONGEST_PATH))
        return os.fsdecode(path.rstrip(b"\0"))
