"""Reads RKNN's eval_perf: Toolkit 1 (device and simulator), Toolkit 2, or its sums alone."""

import re

from msgspec.structs import replace

from ..errors import UsageError
from ..model.profile import Profile, Row
from .columns import row_pattern
from .layers import LayerTable, Section, fall_short, kind_of
from .quantities import COUNT, NUMBER, calls, number, percentage, unit_ms

_ID = r"(?P<id>\d{1,9})"
_TIME = rf"(?P<time>{NUMBER})"
_OPERATOR = r"(?P<kind>[A-Z][A-Z\d_]+)"
_DEVICE = re.compile(rf" {_ID} (?P<name>\S+) {_OPERATOR} (?P<uid>-?\d+ )?{_TIME}")
_SIMULATOR = re.compile(rf" {_ID} (?P<name>\S*[A-Za-z]\S*) {_TIME}")
_LAST_CELL = r"(?: .*?(?P<name>\S+))?"  # the cells before it may be empty
_TOOLKIT_2 = re.compile(
    rf" {_ID} (?P<kind>\w+) \w+ (?:NPU|CPU|GPU) \S+ \S+ (?:\d+/\d+/\d+|\d+ \d+ \d+) "
    rf"{_TIME}{_LAST_CELL}"
)
_LAYER_COLUMNS = {
    "ID": _ID,
    "OpType": r"(?P<kind>[A-Za-z]\w*)",
    "DDR Cycles": r"\d+",
    "NPU Cycles": r"\d+",
    "Total Cycles": r"\d+",
    r"Time ?[(\[]\w+[)\]]": _TIME,
}
_RANKING_COLUMNS = {
    "OpType": r"(?P<kind>[A-Za-z]\w*)",
    "Call ?Number": rf"(?P<calls>{COUNT})",
    r"CPU ?Time ?\(\w+\)": rf"(?P<cpu>{NUMBER})",
    r"GPU ?Time ?\(\w+\)": rf"(?P<gpu>{NUMBER})",
    r"NPU ?Time ?\(\w+\)": rf"(?P<npu>{NUMBER})",
    r"Total ?Time ?\(\w+\)": _TIME,
    r"Time ?Ratio ?\(%\)": r"(?P<percent>[\d.,]+ ?%?)",
}
_RANKED = re.compile(
    rf" (?P<kind>[A-Za-z]\w*) (?P<calls>\d+) (?:\d+ ){{1,3}}{_TIME} (?P<percent>[\d.]+%)"
)
_RANKING_HEADER = re.compile(r"(?i)OpType (?:\.\.\. )?(?:Call ?Number|(?:[CGN]PU|Total) ?Time)")
_OTHER_CELLS = r"(?: \S+){%d}"
_HEADER = re.compile(r"(?i)Layer ID Name\b|ID OpType\b|(?=.*\bID\b)(?=.*\bDataType\b).*\bOpType\b")
_UNIT = re.compile(r"(?i)Time\b ?(?:[(\[](\w+)[)\]])?")
_TOTAL = r"Total (?:Operator Elapsed )?(?:Per Frame )?Time ?\((\w+)\) ?: ?"
_TOTAL_LINE = re.compile(rf"(?i){_TOTAL}({NUMBER})")
_SUMMARY = re.compile(r"FPS\b|Total Memory|Total(?: \d+){1,5}$")
_FIGURE = re.compile(r"(?:Up:)?[\d.,%/\\-]+")  # the last cell, where that of the name is empty
_NAME_PART = re.compile(r"[./:_]{0,2}[^\W_][\w./:-]*")
_WRAPS_FROM = 36  # characters of a name


class RknnTable(LayerTable):
    FORMAT = "RKNN"
    SIGN = re.compile(
        rf"(?:{_HEADER.pattern.removeprefix('(?i)')}|{_TOTAL})"
        rf"|{_RANKING_HEADER.pattern.removeprefix('(?i)')}"
        r"|\d+ \S*[A-Za-z]\S* [A-Z][A-Z\d_]{2,} (?:\d+ )?\d[\d.,]*$"
        r"|\d+ \w+ \w+ (?:NPU|CPU|GPU) [(\\]|\d+ \S*[Ll]ayer\S* \d+$"
    )
    unit = 0.001
    layout: re.Pattern[str] | None = None  # set by the header, or else by the first row
    ranking_layout = _RANKED
    is_untimed = False  # the table at hand has no times, as that which the build prints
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
        elif self.is_untimed and line[0].isdigit():
            return True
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
            return self.layout.fullmatch(f" {line}")
        if not self.SIGN.match(line):
            return None
        line = f" {line}"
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
        self.may_wrap = row.re in (_DEVICE, _SIMULATOR) and len(name) >= _WRAPS_FROM

    def _take_margin(self, line: str) -> bool:
        """Take a header, a total or a summary. Return whether the line is one of those."""
        if _RANKING_HEADER.match(line):
            self._take_ranking_header(line)
        elif _HEADER.match(line):
            self.add_header()
            self.keep_columns()
            self._take_header(line.lower())
        elif total := _TOTAL_LINE.fullmatch(line):
            unit = unit_ms(total[1])
            ms = number(total[2], whole=unit < 1) * unit
            self.add_total(ms)
            if "operator" in line.lower():
                self.add_total(ms, "sum")
        elif _SUMMARY.match(line):
            return True
        elif row := self.ranking_layout.fullmatch(f" {line}"):
            self._rank(row.groupdict())
        else:
            return False
        return True

    def _take_ranking_header(self, line: str) -> None:
        self._section(is_new=bool(self.sections[-1].ranking))
        unit = _UNIT.search(line)
        self.unit = unit_ms(unit[1] if unit else None)
        self.ranking_layout = row_pattern(line, _RANKING_COLUMNS, _OTHER_CELLS, rest="")

    def _rank(self, cells: dict[str, str]) -> None:
        """Add the sum of one operator's layers."""
        times = [cells.get("time")] if "time" in cells else map(cells.get, ("cpu", "gpu", "npu"))
        ms = sum(number(time, whole=self.unit < 1) for time in times if time) * self.unit
        section = self._section(is_new=False)
        section.ranking.append(Row(name=cells["kind"], ms=ms, calls=calls(cells.get("calls"))))
        section.note_share(percentage(cells.get("percent")), ms)

    def _take_header(self, line: str) -> None:
        unit = _UNIT.search(line)
        self.is_untimed = not unit
        if not unit:
            return
        self.unit = unit_ms(unit[1])
        self.has_uid = " uid " in line
        if "optype" in line:
            layout = row_pattern(line[: unit.end()], _LAYER_COLUMNS, _OTHER_CELLS, _LAST_CELL)
            self.layout = layout if {"id", "kind", "time"} <= set(layout.groupindex) else _TOOLKIT_2
        elif "operator" in line:
            self.layout = _DEVICE
        else:
            self.layout = _SIMULATOR

    def profile_of(self, section: Section) -> Profile:
        """Return a table's profile. Toolkit 2's total, and its ranking, add up all the layers."""
        profile = super().profile_of(section)
        if section.rows:
            profile.ranking = section.ranking
        else:
            profile.rows = section.ranking
            profile.row_count = len(section.ranking)
            profile.total_ms = sum(row.ms for row in section.ranking)
        is_summed = section.ranking or "sum" in section.totals
        if is_summed and profile.rows and fall_short(profile.rows, profile.stated_total_ms or 0):
            return replace(profile, excerpt=True, missing_ids=[], missing_count=0)
        return profile

    def finish(self) -> None:
        super().finish()
        if self.is_untimed and not self.profile.rows and self.profile.stated_total_ms is None:
            raise UsageError(
                "this RKNN table has no Time column: paste the one that eval_perf prints"
            )
