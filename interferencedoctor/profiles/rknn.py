"""Reads RKNN's eval_perf: Toolkit 1 (device and simulator), Toolkit 2, or the total alone."""

import re

from msgspec.structs import replace

from ..errors import UsageError
from ..model.profile import Row
from .layers import LayerTable, kind_of
from .quantities import NUMBER, number, unit_ms

_ID = r"(?P<id>\d{1,9})"
_TIME = rf"(?P<time>{NUMBER})"
_OPERATOR = r"(?P<kind>[A-Z][A-Z\d_]+)"
_DEVICE = re.compile(rf"{_ID} (?P<name>\S+) {_OPERATOR} (?P<uid>-?\d+ )?{_TIME}")
_SIMULATOR = re.compile(rf"{_ID} (?P<name>\S*[A-Za-z]\S*) {_TIME}")
_TOOLKIT_2 = re.compile(
    rf"{_ID} (?P<kind>\w+) \w+ (?:NPU|CPU|GPU) \S+ \S+ (?:\d+/\d+/\d+|\d+ \d+ \d+) "
    rf"{_TIME}(?: .*?(?P<name>\S+))?"
)
_HEADER = re.compile(r"(?i)Layer ID Name\b|ID OpType\b|(?=.*\bID\b)(?=.*\bDataType\b).*\bOpType\b")
_UNIT = re.compile(r"(?i)\bTime ?(?:[(\[](\w+)[)\]])?")
_TOTAL = r"Total (?:Operator Elapsed )?(?:Per Frame )?Time ?\((\w+)\) ?: ?"
_TOTAL_LINE = re.compile(rf"(?i){_TOTAL}({NUMBER})")
# The frame rate, and Toolkit 2's sums by operator, which repeat the rows.
_SUMMARY = re.compile(
    r"FPS\b|Total Memory|OpType Call|[A-Za-z]\w* (?:\d+ ){3,5}[\d.]+%$|Total(?: \d+){2,5}$"
)
_FIGURE = re.compile(r"(?:Up:)?[\d.,%/\\-]+")  # the last cell, where that of the name is empty
_NAME_PART = re.compile(r"[./:_]{0,2}[^\W_][\w./:-]*")
_WRAPS_FROM = 36  # characters of a name


class RknnTable(LayerTable):
    FORMAT = "RKNN"
    SIGN = re.compile(
        rf"(?:{_HEADER.pattern.removeprefix('(?i)')}|{_TOTAL})"
        r"|\d+ \S*[A-Za-z]\S* [A-Z][A-Z\d_]{2,} (?:\d+ )?\d[\d.,]*$"
        r"|\d+ \w+ \w+ (?:NPU|CPU|GPU) [(\\]|\d+ \S*[Ll]ayer\S* \d+$"
    )
    unit = 0.001
    layout: re.Pattern[str] | None = None  # set by the header, or else by the first row
    has_uid = False
    may_wrap = False

    def take(self, line: str) -> bool:
        if not line:
            return False
        cells = self.by_column("id", "optype", "time")
        if cells.get("id", "").isdigit():
            ms = number(cells["time"], whole=self.unit < 1) * self.unit
            kind = cells["optype"]
            name = cells.get("fullname") or kind
            self.add_row(Row(id=int(cells["id"]), name=name, kind=kind, ms=ms))
        elif row := self._match(line):
            self._add(row)
        elif self.may_wrap and _NAME_PART.fullmatch(line):
            rows = self.sections[-1].rows
            rows[-1] = replace(rows[-1], name=rows[-1].name + line)
            self.may_wrap = len(line) >= _WRAPS_FROM
        else:
            self.may_wrap = False
            return self._take_margin(line)
        return True

    def _match(self, line: str) -> re.Match[str] | None:
        """Match a row in the table's layout. Without a header, the first row sets the layout."""
        if self.layout:
            return self.layout.fullmatch(line)
        if not self.SIGN.match(line):
            return None
        row = _DEVICE.fullmatch(line) or _TOOLKIT_2.fullmatch(line) or _SIMULATOR.fullmatch(line)
        if row:
            self.layout = row.re
            self.has_uid = bool(row.groupdict().get("uid"))
        return row

    def _add(self, row: re.Match[str]) -> None:
        if row.re is _DEVICE and bool(row["uid"]) != self.has_uid:
            raise ValueError("a column too many or too few")
        kind = kind_of(row["name"]) if row.re is _SIMULATOR else row["kind"]
        ms = number(row["time"], whole=self.unit < 1) * self.unit
        name = row["name"]
        if not name or _FIGURE.fullmatch(name):
            name = kind
        self.add_row(Row(id=int(row["id"]), name=name, kind=kind, ms=ms))
        self.may_wrap = row.re is not _TOOLKIT_2 and len(name) >= _WRAPS_FROM

    def _take_margin(self, line: str) -> bool:
        """Take a header, a total or a summary. Return whether the line is one of those."""
        if _HEADER.match(line):
            self.add_header()
            self.keep_columns()
            self._take_header(line.lower())
        elif total := _TOTAL_LINE.fullmatch(line):
            unit = unit_ms(total[1])
            self.add_total(number(total[2], whole=unit < 1) * unit)
        else:
            return bool(_SUMMARY.match(line))
        return True

    def _take_header(self, line: str) -> None:
        unit = _UNIT.search(line)
        if not unit:
            raise UsageError(
                "this RKNN table has no Time column: paste the one that eval_perf prints"
            )
        self.unit = unit_ms(unit[1])
        self.has_uid = " uid " in line
        if "optype" in line:
            self.layout = _TOOLKIT_2
        elif "operator" in line:
            self.layout = _DEVICE
        else:
            self.layout = _SIMULATOR
