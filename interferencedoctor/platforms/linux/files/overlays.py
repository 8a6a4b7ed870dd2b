"""Builds a copy-on-write twin of the whole file tree, in the caller's own mount namespace.

The twin starts empty, so a mount that cannot be covered is missing or read-only in it, and never
writable.
"""

import contextlib
import itertools
import os
import shutil
import stat
from typing import NamedTuple

from ...paths import entries, is_within
from . import libc
from .mounts import MountTable

_MOST_COPIED = 64 << 20  # bytes a view, of single files that no overlay can cover
_KEPT_FLAGS = 2 | 4 | 8  # nosuid, nodev and noexec have the same values in statvfs and in mount
_SHARED_MEMORY = "/dev/shm"


class Layout(NamedTuple):
    """What a view is built from."""

    storage: str  # an empty folder, for all that the run writes
    memory_limit: int  # in bytes, if that must be kept in memory as no disk can take it; else 0
    shared: list[str]  # what stays real: the doctor's scratch folder, sockets and FIFOs
    # Folders of other owners that the run may have to write in or under, outermost first.
    foreign: list[str]


def has_all_ids(pid: int) -> bool:
    """Tell whether the process is in a user namespace that maps every id, as the host's does."""
    with open(f"/proc/{pid}/uid_map") as file:
        return file.read().split() == ["0", "0", "4294967295"]


def _imitate(real: str, twin: str) -> None:
    """Give the twin the real one's owner, mode and times.

    If it must stay ours, give it the rights that we have on the real one.
    """
    status = os.stat(real)
    mode = stat.S_IMODE(status.st_mode)
    try:
        os.chown(twin, status.st_uid, status.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXU
        for right in (os.R_OK, os.W_OK, os.X_OK):
            if os.access(real, right):
                mode |= right << 6
    os.chmod(twin, mode)
    os.utime(twin, ns=(status.st_atime_ns, status.st_mtime_ns))


def _make_read_only(target: str) -> None:
    kept = os.statvfs(target).f_flag & _KEPT_FLAGS
    libc.mount(None, target, flags=libc.REMOUNT | libc.BIND | libc.READ_ONLY | kept)


def _mount_overlay(lower: str, layer: str, target: str, choices: list[str]) -> None:
    """Mount an overlay with the first choice of options that the kernel takes.

    Descriptors name the folders, so no name needs escaping.
    """
    flags = os.statvfs(lower).f_flag & _KEPT_FLAGS
    with contextlib.ExitStack() as stack:
        folders = []
        for name, path in [
            ("lowerdir", lower),
            ("upperdir", f"{layer}/upper"),
            ("workdir", f"{layer}/work"),
        ]:
            descriptor = os.open(path, os.O_PATH)
            stack.callback(os.close, descriptor)
            folders.append(f"{name}=/proc/self/fd/{descriptor}")
        for options in choices[:-1]:
            with contextlib.suppress(OSError):
                libc.mount("overlay", target, "overlay", flags, ",".join([*folders, options]))
                return
        libc.mount("overlay", target, "overlay", flags, ",".join([*folders, choices[-1]]))


class Twin:
    def __init__(self, layout: Layout, is_privileged: bool) -> None:
        self.read_only: list[str] = []  # what is writable in reality, and could not be covered
        # For each real file or folder, where in the storage its changes go.
        self.layers: dict[str, str] = {}
        self.storage_descriptor = -1  # once built, the only way to a storage that is in memory
        self._layout = layout
        self._mounts = MountTable()
        self._root = os.path.join(layout.storage, "root")
        self._numbers = itertools.count()
        self._room = _MOST_COPIED
        # Without `volatile`, the end of each view would flush the whole disk.
        self._options = ["userxattr,volatile", "userxattr"]
        if is_privileged:
            self._options = ["redirect_dir=on,index=off,volatile", "redirect_dir=on,index=off"]

    def build(self) -> None:
        """Build the twin, and make it the root of this process and of its namespace."""
        layout = self._layout
        # No mount that follows may reach the host.
        libc.mount(None, "/", flags=libc.RECURSIVE | libc.PRIVATE)
        if layout.memory_limit:
            libc.mount("tmpfs", layout.storage, "tmpfs", options=f"size={layout.memory_limit}")
        self.storage_descriptor = os.open(layout.storage, os.O_PATH)
        os.mkdir(self._root)
        self._cover("/")
        for path in layout.shared:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                libc.mount(path, self._root + path, flags=libc.BIND)
        os.chdir(self._root)
        libc.mount(".", "/", flags=libc.MOVE)
        os.chroot(".")

    def _new_path(self) -> str:
        return os.path.join(self._layout.storage, str(next(self._numbers)))

    def _note_layer(self, path: str, layer: str) -> None:
        self.layers[path] = os.path.relpath(layer, self._layout.storage)

    def _bind(self, path: str) -> None:
        libc.mount(path, self._root + path, flags=libc.BIND | libc.RECURSIVE)

    def _bind_read_only(self, path: str) -> None:
        self._bind(path)
        _make_read_only(self._root + path)
        if os.path.isdir(path) or os.access(path, os.W_OK):
            self.read_only.append(path)

    def _cover(self, path: str) -> None:
        """Mount the twin of a file or a folder, with everything beneath it."""
        try:
            status = os.stat(path)
            is_read_only = os.statvfs(path).f_flag & os.ST_RDONLY
        except OSError:  # the run cannot reach it either
            return
        if path in ("/proc", "/sys"):
            self._bind(path)
            return
        if is_read_only or self._mounts.holding(path).is_kernels(status):
            self._bind(path)
        elif path == "/dev":  # devices stay writable on a read-only mount
            self._bind(path)
            _make_read_only(self._root + path)
        elif stat.S_ISREG(status.st_mode):
            self._cover_file(path)
        elif not stat.S_ISDIR(status.st_mode):
            self._bind(path)
        elif not self._overlay(path):
            self._cover_without_overlay(path)
            return
        for inner in self._mounts.beneath(path):
            self._cover(inner)

    def _copy(self, path: str, copy: str) -> bool:
        size = os.path.getsize(path)
        if size > self._room or not os.access(path, os.R_OK | os.W_OK):
            return False
        self._room -= size
        shutil.copyfile(path, copy)
        _imitate(path, copy)
        return True

    def _cover_file(self, path: str) -> None:
        copy = self._new_path()
        if self._copy(path, copy):
            libc.mount(copy, self._root + path, flags=libc.BIND)
            self._note_layer(path, copy)
        else:
            self._bind_read_only(path)

    def _overlay(self, folder: str) -> bool:
        layer = self._new_path()
        os.mkdir(layer)
        if folder == _SHARED_MEMORY:  # on a disk it would be slower than it really is
            libc.mount("tmpfs", layer, "tmpfs", options=f"size={shutil.disk_usage(folder).total}")
        os.mkdir(f"{layer}/work")
        self._make_upper(folder, f"{layer}/upper")
        try:
            _mount_overlay(folder, layer, self._root + folder, self._options)
        except OSError:
            return False
        self._note_layer(folder, f"{layer}/upper")
        return True

    def _make_upper(self, folder: str, upper: str) -> None:
        """Make an overlay's upper folder, with the folders of other owners already in it.

        The kernel cannot copy a folder up whose owner or group has no id here.
        """
        twins = {folder: upper}
        os.mkdir(upper)
        for path in self._layout.foreign:
            if path != folder and is_within(path, folder) and os.path.isdir(path):
                twins[path] = os.path.join(upper, os.path.relpath(path, folder))
                os.makedirs(twins[path], exist_ok=True)
        for path, twin in twins.items():
            with contextlib.suppress(FileNotFoundError):  # its owner has just removed it
                _imitate(path, twin)

    def _cover_without_overlay(self, folder: str) -> None:
        """Cover a folder entry by entry, or make it read-only if it has no mounts beneath it.

        An ordinary user may not overlay a folder that has mounts beneath it, but may overlay its
        other entries.
        """
        if not self._mounts.beneath(folder):
            self._bind_read_only(folder)
            return
        stand_in = self._new_path()
        os.mkdir(stand_in)
        libc.mount(stand_in, self._root + folder, flags=libc.BIND)
        self._note_layer(folder, stand_in)
        for path in self._paths_in(folder):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                self._add_entry(path)
        _imitate(folder, stand_in)

    def _paths_in(self, folder: str) -> list[str]:
        """Return a folder's entries.

        If it can be entered but not listed, those that lead to known places are still found.
        """
        paths = {entry.path for entry in entries(folder)}
        for known in [*self._mounts.beneath(folder), *self._layout.foreign, os.getcwd()]:
            if known != folder and is_within(known, folder):
                name = os.path.relpath(known, folder).partition("/")[0]
                paths.add(os.path.join(folder, name))
        return sorted(paths)

    def _add_entry(self, path: str) -> None:
        twin, mode = self._root + path, os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(path), twin)
        elif stat.S_ISDIR(mode):
            os.mkdir(twin, 0)
            if os.access(path, os.X_OK):
                self._cover_entry(path)
        elif not (stat.S_ISREG(mode) and self._copy(path, twin)):
            os.mknod(twin)
            self._cover_entry(path)

    def _cover_entry(self, path: str) -> None:
        """Cover one entry, or fail the whole view: a mount may have been left half covered."""
        try:
            self._cover(path)
        except (FileNotFoundError, PermissionError) as error:
            if os.path.lexists(path):
                raise OSError(f"cannot cover {path}: {error.strerror}") from None
