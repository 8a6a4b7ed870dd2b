"""A tiny process that passes a program's output on, and keeps its end.

Run as `relay.py SOURCE ECHO`, it copies that descriptor to stderr if ECHO is 1. When its stdin
ends, it passes on what has been written so far, and prints the end of it. It lives for as long as
anybody writes.
"""

import os
import select
import signal
import sys

_KEPT = 1 << 20  # bytes; also more than a pipe holds


class _Relay:
    def __init__(self, source: int, echo: bool) -> None:
        self.sources = [source]  # empty once it has ended
        self.tail = bytearray()
        self._echo = echo

    def copy(self) -> None:
        data = os.read(self.sources[0], _KEPT)
        self.tail += data
        del self.tail[:-_KEPT]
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
    while 0 not in select.select([0, *relay.sources], [], [])[0]:
        relay.copy()
    if select.select(relay.sources, [], [], 0)[0]:
        relay.copy()
    try:
        with open(1, "wb") as answer:
            answer.write(relay.tail)
    finally:
        while relay.sources:
            relay.copy()


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the program may have more to say as it saves
    # its work.
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
        signal.SIGHUP,
        signal.SIGQUIT,
        signal.SIGUSR1,
        signal.SIGUSR2,
    ):
        signal.signal(number, signal.SIG_IGN)
    _serve(_Relay(int(sys.argv[1]), sys.argv[2] == "1"))
