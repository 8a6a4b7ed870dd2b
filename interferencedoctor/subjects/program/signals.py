"""Passes the signals that the doctor gets on to the program, each once.

A terminal or a scheduler signals a whole process group, and the program then has the signal
already. A witness in our group tells that from a signal to the doctor alone.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from types import FrameType

from ...platforms.current import system
from . import witness

_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGPWR")
_ASKS_TO_END = ("SIGTERM", "SIGHUP", "SIGQUIT")
_DELAY = 0.15  # seconds within which the sender gets round to the rest of the group


def _numbers(names: tuple[str, ...]) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


class Signals:
    def __init__(self, process: subprocess.Popen[bytes] | None) -> None:
        self._witness = process
        self._witnessed: Counter[int] = Counter()
        self._waiting: list[int] = []
        self.received: set[int] = set()

    def keep(self, number: int, frame: FrameType | None) -> None:
        self._waiting.append(number)
        self.received.add(number)

    @property
    def asked_to_end(self) -> bool:
        return not self.received.isdisjoint(_numbers(_ASKS_TO_END))

    def has_reached(self, pid: int, number: int) -> bool:
        """Tell whether a signal that the doctor got went to that process too."""
        if not self._witness or not self._witness.stdout:
            return True  # a Windows console tells all its processes
        answers = self._witness.stdout
        while not self._witnessed[number] and select.select([answers], [], [], _DELAY)[0]:
            numbers = os.read(answers.fileno(), 256)
            if not numbers:
                break
            self._witnessed.update(numbers)
        if not self._witnessed[number]:
            return False
        self._witnessed[number] -= 1
        with contextlib.suppress(ProcessLookupError):
            return os.getpgid(pid) == os.getpgrp()
        return True

    def pass_on(self, pid: int) -> None:
        while self._waiting:
            number = self._waiting.pop(0)
            if not self.has_reached(pid, number):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


@contextlib.contextmanager
def _witness(numbers: list[int]) -> Iterator[subprocess.Popen[bytes]]:
    arguments = [str(int(number)) for number in numbers]
    command = [sys.executable, "-I", "-S", witness.__file__, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdout
        process.stdout.read(1)  # it is ready
        yield process


@contextlib.contextmanager
def catching(passes_on: bool) -> Iterator[Signals]:
    """Catch the signals that are meant for the program, during the block.

    Without `passes_on`, as in a trial, our own handlers stay. A signal that is ignored stays so
    for the program.
    """
    if not system.has_posix_signals:
        yield Signals(None)
        return
    numbers = []
    if passes_on and threading.current_thread() is threading.main_thread():
        for number in _numbers(_PASSED_ON):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                numbers.append(number)
    with _witness([signal.SIGINT, *numbers]) as process, contextlib.ExitStack() as handlers:
        signals = Signals(process)
        for number in numbers:
            previous = signal.signal(number, signals.keep)
            handlers.callback(signal.signal, number, previous)
        yield signals
