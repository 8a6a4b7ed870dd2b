"""Reads the text that line_profiler, kernprof -v and %lprun print."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..errors import UsageError
from ..model.base import Location
from ..model.profile import Function, Row
from .quantities import NUMBER, number, unit_ms
from .table import Table

_ROW = re.compile(
    rf"(\d{{1,9}}) ({NUMBER}) ({NUMBER}) ({NUMBER})(?: (\d{{1,3}}[.,]\d+))?(?: (.*))?"
)
_NOT_RUN = re.compile(r"(\d{1,9})(?: (.*))?")
_DAMAGED = re.compile(
    r"\d+(?: [^-+*/%<>=#&|a-z]| -?\d|$| \S+ [\d.]+ [\d.]+)|\S+ [\d.]+ [\d.]+ [\d.]+"
)
_TIME = re.compile(rf"(Timer unit|Total time): ({NUMBER}) ?(\w*)")
_NAME = re.compile(r"File: (.+)|Function: (\S+) at line \d+")
_MARGIN = re.compile(
    r"Line # Hits Time|[\d.]+ seconds - |Could not find file|Wrote profile results"
)
_DEF = re.compile(r"(?:async )?def (\w+)")
_WITH_DEF = 3  # percent: a def starts a new function once the last is all but complete
_MOST_PERCENT = 102  # of one function's lines together, whose shares are rounded
_LONGEST_SOURCE = 200  # characters of a line that a row keeps
_CALL = re.compile(r"\b(\w+)\(")
_OPERATION = re.compile(r"[\w)\]][(\[]| [-+*/@<>]+=? ")
_TRIPLE = "\"{3}|'{3}"
_REPEATS = re.compile(r"^with |\bfor |^while |[(\[{,\\]$")


@dataclass
class _Listing:
    """One function. Until the end of the file, its rows are in timer units."""

    name: str = ""
    file: str = ""
    unit: float | None = None
    total_ms: float | None = None
    rows: list[Row] = field(default_factory=list)
    percent: float = 0
    last_line: int = 0


class LineTable(Table):
    FORMAT = "line_profiler"
    SIGN = re.compile(
        r"Timer unit: |Line # Hits Time|Function: \S+ at line"
        rf"|\d+ \d+ {NUMBER} {NUMBER} \d+[.,]\d\b"
    )

    def __init__(self) -> None:
        super().__init__()
        self.listings = [_Listing()]
        self._open_quote = ""  # of the string that the next line starts in

    def take(self, line: str) -> bool:
        if row := _ROW.fullmatch(line):
            self._add(row)
        elif not_run := _NOT_RUN.fullmatch(line):
            return self._take_source(int(not_run[1]), not_run[2] or "")
        elif time := _TIME.fullmatch(line):
            ms = number(time[2]) * unit_ms(time[3])
            if time[1] == "Timer unit":
                self._next().unit = ms
            else:
                self._next().total_ms = ms
        elif heading := _NAME.fullmatch(line):
            file, function = heading.groups()
            if file:
                self._next().file = file
            else:
                self._next().name = function
        else:
            return bool(_MARGIN.match(line))
        return True

    def _take_source(self, line: int, source: str) -> bool:
        """Take a line with a number and no figures. Return whether it is source that never ran.

        Prose may start with a number too, but that number is out of sequence.
        """
        if self._from_start_of_string(source) == source and _DAMAGED.match(source):
            raise ValueError(source)
        if definition := _DEF.match(source):
            listing = self._listing_at(line, _WITH_DEF)
            listing.name = listing.name or definition[1]
        return line >= self.listings[-1].last_line or source.startswith("@")

    def _from_start_of_string(self, source: str) -> str:
        """Put the opening quote before a line that starts inside a triple-quoted string.

        Without it, redaction would take the line's words for code.
        """
        whole = self._open_quote + source
        outside_strings = re.sub(rf"({_TRIPLE}).*?\1", "", whole)
        unclosed = re.search(_TRIPLE, outside_strings)
        self._open_quote = unclosed[0] if unclosed else ""
        return whole

    def _next(self) -> _Listing:
        """Return the listing that a heading belongs to: a new one, if the last has lines."""
        if self.listings[-1].last_line:
            self._open_quote = ""
            self.listings.append(_Listing(unit=self.listings[-1].unit))
        return self.listings[-1]

    def _listing_at(self, line: int, percent: float) -> _Listing:
        """Return the listing that a line belongs to.

        Without headings, a new function shows where the line numbers go back, or where the
        shares would pass 100%.
        """
        listing = self.listings[-1]
        is_full = not listing.file and listing.percent + percent > _MOST_PERCENT
        if line <= listing.last_line or is_full:
            listing = self._next()
        listing.last_line = line
        return listing

    def _add(self, row: re.Match[str]) -> None:
        line = int(row[1])
        hits = round(number(row[2], whole=True))
        ticks = number(row[3])
        if not hits or (ticks and not row[5]):
            raise ValueError("a column is missing")
        percent = number(row[5] or "0")
        source = self._from_start_of_string(row[6] or "")
        listing = self._listing_at(line, percent)
        listing.percent += percent
        place = Location(listing.file, line) if listing.file else None
        operations = len(_OPERATION.findall(source)) if source else 1
        name = source[:_LONGEST_SOURCE] or f"line {line}"
        listing.rows.append(
            Row(name=name, ms=ticks, id=line, calls=hits, operations=operations, location=place)
        )

    def finish(self) -> None:
        profile = self.profile
        listings = [listing for listing in self.listings if listing.rows]
        functions: dict[str, Function] = {}
        for index, listing in enumerate(listings, 1):
            name = listing.name or f"function {index}"
            if name in functions:
                name = f"{name} #{index}"
            unit = listing.unit or _inferred_unit(listing)
            rows = [replace(row, ms=row.ms * unit, group=name) for row in listing.rows]
            listing.rows.clear()
            ms = listing.total_ms or sum(row.ms for row in rows)
            functions[name] = Function(name, ms, _calls(rows), sum(row.calls for row in rows))
            profile.rows += rows
        _subtract_callees(profile.rows, functions)
        profile.functions = list(functions.values())
        if all(listing.total_ms for listing in listings):
            outermost = [function for function in profile.functions if not function.caller]
            profile.stated_total_ms = sum(function.ms for function in outermost) or None
        profile.row_count = len(profile.rows)
        profile.total_ms = sum(row.ms for row in profile.rows)


def _inferred_unit(listing: _Listing) -> float:
    """Work out the timer's unit, in milliseconds, from the function's total time.

    There is no default to fall back on: it is 1e-06 s in some versions and 1e-09 s in others.
    """
    ticks = sum(row.ms for row in listing.rows)
    if not (listing.total_ms and ticks and listing.percent):
        raise UsageError(
            "the time unit is ambiguous: "
            "add line_profiler's first line, such as 'Timer unit: 1e-06 s'"
        )
    listed_ms = listing.total_ms * listing.percent / 100
    exponent = round(math.log10(listed_ms / ticks))
    return float(10.0**exponent)


def _calls(rows: list[Row]) -> int:
    """Estimate how often a function was called, from the hits of its lines.

    The first statement runs once a call, unless it is a loop or the tracer comes back to it.
    """
    first = rows[0]
    if not _REPEATS.search(first.name):
        return first.calls
    if first.name.startswith(("for ", "while ")) and len(rows) > 1 and first.calls > rows[1].calls:
        return first.calls - rows[1].calls
    returns = sum(row.calls for row in rows if re.match(r"return\b", row.name))
    return min(returns or first.calls, *(row.calls for row in rows[:2]))


def _subtract_callees(rows: list[Row], functions: dict[str, Function]) -> None:
    """Take the time of profiled functions off the lines that call them, or it would count twice."""
    by_short_name = {name.rpartition(".")[2]: name for name in functions}
    callers: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        for called in by_short_name.keys() & _CALL.findall(row.name):
            if by_short_name[called] != row.group and not _DEF.match(row.name):
                callers[by_short_name[called]].append(index)
    for name, indexes in callers.items():
        spent = sum(rows[index].ms for index in indexes)
        if spent < functions[name].ms / 2:
            continue  # these lines call a namesake, such as torch.max beside a profiled max
        functions[name] = replace(functions[name], caller=rows[indexes[0]].group)
        left = max(0.0, 1 - functions[name].ms / spent) if spent else 0
        for index in indexes:
            rows[index] = replace(rows[index], ms=rows[index].ms * left)
