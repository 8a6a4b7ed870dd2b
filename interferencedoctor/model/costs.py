"""Where time went: the lines of a watched program, and the rows of another profiler's table."""

from __future__ import annotations

from msgspec import Struct

from .base import Location


class ShapeCost(Struct, frozen=True):
    shape: str
    first_ms: float
    steady_ms: float | None


class Line(Struct, frozen=True, kw_only=True):
    """One line of the user's code. Times leave out the user's own functions that it calls."""

    location: Location
    source: str
    call: str = ""
    library: str | None = None
    native: bool = False
    is_import: bool = False
    hits: int
    total_ms: float
    first_ms: float
    median_ms: float
    steady_ms: float | None = None  # the median without the first hit
    slow_steady_ms: float | None = None  # the 90th percentile without the first hit
    shapes: list[ShapeCost] = []
    caller_busy: float = 1  # the share of the time that the calling thread ran
    helpers: dict[str, float] = {}  # by library, the CPUs' worth of its threads that worked meanwhile
    queued_by: Location | None = None  # the earlier line after which those threads went to work
    operations: int = 1  # native calls and operators in the source


class Program(Struct, kw_only=True):
    command: list[str]
    pid: int | None = None
    exit_code: int | None = None
    seconds: float = 0
    ended: str = ""  # how, in words
    stacks: dict[str, list[str]] = {}


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    ms: float  # without nested rows
    id: int | None = None
    kind: str = ""  # rows of one kind do like work
    calls: int = 1
    work: float | None = None  # MFLOPs, where given
    group: str = ""  # the function that a line belongs to
    location: Location | None = None


class Function(Struct, frozen=True):
    name: str
    ms: float
    calls: int
    hits: int


class Profile(Struct, kw_only=True):
    file: str = ""
    format: str
    rows: list[Row] = []  # the costliest, where there are very many
    row_count: int = 0
    total_ms: float = 0
    stated_total_ms: float | None = None
    wall_ms: float | None = None
    runs: int = 1
    missing_ids: list[int] = []
    excerpt: bool = False
    unread: list[str] = []
    unread_count: int = 0
    functions: list[Function] = []
