"""The process that builds one view, and keeps it until the doctor closes their channel."""

import marshal
import os
import socket
from typing import Any

from . import interception, libc
from .mounts import MountTable
from .overlays import Layout, Twin, has_all_ids
from .repairs import Repairs


def send(channel: socket.socket, message: Any) -> None:
    data = marshal.dumps(message)
    channel.sendall(len(data).to_bytes(4, "big") + data)


def receive(channel: socket.socket) -> Any:
    size = int.from_bytes(channel.recv(4, socket.MSG_WAITALL), "big")
    if not size:
        raise OSError("the keeper of the view has ended")
    return marshal.loads(channel.recv(size, socket.MSG_WAITALL))


def _unshare_users() -> None:
    try:
        libc.call("unshare", libc.NEW_USERS | libc.NEW_MOUNTS)
    except OSError:  # its own words mislead: a limit of 0 gives "No space left on device"
        raise OSError("user namespaces are refused") from None


def _unshare(channel: socket.socket) -> bool:
    """Enter a mount namespace of our own. Return whether we are the host's root in it."""
    try:
        libc.call("unshare", libc.NEW_MOUNTS)
    except PermissionError:
        _unshare_users()
        send(channel, ("map", None))
        receive(channel)
        return False
    return has_all_ids(os.getpid())


def main() -> None:
    channel = socket.socket(fileno=0)
    layout = Layout(*receive(channel))
    try:
        is_privileged = _unshare(channel)
        real_mounts = MountTable()
        twin = Twin(layout, is_privileged)
        twin.build()
    except OSError as error:
        send(channel, ("refused", error.strerror or str(error)))
        return
    send(channel, ("built", (is_privileged, twin.read_only, twin.layers, twin.storage_descriptor)))
    interception.serve(channel, Repairs(real_mounts).answer)
