"""Finds out what a view must provide for on this machine."""

import contextlib
import errno
import glob
import itertools
import os
import socket
import stat
from collections.abc import Callable, Iterable

from ...paths import is_within, lineage, walk
from .mounts import MountTable

_MOST_ENTRIES = 30_000  # looked at under each kind of place
_MOST_FOREIGN = 3000
_NOT_FOR_DATA = {"/proc", "/sys", "/dev", "/usr", "/etc", "/boot", "/nix", "/snap"}
_UPPER_LAYER_KINDS = {"ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "ext3"}
_LEAST_FREE = 256 << 20  # bytes


def _is_kind(path: str, test: Callable[[int], bool]) -> bool:
    with contextlib.suppress(OSError):
        return test(os.stat(path).st_mode)
    return False


def _real_paths(paths: Iterable[str], test: Callable[[int], bool]) -> list[str]:
    found = {os.path.realpath(path) for path in set(paths) if _is_kind(path, test)}
    return sorted(path for path in found if not is_within(path, "/proc"))


def _is_stale(path: str) -> bool:
    """Tell whether a socket's file was left behind, so that a server may want to replace it.

    To aim a datagram socket at it sends nothing, and no server hears of that.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
        return probe.connect_ex(path) == errno.ECONNREFUSED
    return False


def live_sockets(named: list[str]) -> list[str]:
    """Return the sockets that are in use or named. Through an overlay, nobody would answer."""
    paths = [*named, *glob.glob("/tmp/.X11-unix/*")]
    with contextlib.suppress(OSError), open("/proc/net/unix", "rb") as table:
        for line in table:
            paths += map(os.fsdecode, line.rstrip(b"\n").split(maxsplit=7)[7:])
    return [path for path in _real_paths(paths, stat.S_ISSOCK) if not _is_stale(path)]


def live_fifos(named: list[str]) -> list[str]:
    """Return the FIFOs that are open, named, or another user's.

    Through an overlay, each would be a new one.
    """
    paths = list(named)
    nearby = walk([*named, "/run"], lambda folder: is_within(folder, "/run"))
    for entry in itertools.islice(nearby, _MOST_ENTRIES):
        is_special = not (entry.is_symlink() or entry.is_file() or entry.is_dir())
        if is_special and _is_foreign(entry.path):
            paths.append(entry.path)
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            paths.append(os.readlink(link))
    return _real_paths(filter(os.path.isabs, paths), stat.S_ISFIFO)


def _is_foreign(path: str) -> bool:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        return (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())
    return False


def _folders_under(places: list[str], enters: Callable[[str], bool]) -> list[str]:
    seen = itertools.islice(walk(places, enters), _MOST_ENTRIES)
    return [entry.path for entry in seen if entry.is_dir(follow_symlinks=False)]


def foreign_folders(named: list[str]) -> list[str]:
    """Search briefly for folders of other owners or groups that we may write in or under."""
    mounts = MountTable()

    def is_worth_entering(folder: str) -> bool:
        is_automounted = mounts.holding(folder).kind == "autofs"
        return folder not in _NOT_FOR_DATA and not is_automounted and _is_foreign(folder)

    candidates = [folder for path in named for folder in lineage(path)]
    candidates += _folders_under([os.getcwd()], lambda folder: folder not in _NOT_FOR_DATA)
    named_foreign = [path for path in named if is_worth_entering(path)]
    candidates += _folders_under(named_foreign, is_worth_entering)
    candidates += _folders_under(["/"], is_worth_entering)
    found: set[str] = set()
    for folder in dict.fromkeys(candidates):
        if len(found) < _MOST_FOREIGN and os.path.isdir(folder) and os.access(folder, os.W_OK):
            found.update(filter(_is_foreign, lineage(folder)))
    return sorted(found)


def is_on_disk(folder: str) -> bool:
    """Tell whether a view can keep its writes in that folder, and use no memory for them."""
    if not os.access(folder, os.W_OK):
        return False
    space = os.statvfs(folder)
    has_room = space.f_bavail * space.f_frsize >= _LEAST_FREE
    return has_room and MountTable().holding(os.path.realpath(folder)).kind in _UPPER_LAYER_KINDS
