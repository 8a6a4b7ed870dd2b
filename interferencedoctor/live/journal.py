"""Reads what the observer in probes/observer wrote about each process. Times are seconds on the monotonic clock."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

Place = tuple[str, int]


class Step(Struct, frozen=True):
    chain: list[str] = []
    libraries: list[str] = []
    place: Place | None = None
    source: str = ""


class SharedObject(Struct, frozen=True):
    path: str
    kind: str | None = None
    blas: str | None = None
    threads: int | None = None


class Event(Struct, frozen=True):
    """`event` says which of the fields apply."""

    event: str
    at: float
    step: Step = Step()
    # start
    pid: int = 0
    parent: int = 0
    forked: bool = False
    place: Place | None = None
    # start, threads, python
    mask: list[int] = []
    tids: list[int] = []
    # change
    kind: str = ""
    subject: str = ""
    before: str | None = None
    after: str | None = None
    # objects
    objects: list[SharedObject] = []
    # exception; `name` also for a file of the user's and for the import of a library
    name: str = ""
    message: str = ""
    stack: list[tuple[str, str, int]] = []
    # end
    traced: bool = True


def cpus_in(bits: str) -> frozenset[int]:
    number = int(bits, 16)
    return frozenset(cpu for cpu in range(number.bit_length()) if number >> cpu & 1)


class Sample(Struct, frozen=True):
    """One hit of a line. Masks are bits, in hexadecimal; that of a thread that hardly ran is empty."""

    at: float
    wall: float
    caller: tuple[float, float]  # running, waiting to run
    mask: str
    threads: list[tuple[int, float, float, str]]  # id, running, waiting, mask
    awake: list[int]  # threads that were at work already
    first: bool
    earlier: list[tuple[str, Place]]  # for each library, the last line to call it; latest first


class Site(Struct, frozen=True):
    place: Place
    function: str
    calls: int  # of that function
    source: str
    call: str
    libraries: list[str]
    imports: list[str]
    operations: int
    hits: int
    total: float
    first: float
    timings: list[tuple[float, float]]  # when, and how long; without the first hit
    samples: list[Sample]
    shapes: dict[str, list[float]]

    @property
    def steady(self) -> float:
        """The mean without the first hit: stalls count, warming up does not."""
        return (self.total - self.first) / (self.hits - 1) if self.hits > 1 else self.total

    @property
    def steady_samples(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.first] or self.samples


@dataclass(eq=False)
class Journal:
    start: Event
    events: list[Event]
    sites: list[Site]

    @property
    def pid(self) -> int:
        return self.start.pid

    def all(self, event: str) -> list[Event]:
        return [each for each in self.events if each.event == event]


def _read(path: Path) -> Journal | None:
    events, sites = [], []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(msgspec.DecodeError):  # the process was killed as it wrote
            events.append(msgspec.json.decode(line, type=Event))
    with contextlib.suppress(OSError, msgspec.DecodeError):
        sites = msgspec.json.decode(path.with_suffix(".lines").read_bytes(), type=list[Site])
    return Journal(events[0], events, sites) if events and events[0].event == "start" else None


def read_journals(folder: Path) -> list[Journal]:
    """In the order that the processes started."""
    return sorted(filter(None, map(_read, folder.glob("*.events"))), key=lambda journal: journal.start.at)
