"""A tiny process that reads threads' registers.

It is a process of its own because a tracer's stops would reach whoever waits for the program.

`tracer.py circles TID ...` looks again and again, and exits with 0 if each thread shows only a
few states: a thread at work has a counter or a pointer that moves.
`tracer.py place TID` prints the address that a thread stands at.

`tracer.py serve` reads a list of threads from each line of its input. It answers with an error's
number or 0, and with the address and the flag for subnormal numbers of each that was running. That
flag would stay raised for good, so it is lowered again. C's `fetestexcept` does not show it.
"""

import contextlib
import ctypes
import json
import os
import platform
import signal
import sys
import time
from collections.abc import Iterator

_SEIZE, _INTERRUPT, _GET_REGISTERS, _SET_REGISTERS = 0x4206, 0x4207, 0x4204, 0x4205
_CONTINUE, _DETACH = 7, 17
_GENERAL, _FLOATING = 1, 2
_ANY_THREAD = 0x40000000
_LOOKS, _FEW = 60, 20
PATIENCE = 3  # seconds
_SIGNAL_AT_PARENTS_DEATH = 1
_PROGRAM_COUNTER = {"x86_64": 16, "aarch64": 32}  # among the general registers
_REGISTERS = 1024  # bytes that are read of each kind
_MXCSR, _DENORMAL_OPERAND = 24, 2  # where it lies among x86-64's floating registers, and its flag
_LIBC = ctypes.CDLL(None, use_errno=True)


def _ptrace(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if _LIBC.ptrace(*map(ctypes.c_long, (request, tid, address, data))):
        raise OSError(ctypes.get_errno(), "ptrace")


def _transfer(request: int, tid: int, kind: int, values: bytes = bytes(_REGISTERS)) -> bytes:
    """Read one kind of a stopped thread's registers, or write them."""
    buffer = ctypes.create_string_buffer(values, len(values))
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    _ptrace(request, tid, kind, ctypes.addressof(vector))
    return buffer.raw[: vector[1]]


@contextlib.contextmanager
def _stopped(tid: int, then: int) -> Iterator[None]:
    _ptrace(_INTERRUPT, tid)
    _, status = os.waitpid(tid, _ANY_THREAD)
    is_our_stop = status >> 16
    pending_signal = 0 if is_our_stop else os.WSTOPSIG(status)
    try:
        yield
    finally:
        _ptrace(then, tid, 0, pending_signal)


def _state(tid: int) -> bytes:
    with _stopped(tid, then=_CONTINUE):
        return _transfer(_GET_REGISTERS, tid, _GENERAL) + _transfer(_GET_REGISTERS, tid, _FLOATING)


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


def _address(tid: int) -> int:
    registers = memoryview(_transfer(_GET_REGISTERS, tid, _GENERAL)).cast("Q")
    return registers[_PROGRAM_COUNTER[platform.machine()]]


def _has_met_subnormals(tid: int) -> bool | None:
    if platform.machine() != "x86_64":
        return None
    registers = bytearray(_transfer(_GET_REGISTERS, tid, _FLOATING))
    if not registers[_MXCSR] & _DENORMAL_OPERAND:
        return False
    registers[_MXCSR] ^= _DENORMAL_OPERAND
    _transfer(_SET_REGISTERS, tid, _FLOATING, bytes(registers))
    return True


def _place(tid: int) -> int:
    _ptrace(_SEIZE, tid)
    with _stopped(tid, then=_DETACH):
        return _address(tid)


def _reading(tid: int) -> tuple[int, bool | None]:
    _ptrace(_SEIZE, tid)
    with _stopped(tid, then=_DETACH):
        return _address(tid), _has_met_subnormals(tid)


def _is_running(tid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{tid}/task/{tid}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2].startswith(b"R")
    return False


def _serve() -> None:
    signal.alarm(0)
    for line in sys.stdin:
        signal.alarm(PATIENCE)
        refusal, readings = None, []
        for tid in json.loads(line):
            try:
                if _is_running(tid):
                    readings.append((tid, *_reading(tid)))
            except PermissionError as error:  # which a thread that is ending gives too
                refusal = error.errno if _is_running(tid) else refusal
            except (OSError, IndexError, KeyError):  # it has ended, or is of another architecture
                continue
        signal.alarm(0)
        os.write(1, json.dumps([refusal or 0, readings]).encode())


def _limit_own_life() -> None:
    """End with the doctor, and in any case soon.

    A thread that has died or gone to sleep would be polled for ever.
    """
    arguments = (_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL, 0, 0, 0)
    _LIBC.prctl(*map(ctypes.c_long, arguments))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(PATIENCE)


if __name__ == "__main__":
    _limit_own_life()
    question, *threads = sys.argv[1:]
    if question == "serve":
        _serve()
    elif question == "place":
        print(_place(int(threads[0])))
    else:
        sys.exit(not all(_circles(int(tid)) for tid in threads))
