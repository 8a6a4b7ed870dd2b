"""Does for a run what an ordinary user's overlay refuses, and the real file system would allow.

This runs inside the view, so no path can lead to a real file.
"""

import contextlib
import errno
import os
import shutil
import stat

from .interception import Call
from .mounts import MountTable

ACTIONS = ("open", "rename")
_NOBODY = 65534  # as whom every owner appears that has no id here
_NO_REPLACE = 1


def _spare_name(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".moving-{os.urandom(8).hex()}")


def _adopt(path: str) -> None:
    """Replace a writable file with a copy of our own, if the kernel cannot copy it up.

    That is so when its owner or its group has no id here.
    """
    status = os.stat(path)
    has_our_ids = status.st_uid == os.geteuid() and status.st_gid == os.getegid()
    is_ours = has_our_ids and status.st_uid != _NOBODY
    if is_ours or not stat.S_ISREG(status.st_mode) or not os.access(path, os.W_OK):
        return
    try:
        os.chown(path, -1, -1)
    except OSError as error:
        if error.errno == errno.EOVERFLOW:
            copy = _spare_name(path)
            shutil.copy2(path, copy)
            os.chmod(copy, os.stat(copy).st_mode | stat.S_IRUSR | stat.S_IWUSR)
            os.rename(copy, path)


def _move_by_copying(source: str, target: str) -> None:
    copy = _spare_name(target)
    if os.path.islink(source) or not os.path.isdir(source):
        shutil.copy2(source, copy, follow_symlinks=False)
        os.rename(copy, target)
        os.unlink(source)
        return
    try:
        shutil.copytree(source, copy, symlinks=True)
        os.rename(copy, target)
    finally:
        shutil.rmtree(copy, ignore_errors=True)
    shutil.rmtree(source)


class Repairs:
    def __init__(self, real_mounts: MountTable) -> None:
        self._real_mounts = real_mounts

    def answer(self, call: Call) -> int | None:
        if not call.paths:
            return None
        if call.action == "rename":
            return self._rename(call.paths[0], call.paths[1], call.flags)
        with contextlib.suppress(OSError):  # the call itself will then say what is wrong
            _adopt(call.paths[0])
        return None

    def _rename(self, source: str, target: str, flags: int) -> int | None:
        """Rename on behalf of the run, by copying if need be. Answer as a `Supervisor` does.

        An overlay cannot rename a folder that was there before, and one real mount may be several
        overlays.
        """
        if self._real_mounts.holding(source) != self._real_mounts.holding(target):
            return None
        if flags and (flags != _NO_REPLACE or os.path.lexists(target)):
            return None
        for path in (source, target):
            # We have more rights here than the run, and must not lend them.
            if not os.access(os.path.dirname(path), os.W_OK):
                return None
        try:
            os.rename(source, target)
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.EOVERFLOW):
                raise
            _move_by_copying(source, target)
        return 0
