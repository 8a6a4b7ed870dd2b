"""Asks the doctor's subjects/program/gpu_server.py what this process holds on the GPUs."""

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
        self._address = address
        self._sockets = __import__("_socket")  # `socket` itself may be patched
        self._known: dict[tuple[str, str], int] = {}
        self._began, self._spent = perf_counter(), 0.0
        self._skipped = False

    def forked(self) -> None:
        """Forget the contexts. A child inherits only the driver's descriptors."""
        self._known = {key: size for key, size in self._known.items() if key[0] != "device"}

    def _ask(self) -> dict[str, dict[str, int]]:
        # The doctor may have gone, or be in another network namespace.
        with tolerating(OSError, ValueError):
            connection = self._sockets.socket(self._sockets.AF_UNIX)
            try:
                connection.settimeout(_PATIENCE)
                connection.connect(self._address)
                return loads(connection.recv(1 << 16))
            finally:
                connection.close()
        return {}

    def changes(self, step: Callable[[], dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Yield the changes since the last look.

        After a look was left out, any earlier step may have made them, so no library is named.
        """
        began, was_skipped = perf_counter(), self._skipped
        self._skipped = self._spent > _ALLOWANCE + _SHARE * (began - self._began)
        state = {} if self._skipped else self._ask()
        self._spent += perf_counter() - began
        for kind, sizes in state.items():
            for gpu, size in sizes.items():
                before = self._known.get((kind, gpu), 0 if kind == "card" else None)
                if before is not None and abs(size - before) < _LEAST_MB:
                    continue
                self._known[kind, gpu] = size
                maker = dict(step())
                if was_skipped:
                    maker.update(estimated=True, libraries=[], candidates=[])
                change: dict[str, Any] = {"kind": kind, "step": maker}
                if kind != "cuda":
                    change.update(subject=gpu, before=str(before or 0), after=str(size))
                yield change
