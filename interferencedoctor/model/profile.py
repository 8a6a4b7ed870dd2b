"""Another profiler's table."""

from __future__ import annotations

from msgspec import Struct

from .base import Location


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
