"""The files through which a process reports. They stay readable however the process ends."""

from __future__ import annotations

import os
from io import BufferedWriter, FileIO
from json import dumps
from time import perf_counter, thread_time
from typing import Any

from ..state import LINUX, QUICK_LIBC
from ..tolerance import tolerating

_MOST_EVENTS = 2000  # of each kind, so that a flood of one hides no other
# No gap is reported for dropping events of these kinds.
_ROUTINE = (
    "python",
    "imported",
    "origin",
    "threads",
    "variable",
    "signal",
    "device",
    "card",
    "thread_exception",
)
_SAVING_SHARE, _SAVING_ALLOWANCE = 0.005, 0.03  # of the time, and seconds


class Journal:
    """Appends events as they happen, and replaces the lines and the position now and then.

    No descriptor stays open, since a program may close those that it does not know. The file
    `.whole` is removed when a write fails: that needs no space.
    """

    def __init__(self, folder: str) -> None:
        self.began = perf_counter()
        self.next_save = self.began + 0.05
        self._saving = 0.0  # seconds spent
        self.pid = os.getpid()
        self._stem = os.path.join(folder, f"{self.pid}-{self.began:.6f}")
        self._events: dict[str, int] = {}
        self._position = os.fsencode(self._stem + ".position")
        self._write(".whole", "w", "")
        if not LINUX:
            self._write(".position", "w", "")

    def tell(self, event: str, **fields: Any) -> None:
        kind = fields.get("kind", event)
        told = self._events[kind] = self._events.get(kind, 0) + 1
        if told <= _MOST_EVENTS:
            self._append(event, fields)
        elif told == _MOST_EVENTS + 1 and kind not in _ROUTINE:
            self._append("dropped", {"name": kind})

    def _append(self, event: str, fields: dict[str, Any]) -> None:
        self._write(".events", "a", _line({"event": event, "at": perf_counter(), **fields}))

    def mark(self, name: str) -> None:
        """Leave an empty file of that name."""
        with tolerating(OSError):
            FileIO(os.path.join(os.path.dirname(self._stem), name), "w").close()

    def is_stopping(self) -> bool:
        """Tell whether the doctor has begun to stop the program."""
        return os.path.exists(os.path.join(os.path.dirname(self._stem), "stopping"))

    def take_interrupt(self) -> bool:
        """Tell whether the doctor has asked for KeyboardInterrupt, where no signal can bring it."""
        with tolerating(OSError):
            os.remove(os.path.join(os.path.dirname(self._stem), f"{self.pid}.interrupt"))
            return True
        return False

    def tell_position(self, step: dict[str, Any]) -> None:
        """Say where the process is at work. If it crashes, that is all that is known of where."""
        if not LINUX:  # the file is not emptied, since the process may die before it is written
            with tolerating(OSError), FileIO(self._position, "r+") as file:
                file.write(_line(step).encode(errors="replace"))
            return
        descriptor = QUICK_LIBC.open(self._position, os.O_WRONLY | os.O_CREAT | os.O_CLOEXEC, 0o644)
        if descriptor >= 0:
            try:
                data = _line(step).encode(errors="replace")
                QUICK_LIBC.write(descriptor, data, len(data))
            finally:
                QUICK_LIBC.close(descriptor)

    def task_done(self, now: float) -> None:
        """Bring the next save forward, since a pool's worker is killed after its last task."""
        if self._saving < _SAVING_ALLOWANCE + _SAVING_SHARE * (now - self.began):
            self.next_save = 0.0

    def save(self, functions: list[Any]) -> None:
        started = thread_time()
        self.next_save = float("inf")  # keeps other threads out
        sites = [site for function in functions for site in function.export()]
        if self._write(".part", "w", _line(sites)):
            with tolerating(OSError):  # another thread was quicker
                os.replace(self._stem + ".part", self._stem + ".lines")
        now, cost = perf_counter(), thread_time() - started
        self._saving += cost
        # Often at first: a pool's workers are killed without notice, and may be short-lived.
        age = now - self.began
        self.next_save = now + max(min(age / 2, 0.5), min(age, cost / _SAVING_SHARE))

    def _write(self, ending: str, mode: str, text: str) -> bool:
        with tolerating(OSError):
            with BufferedWriter(FileIO(self._stem + ending, mode)) as file:  # `open` may be mocked
                file.write(text.encode(errors="replace"))
            return True
        with tolerating(OSError):
            os.remove(self._stem + ".whole")
        return False


def _line(value: object) -> str:
    return dumps(value, ensure_ascii=False, check_circular=False) + "\n"
