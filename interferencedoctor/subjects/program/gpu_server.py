"""Tells an observed process, between two of its steps, what it holds on the GPUs.

That keeps NVML out of the program.
"""

import contextlib
import socketserver
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...platforms import gpus
from ...platforms.current import system
from ...platforms.os_errors import tolerated


def address(folder: Path) -> str:
    """Return the server's address, or nothing without a driver.

    It is a name and no file, since a socket's path must be short.
    """
    if not gpus.driver():
        return ""
    return f"\0interference-doctor-{folder.name}"


def _state(driver: gpus.Driver, pid: int, at_start: dict[int, int]) -> dict[str, dict[int, int]]:
    """Return a process's state on the GPUs, by the kind of `Change` and then by GPU."""
    held = driver.held([pid])
    used_now = driver.used()
    growth = {}
    if held is None:  # NVML cannot tell the process's share, so the whole card's stands in
        for number, used in used_now.items():
            growth[number] = max(0, used - at_start.get(number, used))
    cuda = {0: 1} if held or gpus.has_started_cuda(pid) else {}
    return {"cuda": cuda, "device": held or {}, "card": growth}


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[None]:
    driver = gpus.driver()
    at_start = driver.used() if driver else {}

    class Answer(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            assert driver
            state = _state(driver, system.peer_pid(self.request), at_start)
            with contextlib.suppress(ConnectionError):
                self.request.sendall(msgspec.json.encode(state))

    with contextlib.ExitStack() as stack:
        with tolerated("gpus"):
            if driver:
                server = stack.enter_context(socketserver.UnixStreamServer(address(folder), Answer))
                threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
                stack.callback(server.shutdown)
        yield
