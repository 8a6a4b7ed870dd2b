"""Has the kernel note where some threads are as they run. No thread is stopped, or can tell."""

import ctypes
import errno
import mmap
import os
import platform
import struct
from collections.abc import Collection

_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "s390x": 331}
_PERIOD = 4_000_000  # nanoseconds of a thread's CPU time between two samples
_SOFTWARE, _CPU_CLOCK, _ADDRESS_ONLY, _CLOSE_ON_EXEC = 1, 0, 1, 8
_USER_MODE_ONLY = 0b1100000  # which is all that an ordinary user may ask for
_ATTRIBUTES = struct.pack(
    "IIQQQQQ80x", _SOFTWARE, 128, _CPU_CLOCK, _PERIOD, _ADDRESS_ONLY, 0, _USER_MODE_ONLY
)
_RING = 2 * mmap.PAGESIZE  # holds two seconds
_HEAD, _TAIL = 1024, 1032  # where the page before the ring says how far it is written, and read
_SAMPLE = 9  # the type of a record


def _open(tid: int) -> int:
    if platform.machine() not in _OPEN:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    libc = ctypes.CDLL(None, use_errno=True)
    any_cpu = no_group = -1
    numbers = map(ctypes.c_long, (tid, any_cpu, no_group, _CLOSE_ON_EXEC))
    attributes = ctypes.create_string_buffer(_ATTRIBUTES)
    descriptor: int = libc.syscall(_OPEN[platform.machine()], attributes, *numbers)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _drained(pages: mmap.mmap) -> list[int]:
    head, tail = struct.unpack_from("QQ", pages, _HEAD)
    unrolled = 2 * pages[mmap.PAGESIZE :]
    addresses = []
    while tail < head:
        kind, size, address = struct.unpack_from("I2xHQ", unrolled, tail % _RING)
        if kind == _SAMPLE:
            addresses.append(address)
        tail += size or _RING
    struct.pack_into("Q", pages, _TAIL, head)
    return addresses


class PerfEvents:
    def __init__(self) -> None:
        self._rings: dict[int, mmap.mmap] = {}  # by thread

    def follow(self, tid: int) -> None:
        if tid in self._rings:
            return
        descriptor = _open(tid)
        try:
            self._rings[tid] = mmap.mmap(descriptor, mmap.PAGESIZE + _RING)
        finally:
            os.close(descriptor)

    def keep_only(self, tids: Collection[int]) -> None:
        for tid in self._rings.keys() - tids:
            self._rings.pop(tid).close()

    def addresses(self) -> dict[int, list[int]]:
        return {tid: _drained(pages) for tid, pages in self._rings.items()}
