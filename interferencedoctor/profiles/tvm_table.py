"""Reads TVM's profiler report, as a table or as CSV, and the table of its debug executor.

A row is a fused operator.
"""

import re

from msgspec.structs import replace

from ..model.profile import Profile, Row
from .layers import LayerTable, Section
from .quantities import NUMBER, number, unit_ms

_DURATION = re.compile(r"(?:Duration |Time)\((\w+)\)")
_SUMS = {"Sum": "sum", "Total": "total", "Total_time": "total"}
_SUM = re.compile(rf"({'|'.join(_SUMS)})(?: -)? ({NUMBER})(?: .*)?")
_ROW = re.compile(
    rf"(?P<name>\S+) (?P<time>{NUMBER}) {NUMBER} [a-z]+\d+(?: (?P<calls>\d{{1,9}}))?(?: .*)?"
)
_NODE = re.compile(rf"(?P<name>\S+) [A-Za-z_]\S* (?P<time>{NUMBER}) {NUMBER} \(.*")
_MARGIN = re.compile(r"Configuration$|Number of threads: |Executor: ")


class TvmTable(LayerTable):
    FORMAT = "TVM profiler"
    SIGN = re.compile(
        r"(?=.*\bName\b).*Duration \(\w+\)|Node Name Ops Time|\S+ [\d,]+\.\d+ \d+\.\d+ [a-z]+\d+ \d"
    )
    unit = 0.001

    def take(self, line: str) -> bool:
        unit = _DURATION.search(line)
        if unit and "Name" in line:
            self.add_header()
            self.unit = unit_ms(unit[1])
            self.keep_columns()
        elif total := _SUM.fullmatch(line):
            name = _SUMS[total[1]]
            ms = number(total[2]) * self.unit
            # There is a total for each device. The largest is kept.
            earlier_ms = self.sections[-1].totals.pop(name, 0)
            self.add_total(max(ms, earlier_ms), name)
        elif cells := self.by_column("duration", "name"):
            has_decimal_comma = any(re.fullmatch(r"\d+,\d+", cell) for cell in self.cells)
            time = number(cells["duration"], whole=has_decimal_comma)
            self._add(cells["name"], time, cells.get("count"))
        elif row := _ROW.fullmatch(line) or _NODE.fullmatch(line):
            self._add(row["name"], number(row["time"]), row.groupdict().get("calls"))
        else:
            return bool(_MARGIN.match(line))
        return True

    def _add(self, name: str, time: float, calls: str | None) -> None:
        self.add_row(Row(name=name, ms=time * self.unit, calls=int(calls or 1)))

    def profile_of(self, section: Section) -> Profile:
        """Return a table's profile. Its Sum line covers the rows that a post leaves out."""
        profile = super().profile_of(section)
        return replace(profile, total_ms=max(profile.total_ms, section.totals.get("sum", 0)))
