"""Reads what probes/observer wrote about each process. Times are on the monotonic clock."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from ...inventory.refusals import Cause
from ...model.observations import ChangeKind
from ...platforms.os_errors import tolerated
from ..workers.worker import SharedObject

Place = tuple[str, int]


class Step(Struct, frozen=True):
    chain: list[str] = []
    libraries: list[str] = []
    place: Place | None = None
    source: str = ""
    estimated: bool = False  # it is a stretch that was only sampled, or its likeliest line
    candidates: list["Step"] = []  # the lines of that stretch
    seen: float | None = None  # when this line, or a later one of its stretch, was first sampled
    # estimates.py fills these in.
    span: tuple[int, int] | None = None  # the first and the last of them
    suspects: list[str] = []  # where several libraries could have made the change


class Python(Struct, frozen=True):
    """An interpreter, as a process started with it."""

    executable: str = ""
    version: str = ""
    prefix: str = ""
    base_prefix: str = ""
    path: list[str] = []
    variables: dict[str, str] = {}
    program: str = ""  # the file that the process runs


class Event(Struct, frozen=True):
    """One line of a journal. `event` says which of the fields apply."""

    event: str
    at: float
    step: Step = Step()
    # start
    pid: int = 0
    parent: int = 0  # past any launcher
    launcher: int = 0  # the process that stands for this one to its parent, as in a venv on Windows
    forked: bool = False
    helper: bool = False  # it does the housekeeping of multiprocessing
    python: Python | None = None
    place: Place | None = None
    # start, threads, python, origin
    mask: list[int] = []
    tids: list[int] = []
    alive: list[int] = []  # threads of native code that were there before
    # change; `before` also for the float mode in which threads started
    kind: ChangeKind | None = None
    subject: str = ""
    before: str | None = None
    after: str | None = None
    # objects
    objects: list[SharedObject] = []
    # exception, thread_exception. `name` is also that of an import or a package, of the package
    # that forked, of the shared object that threads began in, or of a file of the user's, whose
    # text is `message`.
    name: str = ""
    message: str = ""
    stack: list[tuple[str, str, int]] = []
    uncaught: bool = False  # it ended its thread; if not, native code printed it and went on
    causes: list[Cause] = []
    folders: list[str] = []  # that the program has added to the search for DLLs
    # limited: the libraries whose source sets the thread count of `subject`, which was 1 at the end
    names: list[str] = []
    # end
    displaced: bool = False  # another tool has taken the trace function of a trial
    cpu: float = 0  # seconds
    memory_mb: float = 0  # at its peak


def cpus_in(bits: str) -> frozenset[int]:
    number = int(bits, 16)
    return frozenset(cpu for cpu in range(number.bit_length()) if number >> cpu & 1)


class Sample(Struct, frozen=True):
    """One hit of a line. Masks are hexadecimal bits, and empty for a thread that hardly ran."""

    at: float
    wall: float
    caller: tuple[float, float]  # running, waiting to run
    others: float  # running, of the threads that are not listed
    mask: str
    threads: list[tuple[int, float, float, str]]  # id, running, waiting, mask
    awake: list[int]  # threads that were at work already
    first: bool
    earlier: list[tuple[str, Place]]  # for each library, the last line to call it; latest first


class Site(Struct, frozen=True):
    place: Place
    function: str
    source: str
    call: str
    libraries: list[str]
    opaque: bool
    repeats: bool
    imports: list[str]
    operations: int
    hits: int
    total: float
    first: float
    first_at: float
    first_busy: float
    timed: int  # of the hits; with none, each sighting by the sampler stands for a hit
    estimated: bool
    timings: list[tuple[float, float]]  # when, and how long; without the first hit
    samples: list[Sample]
    shapes: dict[str, list[float]]

    @property
    def steady_samples(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.first] or self.samples


@dataclass(eq=False)
class Journal:
    start: Event
    events: list[Event]
    sites: list[Site]
    whole: bool  # no write has failed
    position: Step  # where it was last seen; `chain` holds a package that it was importing
    was_signalled: bool  # by the program

    @property
    def pid(self) -> int:
        return self.start.pid

    @property
    def lacks_its_end(self) -> bool:
        """Whether it should have told of its end. A bare fork's child mostly calls `os._exit`."""
        tells_end = not self.start.forked or self.start.name == "multiprocessing"
        return tells_end and not self.all("end")

    def is_importing(self, at: float) -> bool:
        """Tell whether it was importing a library at that time."""
        marks = [event for event in self.events if event.event in ("import", "imported")]
        earlier = [event.event for event in marks if event.at < at]
        return earlier[-1:] == ["import"]

    def all(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.event == kind]


def _read(path: Path) -> Journal | None:
    events, sites, position = [], [], Step()
    with tolerated("journals"):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(msgspec.DecodeError):  # the process was killed as it wrote
                events.append(msgspec.json.decode(line, type=Event))
        with contextlib.suppress(msgspec.DecodeError):
            sites = msgspec.json.decode(path.with_suffix(".lines").read_bytes(), type=list[Site])
    with tolerated("journals"), contextlib.suppress(msgspec.DecodeError):
        latest = path.with_suffix(".position").read_bytes().partition(b"\n")[0]
        position = msgspec.json.decode(latest, type=Step)
    if not events or events[0].event != "start":
        return None
    start = events[0]
    return Journal(
        start=start,
        events=events,
        sites=sites,
        whole=path.with_suffix(".whole").exists(),
        position=position,
        was_signalled=path.with_name(f"{start.pid}.signalled").exists(),
    )


def journal_writers(folder: Path) -> set[int]:
    return {int(path.name.partition("-")[0]) for path in folder.glob("*.events")}


def read_journals(folder: Path) -> list[Journal]:
    """Read all the journals, in the order that their processes started."""
    journals = filter(None, map(_read, folder.glob("*.events")))
    return sorted(journals, key=lambda journal: journal.start.at)
