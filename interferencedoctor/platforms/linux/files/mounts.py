"""Reads the table of mounts."""

import os
import re
from typing import NamedTuple

from ...paths import is_within

_KERNEL_KINDS = {
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "efivarfs",
    "fusectl",
    "hugetlbfs",
    "mqueue",
    "nsfs",
    "proc",
    "pstore",
    "rpc_pipefs",
    "securityfs",
    "selinuxfs",
    "sysfs",
    "tracefs",
}


class Mount(NamedTuple):
    path: str
    kind: str
    device: int = 0

    def is_kernels(self, file: os.stat_result) -> bool:
        """Tell whether the file is part of an interface of the kernel's.

        Its device is compared too, since another mount may be hiding this one.
        """
        return self.kind in _KERNEL_KINDS and file.st_dev == self.device


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field))


class MountTable:
    def __init__(self) -> None:
        self._mounts = {"/": Mount("/", "")}  # a chroot lists no root
        with open("/proc/self/mountinfo", "rb") as file:
            for line in file:
                fields = line.split(b" ")
                path = _unescaped(fields[4])
                kind = _unescaped(fields[fields.index(b"-") + 1])
                major, minor = map(int, fields[2].split(b":"))
                self._mounts[path] = Mount(path, kind, os.makedev(major, minor))

    def holding(self, path: str) -> Mount:
        """Return the mount that a real path lies on."""
        while path not in self._mounts:
            path = os.path.dirname(path)
        return self._mounts[path]

    def beneath(self, folder: str) -> list[str]:
        """Return the mount points under a folder, without those that lie under another of them."""
        found: list[str] = []
        for path in sorted(self._mounts):
            if path == folder or not is_within(path, folder):
                continue
            if not any(is_within(path, outer) for outer in found):
                found.append(path)
        return found
