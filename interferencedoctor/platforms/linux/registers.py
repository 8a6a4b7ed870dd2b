"""A tiny process that reads threads' registers.

It is a process of its own because a tracer's stops would reach whoever waits for the program.

`registers.py circles TID ...` looks again and again, and exits with 0 if each thread shows only a
few states: a thread at work has a counter or a pointer that moves.
`registers.py place TID` prints the address that a thread stands at.
"""

import ctypes
import os
import platform
import signal
import subprocess
import sys
import time
from collections.abc import Iterable

_SEIZE, _INTERRUPT, _GET_REGISTERS, _CONTINUE = 0x4206, 0x4207, 0x4204, 7
_GENERAL, _FLOATING = 1, 2
_ANY_THREAD = 0x40000000
_LOOKS, _FEW = 60, 20
_PATIENCE = 3  # seconds
_SIGNAL_AT_PARENTS_DEATH = 1
_PROGRAM_COUNTER = {"x86_64": 16, "aarch64": 32}  # among the general registers


def _traced(*words: object) -> bytes | None:
    """Run this file and return its output, or None if it fails, as where it may not trace.

    The kernel ends the tracing when the tracer ends.
    """
    command = [sys.executable, "-I", "-S", __file__, *map(str, words)]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout


def go_in_circles(tids: Iterable[int]) -> bool:
    return _traced("circles", *tids) is not None


def instruction_pointer(tid: int) -> int:
    """Return the address that a thread stands at, or 0 if it cannot be read."""
    return int(_traced("place", tid) or 0)


def _ptrace(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if ctypes.CDLL(None).ptrace(*map(ctypes.c_long, (request, tid, address, data))):
        sys.exit(2)


def _registers(tid: int, kind: int) -> bytes:
    values = ctypes.create_string_buffer(1024)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(values), len(values))
    _ptrace(_GET_REGISTERS, tid, kind, ctypes.addressof(vector))
    return values.raw


def _state(tid: int) -> bytes:
    """Stop a thread for a moment, and return its registers."""
    _ptrace(_INTERRUPT, tid)
    _, status = os.waitpid(tid, _ANY_THREAD)
    state = _registers(tid, _GENERAL) + _registers(tid, _FLOATING)
    is_our_stop = status >> 16
    pending_signal = 0 if is_our_stop else os.WSTOPSIG(status)
    _ptrace(_CONTINUE, tid, 0, pending_signal)
    return state


def _circles(tid: int) -> bool:
    _ptrace(_SEIZE, tid)
    states = set()
    used = 0
    for _ in range(_LOOKS):
        # A thread that got no CPU meanwhile would show the same state too.
        while _cpu_time(tid) == used:
            time.sleep(0.004)
        states.add(_state(tid))
        if len(states) > _FEW:
            return False
        time.sleep(0.002)
        used = _cpu_time(tid)
    return True


def _cpu_time(tid: int) -> int:
    with open(f"/proc/{tid}/task/{tid}/schedstat") as file:
        return int(file.read().split()[0])


def _place(tid: int) -> int:
    _ptrace(_SEIZE, tid)
    registers = memoryview(_state(tid)).cast("Q")
    return registers[_PROGRAM_COUNTER[platform.machine()]]


def _limit_own_life() -> None:
    """End with the doctor, and in any case soon.

    A thread that has died or gone to sleep would be polled for ever.
    """
    arguments = (_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL, 0, 0, 0)
    ctypes.CDLL(None).prctl(*map(ctypes.c_long, arguments))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(_PATIENCE)


if __name__ == "__main__":
    _limit_own_life()
    question, *threads = sys.argv[1:]
    if question == "place":
        print(_place(int(threads[0])))
    else:
        sys.exit(not all(_circles(int(tid)) for tid in threads))
