"""Counts the iterations of a long job's loop, in a trial whose copy of the source calls it."""

from __future__ import annotations

import builtins
import itertools
import os
from io import FileIO
from time import perf_counter

from ..tolerance import tolerating

_BETWEEN_NOTES = 0.02  # seconds


def install(folder: str) -> None:
    """Provide the function. subjects/program/long_jobs.py inserts its call, and reads its notes."""
    counter = itertools.count()
    next_note = 0.0

    def tick() -> None:
        nonlocal next_note
        count, now = next(counter), perf_counter()
        if now >= next_note:
            next_note = now + _BETWEEN_NOTES
            path = os.path.join(folder, f"{os.getpid()}.ticks")
            with tolerating(OSError), FileIO(path, "a") as file:
                file.write(f"{now:.6f} {count}\n".encode())

    vars(builtins)["_interference_tick"] = tick
