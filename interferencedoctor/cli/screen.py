"""Progress on stderr, and rich output on stdout."""

import contextlib
import os
import sys
import time
from collections.abc import Callable

from rich.cells import set_cell_size
from rich.console import Console

from ..progress import Progress
from ..words import one_line
from . import streams


class StderrProgress(Progress):
    """Shows progress on stderr.

    It draws only when it is told something: a spinner's thread would take CPU from the calls being
    timed.
    """

    def __init__(self, redraw: bool = True, pause: float = 0) -> None:
        """Start the clock.

        `redraw` is for when nobody else writes to the terminal. `pause` is the least number of
        seconds between the lines that stay in a log.
        """
        self._redraw = redraw and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._status = ""
        self._pause = pause
        self._next_line = 0.0

    def __enter__(self) -> "StderrProgress":
        return self

    def __exit__(self, *exception: object) -> None:
        self._draw("")

    def status(self, text: str) -> None:
        if text == self._status:
            return
        self._status = text
        seconds = time.monotonic() - self._started
        line = f"[{seconds:3.0f} s] {text}"
        if self._redraw:
            self._draw(line)
        elif seconds >= self._next_line:
            self._next_line = seconds + self._pause
            streams.note(line)

    def say(self, text: str) -> None:
        self._draw("")
        streams.note(text)

    def _draw(self, line: str) -> None:
        if self._redraw:
            with contextlib.suppress(OSError):
                width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                streams.tell(f"\r{set_cell_size(one_line(line), width)}\r")


def paint(draw: Callable[[Console], None]) -> None:
    """Print what `draw` puts on a rich console.

    It is drawn in memory first, because rich ends the process with status 1 when it meets a closed
    pipe.
    """
    console = Console(highlight=False, markup=False, emoji=False)
    with streams.writing(), console.capture() as captured:  # it flushes stdout even so
        draw(console)
    streams.show(captured.get())
