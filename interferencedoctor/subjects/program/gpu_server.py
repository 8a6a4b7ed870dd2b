"""Tells an observed process, between two of its steps, what it holds on the GPUs. So NVML stays out of the program."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...platforms import gpus
from ...platforms.os_errors import tolerated

_CREDENTIALS = struct.Struct("3i")  # the process, its user and its group


def address(folder: Path) -> str:
    """Empty without a driver. It is a name and no file, since a socket's path must be short."""
    return f"\0interference-doctor-{folder.name}" if gpus.driver() else ""


def _state(driver: gpus.Driver, pid: int, at_start: dict[int, int]) -> dict[str, dict[int, int]]:
    """By the kind of `Change`."""
    held = driver.held([pid])
    growth = {
        number: used - at_start.get(number, used)
        for number, used in driver.used().items()
        if held is None
    }
    return {
        "cuda": {0: 1} if held or gpus.has_started_cuda(pid) else {},
        "device": held or {},
        "card": {number: max(0, size) for number, size in growth.items()},
    }


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[None]:
    driver = gpus.driver()
    at_start = driver.used() if driver else {}

    class Answer(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            assert driver
            peer = self.request.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            with contextlib.suppress(ConnectionError):
                self.request.sendall(
                    msgspec.json.encode(_state(driver, _CREDENTIALS.unpack(peer)[0], at_start))
                )

    with contextlib.ExitStack() as stack:
        with tolerated("gpus"):
            if driver:
                server = stack.enter_context(socketserver.UnixStreamServer(address(folder), Answer))
                threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
                stack.callback(server.shutdown)
        yield
