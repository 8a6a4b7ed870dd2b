"""Joins the namespaces in which a view of the files exists."""

import os
from collections.abc import Sequence

from . import libc


def apart_from_ours(pid: int) -> list[str]:
    """Return which of its user and mount namespaces a process does not share with us.

    They come in the order in which they must be joined.
    """
    names = []
    try:
        for name in ("user", "mnt"):
            if not os.path.samefile(f"/proc/{pid}/ns/{name}", f"/proc/self/ns/{name}"):
                names.append(name)
    except OSError:
        return []
    return names


def join(pid: int, names: Sequence[str]) -> None:
    """Move the calling process into these namespaces of another, and under its root.

    The caller must have a single thread.
    """
    root = os.open(f"/proc/{pid}/root", os.O_PATH)
    namespaces = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in names]
    for namespace in namespaces:
        libc.call("setns", namespace, 0)
    os.fchdir(root)
    os.chroot(".")
