"""The files through which an observed process reports. They stay readable however the process ends."""

from __future__ import annotations

import contextlib
import json
import os
from time import perf_counter
from typing import Any

_MOST_EVENTS = 2000
_ALWAYS_KEPT = ("start", "exception", "end")
_SAVING_SHARE = 0.005


class Journal:
    """Events are appended as they happen; the table of lines is replaced now and then.

    No descriptor stays open, since a program may close those that it does not know.
    """

    def __init__(self, folder: str) -> None:
        self.began = perf_counter()
        self.next_save = self.began + 0.05
        self.pid = os.getpid()
        self._stem = os.path.join(folder, f"{self.pid}-{self.began:.6f}")
        self._events = 0

    def tell(self, event: str, **fields: Any) -> None:
        self._events += 1
        if self._events <= _MOST_EVENTS or event in _ALWAYS_KEPT:
            self._write(".events", "a", {"event": event, "at": perf_counter(), **fields})

    def save(self, functions: list[Any]) -> None:
        started = perf_counter()
        self.next_save = float("inf")  # keeps other threads out
        self._write(".part", "w", [site for function in functions for site in function.export()])
        with contextlib.suppress(OSError):
            os.replace(self._stem + ".part", self._stem + ".lines")
        now = perf_counter()
        # Often at first: a pool's workers are killed without notice, and may be short-lived.
        age = now - self.began
        self.next_save = now + max(min(age / 2, 0.5), min(age, (now - started) / _SAVING_SHARE))

    def _write(self, ending: str, mode: str, value: object) -> None:
        text = json.dumps(value, ensure_ascii=False, check_circular=False) + "\n"
        with contextlib.suppress(OSError), open(self._stem + ending, mode, encoding="utf-8", errors="replace") as file:
            file.write(text)
