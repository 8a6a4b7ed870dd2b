"""Another profiler's table."""

from typing import Literal

from msgspec import Struct

from .base import Location

# `wait`: the CPU waits for the GPU. `overhead`: the CPU works for the profiler.
Side = Literal["cpu", "gpu", "wait", "overhead"]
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
    sums_all_rows: bool = False  # `total_ms` is the file's, and covers the rows that it leaves out
    ranking: list[Row] = []  # the sums by operator, where the file gives them beside its rows
    # Where rows are of several sides: how long each was at work. Waits and overhead are in neither.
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
    def lacks_rows(self) -> bool:
        """Whether `total_ms` may leave out rows that the profiler saw."""
        return bool(self.excerpt or self.unread_count) and not self.sums_all_rows

    @property
    def least_cpu_ms(self) -> float:
        """The CPU's work at least. The rows that an excerpt leaves out may be waits for the GPU."""
        if not self.excerpt:
            return self.cpu_ms
        shown_ms = sum(row.ms for row in self.rows if row.side == "cpu")
        return max(shown_ms, self.cpu_ms - self.gpu_ms)

    def whole_ms(self, side: Side = "cpu") -> float:
        """Return the time that the share of a row of this side is of: the total in the file.

        Rows of several threads may add up to more than that, and then their sum is taken.
        """
        rows = [row for row in self.rows if (row.side == "gpu") == (side == "gpu")]
        if side == "gpu":
            total_ms = self.gpu_ms
        elif self.gpu_ms:
            total_ms = self.cpu_ms + sum(row.ms for row in rows if row.side != "cpu")
        else:
            total_ms = max(self.total_ms, self.stated_total_ms or 0)
        return max(total_ms, sum(row.ms for row in rows))

    @property
    def accounted_ms(self) -> float:
        """What the profiler saw of one run. Its own total stands in where rows were left out."""
        ms = self.total_ms
        if self.lacks_rows or not self.rows:
            ms = max(ms, self.stated_total_ms or 0)
        return ms / max(self.runs, 1)

    def note_unread(self, line: int, text: str) -> None:
        """Count a line that could not be read, and keep the start of the first few."""
        self.unread_count += 1
        if len(self.unread) < _MOST_UNREAD:
            squeezed = " ".join(text[:400].split())
            self.unread.append(f"line {line}: {squeezed[:160]}")
