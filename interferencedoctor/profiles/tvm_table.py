"""Reads TVM's profiler report, as a table or as CSV, and the table of its debug executor.

A row is a fused operator.
"""

import re

from msgspec.structs import replace

from ..model.profile import Profile, Row
from .columns import row_pattern
from .layers import LayerTable, Section, fall_short
from .quantities import COUNT, NUMBER, calls, number, percentage, unit_ms

# TVM prints figures in the user's locale, and some locales group thousands with spaces.
_TIME = rf"(?:\d{{1,3}}(?: \d{{3}})+[.,]\d+|{NUMBER})"
_DURATION = re.compile(r"(?:Duration ?|Time)\((\w+)\)")
_COLUMNS = {
    r"(?:Node )?Name": r"(?P<name>\S+)",
    _DURATION.pattern: rf"(?P<time>{_TIME})",
    r"Percent|Time\(%\)": r"(?P<percent>\d{1,3}(?:[.,]\d+)?%?)",
    "Count": rf"(?P<calls>\d{{1,3}}(?: \d{{3}})+|{COUNT})",
}
_WORDS = r"(?: (?!\d+\b)\S+){0,%d}"  # the other cells, of which any may be empty
_SUMS = {"Sum": "sum", "Total": "total", "Total_time": "total"}
_SUM = re.compile(rf"({'|'.join(_SUMS)})(?: -)? ({_TIME})(?: .*)?")
_MARGIN = re.compile(r"Configuration$|Number of threads: |Executor: ")
_SHOWS_ALL = 0.9  # of the total; the rest of a whole table is the executor's own time


class TvmTable(LayerTable):
    FORMAT = "TVM profiler"
    SIGN = re.compile(
        r"(?=.*\bName\b).*Duration ?\(\w+\)|Node Name .*Time\(\w+\)"
        rf"|\S+ {_TIME} \d+[.,]\d+ [a-z]+\d+ \d"
    )
    unit = 0.001
    layout = row_pattern("Name Duration(us) Percent Device Count", _COLUMNS, _WORDS)

    def take(self, line: str) -> bool:
        unit = _DURATION.search(line)
        if unit and "Name" in line:
            self.add_header()
            self.unit = unit_ms(unit[1])
            self.keep_columns()
            self.layout = row_pattern(line, _COLUMNS, _WORDS)
        elif total := _SUM.fullmatch(line):
            name = _SUMS[total[1]]
            ms = number(total[2]) * self.unit
            # There is a total for each device. The largest is kept.
            earlier_ms = self.sections[-1].totals.pop(name, 0)
            self.add_total(max(ms, earlier_ms), name)
        elif cells := self.by_column("duration", "name"):
            has_decimal_comma = any(re.fullmatch(r"\d+,\d+", cell) for cell in self.cells)
            time = number(cells["duration"], whole=has_decimal_comma)
            self._add(cells["name"], time, cells.get("percent"), cells.get("count"))
        elif _MARGIN.match(line):
            return True
        elif row := self._cells_of(line):
            self._add(row["name"], number(row["time"]), row.get("percent"), row.get("calls"))
        else:
            return False
        return True

    def _cells_of(self, line: str) -> dict[str, str]:
        row = self.layout.fullmatch(f" {line}")
        cells = row.groupdict() if row else {}
        return cells if {"name", "time"} <= cells.keys() else {}

    def _add(self, name: str, time: float, percent: str | None, count: str | None) -> None:
        ms = time * self.unit
        self.add_row(Row(name=name, ms=ms, calls=calls(count)))
        self.sections[-1].note_share(percentage(percent), ms)

    def profile_of(self, section: Section) -> Profile:
        """Return a table's profile. Its Sum line covers the rows that a post leaves out."""
        profile = super().profile_of(section)
        if "sum" in section.totals:
            profile.excerpt |= fall_short(section.rows, section.totals["sum"])
            total_ms = max(profile.total_ms, section.totals["sum"])
            return replace(profile, total_ms=total_ms, sums_all_rows=True)
        profile.excerpt |= profile.total_ms < _SHOWS_ALL * (profile.stated_total_ms or 0)
        return profile
