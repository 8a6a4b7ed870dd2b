"""What differs between reports."""

from typing import Literal

from msgspec import Struct

from .costs import Line
from .report import Outcome

Kind = Literal["finding", "limit", "variable", "version", "host"]
KINDS: tuple[Kind, ...] = ("finding", "limit", "variable", "version", "host")


class Group(Struct):
    """Reports that agree in every trait."""

    number: int
    verdict: Outcome
    findings: list[str]
    reports: list[str] = []
    slowdowns: dict[str, tuple[float, float]] = {}  # by finding, the least and the greatest ratio


class Value(Struct):
    value: str | None  # null: absent
    reports: int = 0
    groups: list[int] = []


class Difference(Struct):
    kind: Kind
    name: str
    values: list[Value]
    # For a finding: the traits whose value alone says whether a report has it.
    tells_apart: list[str] = []


class Shift(Struct):
    """A trait in the first of two reports, and in the second. Null: absent."""

    kind: Kind
    name: str
    old: str | None
    new: str | None


class LineShift(Struct):
    """A line that both runs have, by its file's name and its text."""

    old: Line
    new: Line


class Differences(Struct):
    schema_version: int
    reports: int
    groups: list[Group]
    differences: list[Difference]
    not_scanned: dict[str, str] = {}  # nodes of a fleet, with the reasons
    not_read: list[str] = []  # why, for each file that is no report
    # For exactly two reports, in the order given.
    shifts: list[Shift] = []
    lines: list[LineShift] = []
    seconds: tuple[float, float] | None = None  # of their programs
