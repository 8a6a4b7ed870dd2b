"""Passes the program's output through or hides it, and keeps its end.

That is where a runtime says why it aborts.
"""

import os
import subprocess

from ...platforms.tap import Tap
from .launch import Launch


def _is_one_stream() -> bool:
    """Tell whether stdout and stderr are known to be the same. Windows gives a pipe no number."""
    return os.path.sameopenfile(1, 2) and bool(os.fstat(1).st_ino)


class Output:
    """Where one run's output goes. `stdout` and `stderr` are for Popen."""

    def __init__(self, launch: Launch) -> None:
        # A terminal is never tapped: only the real one behaves like it.
        goes_to_terminal = launch.shown and os.isatty(2)
        self._tap = None if goes_to_terminal else Tap(echo=launch.shown)
        self.stderr = self._tap.inlet if self._tap else 2
        self.stdout: int | None = None
        if not launch.shown:
            self.stdout = self.stderr if launch.options.metric else subprocess.DEVNULL
        elif launch.options.stdout_to_stderr or _is_one_stream():
            self.stdout = self.stderr  # one pipe keeps their order

    def tail(self) -> str:
        return self._tap.tail() if self._tap else ""
