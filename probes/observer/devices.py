"""Asks the doctor what this process holds on the GPUs. interferencedoctor/subjects/program/gpu_server.py answers."""

from __future__ import annotations

from json import loads
from time import perf_counter
from typing import Any, Callable, Iterator

from ..tolerance import tolerating

_LEAST_MB = 32  # allocators work in smaller steps all the time
_SHARE, _ALLOWANCE = 0.01, 1.0  # of the time, for asking
_PATIENCE = 2  # seconds


def watch(address: str) -> Devices | None:
    return Devices(address) if address else None


class Devices:
    def __init__(self, address: str) -> None:
        self._address, self._sockets = (
            address,
            __import__("_socket"),
        )  # `socket` itself may be patched
        self._known: dict[tuple[str, str], int] = {}
        self._began, self._spent = perf_counter(), 0.0
        self._skipped = False

    def forked(self) -> None:
        """A child inherits the driver's descriptors, and no context."""
        self._known = {key: size for key, size in self._known.items() if key[0] != "device"}

    def _ask(self) -> dict[str, dict[str, int]]:
        with tolerating(
            OSError, ValueError
        ):  # the doctor has gone, or is in another network namespace
            connection = self._sockets.socket(self._sockets.AF_UNIX)
            try:
                connection.settimeout(_PATIENCE)
                connection.connect(self._address)
                return loads(connection.recv(1 << 16))
            finally:
                connection.close()
        return {}

    def changes(self, step: Callable[[], dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """After a look was left out, any earlier step may have made the change, so no library is named."""
        began, was_skipped = perf_counter(), self._skipped
        self._skipped = self._spent > _ALLOWANCE + _SHARE * (began - self._began)
        state = {} if self._skipped else self._ask()
        self._spent += perf_counter() - began
        for kind, sizes in state.items():
            for gpu, size in sizes.items():
                before = self._known.get((kind, gpu), 0 if kind == "card" else None)
                if before is None or abs(size - before) >= _LEAST_MB:
                    self._known[kind, gpu] = size
                    values = {"subject": gpu, "before": str(before or 0), "after": str(size)}
                    unknown = (
                        {"estimated": True, "libraries": [], "candidates": []}
                        if was_skipped
                        else {}
                    )
                    change = {"kind": kind, "step": {**step(), **unknown}}
                    yield change if kind == "cuda" else {**change, **values}
