"""Joins the namespaces in which a view of the files exists."""

import contextlib
import os
from collections.abc import Sequence

from . import libc


def apart_from_ours(pid: int) -> list[str]:
    """Return which of its user and mount namespaces a process does not share with us, in the order of joining."""
    with contextlib.suppress(OSError):
        return [
            name
            for name in ("user", "mnt")
            if not os.path.samefile(f"/proc/{pid}/ns/{name}", f"/proc/self/ns/{name}")
        ]
    return []


def join(pid: int, names: Sequence[str]) -> None:
    """Move the calling process into these namespaces of another, and under its root. It must have a single thread."""
    root = os.open(f"/proc/{pid}/root", os.O_PATH)
    namespaces = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in names]
    for namespace in namespaces:
        libc.call("setns", namespace, 0)
    os.fchdir(root)
    os.chroot(".")
