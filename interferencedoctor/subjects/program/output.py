"""Passes the program's output through or hides it, and keeps its end.

That is where a runtime says why it aborts.
"""

import os
import subprocess
import sys

from ...platforms.current import system
from . import relay
from .launch import Launch


class Output:
    """Where one run's output goes. `stdout` and `stderr` are for Popen."""

    def __init__(self, launch: Launch) -> None:
        self._relay: subprocess.Popen[bytes] | None = None
        self.stderr = 2 if launch.shown else subprocess.DEVNULL
        # A terminal is never tapped: only the real one behaves like it.
        goes_to_terminal = launch.shown and os.isatty(2)
        if system.can_select_on_pipes and not goes_to_terminal:
            self._tap(launch.shown)
        self.stdout: int | None = None
        if not launch.shown:
            self.stdout = self.stderr if launch.options.metric else subprocess.DEVNULL
        elif launch.options.stdout_to_stderr or os.path.sameopenfile(1, 2):
            self.stdout = self.stderr  # one pipe keeps their order

    def _tap(self, echo: bool) -> None:
        source, self.stderr = os.pipe()
        self._relay = subprocess.Popen(
            [sys.executable, "-I", "-S", relay.__file__, str(source), str(int(echo))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if echo else subprocess.DEVNULL,
            pass_fds=[source],
            start_new_session=True,
        )
        os.close(source)

    def tail(self) -> str:
        """Return the end of the output, once all of it is passed on, however slow its reader."""
        if not self._relay:
            return ""
        assert self._relay.stdin and self._relay.stdout
        os.close(self.stderr)
        self._relay.stdin.close()
        with self._relay.stdout as answer:
            return answer.read().decode(errors="replace")
