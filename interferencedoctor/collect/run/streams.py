"""The program's standard streams: passed through, with a copy of what the doctor needs."""

import contextlib
import os
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...host.refusals import tolerated

_TAIL = 4096


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _terminal_pair() -> tuple[int, int]:
    import fcntl
    import termios
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, fcntl.ioctl(2, termios.TIOCGWINSZ, bytes(8)))
    return ours, theirs


class ErrorTap:
    """Keeps the end of stderr, where a runtime says why it aborts. A terminal stays a terminal for the program."""

    def __init__(self, echo: bool) -> None:
        self._tail = b""
        self._source, self.inlet = _terminal_pair() if echo and os.name == "posix" and os.isatty(2) else os.pipe()
        self._thread = threading.Thread(target=self._copy, args=(echo,), daemon=True)
        self._thread.start()

    def _copy(self, echo: bool) -> None:
        with contextlib.suppress(OSError):  # a terminal ends with an error, not with an empty read
            while data := os.read(self._source, 65536):
                self._tail = (self._tail + data)[-_TAIL:]
                with contextlib.suppress(OSError):
                    _write_all(2, data if echo else b"")
        os.close(self._source)

    def tail(self) -> str:
        self._thread.join(0.5)  # a child that the program left behind may hold the other end
        return self._tail.decode(errors="replace")


class RepeatableInput:
    """Gives later runs the input that the first one got. What is typed at a terminal cannot be given again."""

    def __init__(self, folder: Path) -> None:
        self._copy = folder / "input"
        self._start: int | None = None

    @contextlib.contextmanager
    def first(self) -> Iterator[int | None]:
        self._copy.touch()
        mode = os.fstat(0).st_mode
        if stat.S_ISREG(mode):
            self._start = os.lseek(0, 0, os.SEEK_CUR)
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            yield None
            return
        outlet, inlet = os.pipe()
        threading.Thread(target=self._relay, args=(inlet,), daemon=True).start()
        try:
            yield outlet
        finally:
            os.close(outlet)

    def _relay(self, inlet: int) -> None:
        with tolerated("input"), contextlib.suppress(BrokenPipeError), self._copy.open("wb", buffering=0) as copy:
            while data := os.read(0, 65536):
                copy.write(data)
                _write_all(inlet, data)
        os.close(inlet)

    def again(self) -> BinaryIO:
        if self._start is None:
            return self._copy.open("rb")
        os.lseek(0, self._start, os.SEEK_SET)
        return os.fdopen(os.dup(0), "rb")
