"""A tiny process that passes a program's output on, and keeps its end.

Run as `relay.py SOURCE ECHO`, it copies that descriptor to stderr if ECHO is 1. When its stdin
ends, it passes on what has been written so far, and prints the end of it. It lives for as long as
anybody writes. It has only the standard library, and so cannot use `System`.
"""

import os
import select
import signal
import sys
import time

if sys.platform == "win32":
    import _winapi
    import msvcrt

KEPT = 1 << 20  # bytes; no pipe holds more
# A scheduler signals every process of a job, and the program may have more to say as it saves its
# work.
_IGNORED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")

if sys.platform == "win32":

    def _is_readable(pipe: int) -> bool:
        try:
            return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0])
        except OSError:  # it has ended
            return True

    def _readable(pipes: list[int], wait: bool) -> list[int]:
        """Windows cannot wait for several pipes, so they are asked in turn."""
        while not (ready := list(filter(_is_readable, pipes))) and wait:
            time.sleep(0.005)
        return ready

else:

    def _readable(pipes: list[int], wait: bool) -> list[int]:
        return select.select(pipes, [], [], None if wait else 0)[0]


class _Relay:
    def __init__(self, source: int, echo: bool) -> None:
        self.sources = [source]  # empty once it has ended
        self.tail = bytearray()
        self._echo = echo

    def copy(self) -> None:
        data = os.read(self.sources[0], KEPT)
        self.tail += data
        del self.tail[:-KEPT]
        if not data or (self._echo and not _delivered(data)):
            os.close(self.sources.pop())


def _delivered(data: bytes) -> bool:
    """Write the data to stderr, and tell whether that worked.

    If not, the program gets a broken pipe, as it would without us.
    """
    while data:
        try:
            written = os.write(2, data)
            data = data[written:]
        except BlockingIOError:
            select.select([], [2], [])
        except OSError:
            return False
    return True


def _serve(relay: _Relay) -> None:
    while 0 not in _readable([0, *relay.sources], wait=True):
        relay.copy()
    if _readable(relay.sources, wait=False):
        relay.copy()
    try:
        with open(1, "wb") as answer:
            answer.write(relay.tail)
    finally:
        while relay.sources:
            relay.copy()


if __name__ == "__main__":
    for number in signal.Signals:
        if number.name in _IGNORED:
            signal.signal(number, signal.SIG_IGN)
    source = int(sys.argv[1])
    if sys.platform == "win32":  # there it is a handle
        source = msvcrt.open_osfhandle(source, os.O_RDONLY)
    _serve(_Relay(source, sys.argv[2] == "1"))
