"""What an operating system tells of threads, stacks, files and memory."""

import os
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..model.loading import Route


@dataclass(frozen=True)
class ThreadSample:
    """One thread at one moment. Times are in seconds."""

    tid: int
    name: str = ""
    state: str = ""
    mask: frozenset[int] = frozenset()
    started: float = 0  # since boot
    cpu: float = 0
    system: float = 0  # the part of `cpu` spent in the kernel
    wait: float = 0  # for a CPU
    forced: int = 0  # context switches
    voluntary: int = 0
    faults: int = 0  # of pages

    def since(self, earlier: "ThreadSample | None") -> "ThreadSample":
        """Return this sample with its counters starting from an earlier one."""
        if earlier is None:
            return self
        return replace(
            self,
            cpu=self.cpu - earlier.cpu,
            system=self.system - earlier.system,
            wait=self.wait - earlier.wait,
            forced=self.forced - earlier.forced,
            voluntary=self.voluntary - earlier.voluntary,
            faults=self.faults - earlier.faults,
        )


@dataclass(frozen=True)
class Frame:
    name: str
    file: str  # the source file, or for a native frame the shared object
    line: int = 0
    native: bool = False

    def __str__(self) -> str:
        if self.native:
            return f"{self.name} ({os.path.basename(self.file)})"
        return f"{self.name} ({self.file}:{self.line})"


@dataclass(frozen=True)
class Wait:
    """A thread's wait for another thread, as opposed to one for input, a child or the clock."""

    target: tuple[int, ...] = ()  # tells one wait from the next, if it is known
    has_timeout: bool = False
    is_private: bool = False  # no other process can end it


@dataclass(frozen=True)
class OpenFile:
    """A descriptor of ours. Through it a run could change a real file, whatever it sees by name."""

    number: int
    path: str
    flags: int
    offset: int

    def reopen(self, path: str) -> None:
        """Put another file under this number, in the calling process."""
        descriptor = os.open(path, self.flags)
        os.lseek(descriptor, self.offset, os.SEEK_SET)
        os.dup2(descriptor, self.number)
        os.close(descriptor)


class Lookup(NamedTuple):
    """One search of the dynamic loader's."""

    name: str
    needer: str
    is_linked: bool  # the needer cannot be loaded without it
    path: str = ""  # empty if it found no file
    route: Route | None = None
    via: str = ""  # the variable's folder, or the file that has the RPATH


class CodeMapping(NamedTuple):
    """Executable memory."""

    start: int
    end: int
    base: int  # where the start of its file is mapped
    path: str  # empty for code that was made at run time


class Spent(NamedTuple):
    """What some processes have used."""

    cpu: float = 0  # seconds
    kernel: float = 0  # the part of those that was spent there
    faults: int = 0

    def less(self, other: "Spent") -> "Spent":
        kernel, faults = self.kernel - other.kernel, self.faults - other.faults
        return Spent(max(self.cpu - other.cpu, 0), max(kernel, 0), max(faults, 0))
