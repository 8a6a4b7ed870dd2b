"""Another profiler's table."""

from typing import Literal

from msgspec import Struct

from .base import Location

Side = Literal["cpu", "gpu", "wait"]  # `wait`: the CPU waits for the GPU
_MOST_UNREAD = 20  # lines that a report quotes; the rest are only counted


class Like(Struct, frozen=True):
    """The rows that do like work, in milliseconds a call."""

    kind: str  # empty: the row has too few of its kind, so these are all the other rows
    count: int
    median_ms: float
    expected_ms: float  # the median, allowing for this row's larger work


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    name: str
    ms: float  # over all its calls, without nested rows
    id: int | None = None
    kind: str = ""  # rows of one kind do like work
    calls: int = 1
    nested: int = 0  # how many of the calls another operator made
    scope: bool = False  # a label or a Python frame around operators
    side: Side = "cpu"
    work: float | None = None  # MFLOPs, where given
    operations: int = 1  # calls, subscripts and operators in a line of source
    group: str = ""  # the function that a line belongs to
    location: Location | None = None
    like: Like | None = None

    @property
    def call_ms(self) -> float:
        return self.ms / max(self.calls, 1)


class Function(Struct, frozen=True):
    name: str
    ms: float  # with the functions that it calls
    calls: int
    hits: int
    caller: str | None = None  # another function of the profile

    @property
    def call_ms(self) -> float:
        return self.ms / max(self.calls, 1)


class Part(Struct, frozen=True):
    """A run, a thread, a model or a total that the file holds beside others."""

    name: str
    ms: float
    use: Literal["counted", "clock", "unused", "unexamined"] = "counted"


class Profile(Struct, kw_only=True):
    """Times cover all the runs, except `wall_ms`, which is the clock's time for one."""

    file: str = ""
    format: str
    rows: list[Row] = []  # the costliest, where there are very many
    row_count: int = 0
    total_ms: float = 0  # nested and overlapping rows count once
    # Where rows are on a GPU: how long each side was at work. The CPU's waits are in neither.
    gpu_ms: float = 0
    cpu_ms: float = 0
    stated_total_ms: float | None = None
    wall_ms: float | None = None
    runs: int = 1
    wall_covers_all_runs: bool = False  # it was given for them all, and divided
    parts: list[Part] = []
    other_tables: list[str] = []  # formats that the file also holds
    missing_ids: list[int] = []  # the first, where there are very many
    missing_count: int = 0
    excerpt: bool = False
    unread: list[str] = []  # likewise
    unread_count: int = 0
    functions: list[Function] = []

    @property
    def has_other_models(self) -> bool:
        return any(part.use == "unexamined" for part in self.parts)

    @property
    def clock(self) -> tuple[str, float] | None:
        """The name and the time of the clock to compare one run with.

        That is --wall, or else a total that the file gives apart from the rows.
        """
        if self.has_other_models:
            return None
        if self.wall_ms:
            return "the wall clock", self.wall_ms
        for part in self.parts:
            if part.use == "clock":
                return part.name, part.ms
        return None

    @property
    def accounted_ms(self) -> float:
        """What the profiler saw of one run. Its own total stands in where rows were left out."""
        ms = self.total_ms
        if self.excerpt or self.unread_count or not self.rows:
            ms = max(ms, self.stated_total_ms or 0)
        return ms / max(self.runs, 1)

    def note_unread(self, line: int, text: str) -> None:
        """Count a line that could not be read, and keep the start of the first few."""
        self.unread_count += 1
        if len(self.unread) < _MOST_UNREAD:
            squeezed = " ".join(text[:400].split())
            self.unread.append(f"line {line}: {squeezed[:160]}")
