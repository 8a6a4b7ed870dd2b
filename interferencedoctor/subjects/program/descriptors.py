"""The open files that a run inherits. Through one of them it could change a real file, whatever it sees by name."""

import contextlib
import os
import stat
import sys
from dataclasses import dataclass

if sys.platform != "win32":
    import fcntl


@dataclass(frozen=True)
class OpenFile:
    number: int
    path: str
    flags: int
    offset: int

    def reopen(self, path: str) -> None:
        """Put another file under this number, in the calling process."""
        descriptor = os.open(path, self.flags)
        os.lseek(descriptor, self.offset, os.SEEK_SET)
        os.dup2(descriptor, self.number)
        os.close(descriptor)


def _path_of(number: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(number, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{number}")


def inherited_files() -> list[OpenFile]:
    """Return the folders, and the files that are open for writing. The standard streams stay as they are."""
    found: list[OpenFile] = []
    if sys.platform == "win32" or not os.path.isdir("/dev/fd"):
        return found
    for number in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            status, flags = os.fstat(number), fcntl.fcntl(number, fcntl.F_GETFL)
            is_written = stat.S_ISREG(status.st_mode) and flags & (os.O_WRONLY | os.O_RDWR)
            if (
                number > 2
                and os.get_inheritable(number)
                and (is_written or stat.S_ISDIR(status.st_mode))
            ):
                path = _path_of(number)
                if os.path.exists(path):
                    found.append(OpenFile(number, path, flags, os.lseek(number, 0, os.SEEK_CUR)))
    return found
