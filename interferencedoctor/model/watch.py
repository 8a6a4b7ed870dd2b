"""A program as `run` or `attach` watched it. Times are seconds from the start of the watch."""

from typing import Literal

from msgspec import Struct

from .base import Location, Mask
from .code import Code
from .failure import Failure

CALLERS = -1  # in place of a pool's index in `Watch.pools`: the threads that Python started
Stop = Literal[
    "budget", "duration", "hang", "interrupt", "overrun", "outrun", "served", "vanished",
    "loop",  # it is a long job, of which enough had been seen
]  # fmt: skip


class Process(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pid: int
    parent: int = 0
    started: float = 0
    script: str = ""  # the first file of the user's that it ran, unless it was forked
    program: str = ""  # the name of its executable, if it is not a Python
    forked: bool = False
    forked_at: Location | None = None
    fork_source: str = ""
    forked_by: str = ""  # the package that called `fork`
    # The file that forks asks multiprocessing for that start method by name.
    fork_named: bool = False
    # What the observer inside it could do.
    # `displaced`, in older reports: another tool took its place.
    lines: Literal["traced", "displaced", "unobserved", "lost", "outside"] = "outside"
    dropped_events: int = 0  # kinds of event of which there were too many to keep
    importing: bool = False  # a library, when the watch ended
    outlived: bool = False  # still there when the watch of its program ended
    joining: bool = False  # its main thread waited for another thread
    seen_in: dict[str, int] = {}  # by library, how often a Python thread was found inside it
    seen_at: Location | None = None


class Pool(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Threads that one step of native code started."""

    pid: int
    size: int
    step: str
    owner: str | None = None
    location: Location | None = None
    at_import: bool = False
    started: float = 0
    mask: Mask = ""  # of the thread that started them

    def __str__(self) -> str:
        owner = f"{self.owner}: " if self.owner else ""
        where = f" ({self.location.within_file})" if self.location else ""
        return owner + self.step + where

    @property
    def described(self) -> str:
        """Words that follow "those of", in a sentence about threads."""
        started = self.step
        if self.location:
            started = f"`{self.step}` at {self.location.within_file}"
        return f"{self.owner}, from {started}" if self.owner else started


class Load(Struct, frozen=True, array_like=True):
    """What those threads of one pool that share a mask did in a window."""

    pid: int
    pool: int
    mask: Mask
    working: int
    running: float
    waiting: float
    forced_switches: int
    sleeps: int
    kernel: float = 0  # the part of `running` that was spent there
    faults: int = 0


class Window(Struct, frozen=True, array_like=True):
    """The time between two looks from outside."""

    at: float
    seconds: float
    periods: int
    throttled_periods: int
    loads: list[Load]
    # GPUs' worth of work, on those that the program uses; null: one of them does not tell.
    gpus_busy: float | None = 0


class Share(Struct, frozen=True, array_like=True):
    """What the threads of one pool did during a hit."""

    pool: int
    running: float
    waiting: float
    mask: Mask  # of those that did work
    queued: bool  # they were at work already, after a call of their library on another line


class Hit(Struct, frozen=True, array_like=True):
    """One execution of a line, with what the calling thread did."""

    at: float
    seconds: float
    running: float
    waiting: float
    mask: Mask
    shares: list[Share]
    others: float = 0  # seconds that the other threads ran: Python's, and any that ended meanwhile


class Site(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One statement of the user's, in one process."""

    pid: int
    location: Location
    source: str
    call: str = ""
    libraries: list[str] = []  # the likeliest worker first
    imports: list[str] = []
    count: int
    estimated: bool = False  # its time was sampled, and its count is worked out from that
    # No hit was timed: `count` and `timings` are of samples, and `hits` are single moments.
    sampled: bool = False
    in_loop: bool = False  # of a sampled line, which may repeat however few its samples are
    opaque: bool = False  # it works on local variables, whose library is not known
    total: float
    first: tuple[float, float]  # when its first hit ended, and how long that took
    timings: list[tuple[float, float]] = []  # the same for a spread of the later hits
    hits: list[Hit] = []  # a spread, without the first if there are others

    @property
    def library(self) -> str | None:
        return self.libraries[0] if self.libraries else None

    @property
    def is_repeated(self) -> bool:
        return self.in_loop or (self.count > 1 and not self.sampled)

    @property
    def workload(self) -> str:
        return self.call or self.source[:60]

    @property
    def hit_ms(self) -> float | None:
        return None if self.sampled else 1000 * self.steady

    @property
    def steady(self) -> float:
        """The mean without the first hit: stalls count, warming up does not."""
        if self.count < 2:
            return self.total
        return (self.total - self.first[1]) / (self.count - 1)


class Origin(Struct, frozen=True, kw_only=True):
    """What shows, from outside, where a live process got its mask."""

    parents_mask: Mask
    cpuset: Mask = ""
    launcher: str = ""  # a tool that sets masks, and that it was started through
    direct: bool = False  # nothing ran between its parent and itself
    is_caller: bool = False  # it started the doctor, and so was waiting for it


class Watch(Struct, frozen=True, kw_only=True):
    exit_code: int | None = None  # null: it was stopped, or runs on
    stopped: Stop | None = None
    used: list[str] = []  # the native libraries that the user's own lines brought in, in order
    processes: list[Process] = []
    pools: list[Pool] = []
    windows: list[Window] = []
    sites: list[Site] = []
    code: list[Code] = []  # the costliest first
    memory_mb: float = 0  # the most that its processes were seen to hold at once
    arenas: int = 0  # the heaps that malloc kept for threads, when those were largest
    arenas_mb: float = 0
    failures: list[Failure] = []  # in any process or thread
    origin: Origin | None = None
    said: str = ""  # what it printed just before it failed
    load_code: int | None = None  # the exit code of --load
    check_code: int | None = None  # and of --check
    unserved: bool = False  # it ended before the client of --load did

    @property
    def is_of_caller(self) -> bool:
        return bool(self.origin and self.origin.is_caller)

    @property
    def was_cut_off(self) -> bool:
        """Whether the doctor stopped it in the midst of its work, so its time tells nothing."""
        return self.stopped in ("duration", "loop")

    @property
    def succeeded(self) -> bool:
        ended_well = self.exit_code == 0 or self.was_cut_off or self.stopped == "served"
        return ended_well and not (
            self.failures or self.load_code or self.check_code or self.unserved
        )

    @property
    def scripts(self) -> list[str]:
        return list(dict.fromkeys(process.script for process in self.processes if process.script))

    def process(self, pid: int | None) -> Process:
        return next(
            (process for process in reversed(self.processes) if process.pid == pid),
            Process(pid=pid or 0),
        )

    def pool(self, number: int) -> Pool:
        known = 0 <= number < len(self.pools)
        return self.pools[number] if known else Pool(pid=0, size=0, step="other threads")

    def heirs(self, pid: int | None, since: float) -> list[int]:
        """A process, and the descendants that it started after that time."""
        found = [pid or 0]
        for process in self.processes:
            if process.started > since and process.parent in found:
                found.append(process.pid)
        return found
