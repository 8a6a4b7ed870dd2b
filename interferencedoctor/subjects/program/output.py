"""The program's output: passed through or hidden, with its end kept, where a runtime says why it aborts."""

import os
import subprocess
import sys

from . import relay
from .launch import Launch


class Output:
    """`stdout` and `stderr` are for Popen. A terminal is never tapped: only the real one behaves like it."""

    def __init__(self, launch: Launch) -> None:
        self._relay: subprocess.Popen[bytes] | None = None
        self.stderr = 2 if launch.shown else subprocess.DEVNULL
        if os.name == "posix" and not (launch.shown and os.isatty(2)):
            self._tap(launch.shown)
        self.stdout: int | None = None
        if not launch.shown:
            self.stdout = self.stderr if launch.options.metric else subprocess.DEVNULL
        elif launch.options.stdout_to_stderr or os.path.sameopenfile(
            1, 2
        ):  # one pipe keeps their order
            self.stdout = self.stderr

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
        """Waits until all that was written has been passed on, however slow its reader is."""
        if not self._relay:
            return ""
        assert self._relay.stdin and self._relay.stdout
        os.close(self.stderr)
        self._relay.stdin.close()
        with self._relay.stdout as answer:
            return answer.read().decode(errors="replace")
