"""What POSIX systems share."""

import contextlib
import fcntl
import os
import resource
import signal
import stat

import psutil

from .interface import System
from .readings import OpenFile, Spent


class Posix(System):
    can_fork = True
    has_posix_signals = True
    has_posix_shell = True
    adds_up_childrens_time = True

    interrupt_signal = signal.SIGINT
    kill_signal = signal.SIGKILL

    def has_our_user(self, process: psutil.Process) -> bool:
        return process.uids().real == os.getuid()

    def spent_by_children(self) -> Spent:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        faults = usage.ru_minflt + usage.ru_majflt
        return Spent(usage.ru_utime + usage.ru_stime, usage.ru_stime, faults)

    def set_frozen(self, leader: int, frozen: bool) -> None:
        os.killpg(leader, signal.SIGSTOP if frozen else signal.SIGCONT)

    def path_of_descriptor(self, number: int) -> str:
        return os.readlink(f"/proc/self/fd/{number}")

    def inherited_files(self) -> list[OpenFile]:
        if not os.path.isdir("/dev/fd"):
            return []
        files = []
        for number in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):
                file = self._inherited_file(number)
                if file:
                    files.append(file)
        return files

    def _inherited_file(self, number: int) -> OpenFile | None:
        if number <= 2 or not os.get_inheritable(number):
            return None
        mode = os.fstat(number).st_mode
        flags = fcntl.fcntl(number, fcntl.F_GETFL)
        is_writable_file = stat.S_ISREG(mode) and flags & (os.O_WRONLY | os.O_RDWR)
        if not (is_writable_file or stat.S_ISDIR(mode)):
            return None
        path = self.path_of_descriptor(number)
        if not os.path.exists(path):
            return None
        return OpenFile(number, path, flags, os.lseek(number, 0, os.SEEK_CUR))
