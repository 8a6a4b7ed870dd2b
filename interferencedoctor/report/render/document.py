"""What a report says, apart from how it looks.

`content` builds these blocks, and each format writes them out. Every string here is plain text and
may come from a library, a path or a program: the formats escape all of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ...model.base import Severity
from .text import LONGEST_LINE, joined

Tone = Literal["error", "warning", "note", "good", "quiet", "plain"]
T = TypeVar("T")


@dataclass(frozen=True)
class Code:
    """Lines to paste, or to read as they are. Never wrapped."""

    text: str
    language: Literal["sh", "powershell", "python", "requirements", "text"] = "text"


@dataclass(frozen=True)
class Fact:
    """A statement. Neighbours with one label read as a list under it."""

    label: str
    text: str
    tone: Tone = "plain"
    code: Sequence[Code] = ()


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Items:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    facts: Sequence[Fact]


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]  # may be none
    rows: Sequence[Sequence[str]]
    numeric: frozenset[str] = frozenset()


Block = Paragraph | Items | Facts | Code | Table


@dataclass(frozen=True)
class Section:
    title: str  # our own words, always
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Card:
    """One finding: what is slow and what did it, how we know, and what to do.

    A format may fold the proof away.
    """

    rank: int
    severity: Severity
    title: str
    id: str
    effect: Sequence[Fact]
    proof: Sequence[Fact]
    remedy: Sequence[Fact]


@dataclass(frozen=True)
class Limits:
    """How much a format has room for. What is left out is always counted."""

    findings: int
    # Findings beyond these (errors: beyond twice as many) get only their worst measurement and
    # their best fix.
    in_full: int
    rows: int  # of a table or a list
    facts: int  # of one kind, in one finding
    frames: int
    # The format can fold things away, so even a scan's notes and threads are worth giving.
    roomy: bool = False
    shows_cure: bool = True  # in a section of its own
    brief: bool = False  # the answer alone; --details has the rest


def first(items: Sequence[T], most: int) -> tuple[Sequence[T], str]:
    """Return the items that there is room for, and words for the rest."""
    if len(items) <= most:
        return items[:most], ""
    return items[:most], f"... and {len(items) - most:,} more"


def items(texts: Sequence[str], most: int) -> list[Block]:
    if not texts:
        return []
    shown, rest = first(texts, most)
    return [Items([*shown, rest] if rest else shown)]


def verbatim(lines: Sequence[str], most: int) -> Code:
    shown, rest = first(lines, most)
    return Code(joined(*(text[:LONGEST_LINE] for text in shown), rest, by="\n"))


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> list[Block]:
    """Build a table without its empty columns. A header that starts with `>` heads figures."""
    shown, rest = first(rows, most)
    used = [column for column in range(len(headers)) if any(row[column] for row in shown)]
    if not used:
        return []
    names = [headers[column].lstrip(">") for column in used]
    numeric = frozenset(header[1:] for header in headers if header.startswith(">"))
    body = Table(names, [[row[column] for column in used] for row in shown], numeric)
    return [body, Paragraph(rest, "quiet")] if rest else [body]


def labelled(facts: Sequence[Fact]) -> list[tuple[str, list[Fact]]]:
    """Group neighbouring facts that share a label."""
    runs: list[tuple[str, list[Fact]]] = []
    for fact in facts:
        if not runs or runs[-1][0] != fact.label:
            runs.append((fact.label, []))
        runs[-1][1].append(fact)
    return runs
