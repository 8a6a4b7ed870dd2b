"""Gives every run the input that the first one got.

What is typed at a terminal cannot be given again.
"""

import contextlib
import os
import re
import stat
import threading
from collections.abc import Iterator

from ...platforms import os_errors
from ...platforms.background import Background

_MOST_KEPT = 512 << 20  # bytes
_NAMED_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")


class TooMuchInput(OSError):
    pass


class _Pipe:
    """An inherited pipe, which is read once, and only as fast as a run takes it.

    Each run gets a pipe of its own under the same number.
    """

    def __init__(self, number: int) -> None:
        self.number = number
        self.size = 0
        self._source = os.dup(number)
        self._chunks: list[bytes] = []
        self._reading = threading.Lock()
        self._feeder: Background | None = None

    def _check(self) -> None:
        """Raise if feeding the last run failed. A run whose input was cut short proves nothing."""
        if self._feeder:
            self._feeder.check()

    def renew(self) -> None:
        self._check()
        outlet, inlet = os.pipe()
        os.dup2(outlet, self.number)
        os.close(outlet)
        self._feeder = Background(lambda: self._feed(inlet))

    def _chunk(self, index: int) -> bytes:
        """Return a chunk of the input, and read it from the source if no run has yet."""
        if index == len(self._chunks):
            with self._reading:
                if index == len(self._chunks):
                    self._chunks.append(os.read(self._source, 1 << 16))
                    self.size += len(self._chunks[-1])
        return self._chunks[index]

    def _feed(self, inlet: int) -> None:
        with (
            os_errors.tolerated("input"),
            contextlib.suppress(BrokenPipeError),
            open(inlet, "wb") as pipe,
        ):
            index = 0
            while data := self._chunk(index):
                pipe.write(data)
                pipe.flush()
                if self.size > _MOST_KEPT:
                    self._chunks.pop()
                else:
                    index += 1

    def restore(self) -> None:
        os.dup2(self._source, self.number)
        self._check()


def _inherited() -> Iterator[tuple[int, int]]:
    """Yield the descriptors that the program would read from, with their modes."""
    numbers = [0]
    if os.path.isdir("/dev/fd"):
        numbers = [int(name) for name in os.listdir("/dev/fd")]
    for number in numbers:
        with contextlib.suppress(OSError):
            if number not in (1, 2) and os.get_inheritable(number) and not os.isatty(number):
                os.read(number, 0)  # fails if it is only for writing
                yield number, os.fstat(number).st_mode


class Inputs:
    def __init__(self, command: list[str]) -> None:
        # Other pipes than stdin and those named in the command may be anybody's, such as make's.
        named = {0}
        for word in command:
            named.update(map(int, _NAMED_DESCRIPTOR.findall(word)))
        self._offsets: dict[int, int] = {}
        self._pipes: list[_Pipe] = []
        for number, mode in list(_inherited()):
            if stat.S_ISREG(mode):
                self._offsets[number] = os.lseek(number, 0, os.SEEK_CUR)
            elif number in named and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
                self._pipes.append(_Pipe(number))

    def rewind(self) -> None:
        """Put every input back to its start, for the next run."""
        if any(pipe.size > _MOST_KEPT for pipe in self._pipes):
            raise TooMuchInput(
                0,
                f"over {_MOST_KEPT >> 20} MB of input is too much to give again; put it in a file",
            )
        for number, offset in self._offsets.items():
            os.lseek(number, offset, os.SEEK_SET)
        for pipe in self._pipes:
            pipe.renew()

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.restore()
