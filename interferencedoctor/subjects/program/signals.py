"""Passes the signals that the doctor gets on to the program, each once.

A terminal or a scheduler signals a whole process group, and the program then has the signal already.
A witness in our group tells that from a signal to the doctor alone.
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

import psutil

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
        """Whether a signal that the doctor got went to that process too."""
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
    command = [
        sys.executable,
        "-I",
        "-S",
        witness.__file__,
        *(str(int(number)) for number in numbers),
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        assert process.stdout
        process.stdout.read(1)
        yield process


@contextlib.contextmanager
def catching(passes_on: bool) -> Iterator[Signals]:
    """Without `passes_on`, as in a trial, our own handlers stay. A signal that is ignored stays so for the program."""
    if not psutil.POSIX:
        yield Signals(None)
        return
    numbers = [
        number
        for number in _numbers(_PASSED_ON)
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    ]
    if not passes_on or threading.current_thread() is not threading.main_thread():
        numbers = []
    with _witness([signal.SIGINT, *numbers]) as process, contextlib.ExitStack() as handlers:
        signals = Signals(process)
        for number in numbers:
            handlers.callback(signal.signal, number, signal.signal(number, signals.keep))
        yield signals
