"""The base of the readers of layer tables and operator tables.

It handles several tables in one file, stated totals, and gaps in the numbering.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ..model.profile import Profile, Row
from .parts import combine
from .table import Table

_MOST_MISSING = 200  # ids that a report lists; the rest are only counted
_LEAST_PERCENT = 0.5  # a smaller share is too rounded to give the total by
_ROUNDED = 0.98  # rows that add up to this much of their total are all of its rows


def kind_of(name: str) -> str:
    """Return the operation that a name like net/block2/add_3 ends with."""
    last = name.rpartition("/")[2].lower()
    return re.sub(r"[\d_.:]+", "", last) or re.sub(r"_\d+$", "", last)


def fall_short(rows: list[Row], total_ms: float) -> bool:
    """Tell whether rows were left out of a table whose rows add up to this total."""
    return sum(row.ms for row in rows) < _ROUNDED * total_ms


@dataclass
class Section:
    """One table, or a total that stands alone."""

    line: int
    rows: list[Row] = field(default_factory=list)
    totals: dict[str, float] = field(default_factory=dict)  # by their names in the format
    ranking: list[Row] = field(default_factory=list)  # sums by operator
    # For each total, the largest percentage of it that a row has, and that row's time.
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)
    # The totals whose rows give percentages, and no times.
    in_percent: set[str] = field(default_factory=set)
    ids: set[int] = field(default_factory=set)
    cuts: set[int] = field(default_factory=set)  # positions of the rows that follow a `...`
    unread_ids: set[int] = field(default_factory=set)

    def note_share(self, percent: float, ms: float, of: str = "total") -> None:
        if percent >= _LEAST_PERCENT and ms:
            self.shares[of] = max(self.shares.get(of, (0, 0)), (percent, ms))

    def total(self, name: str = "total") -> float | None:
        """Return a total as it is stated, or else as the column of percentages implies it."""
        if name in self.totals or name not in self.shares:
            return self.totals.get(name)
        percent, ms = self.shares[name]
        return 100 * ms / percent

    def missing_ids(self) -> list[range]:
        """Return the gaps in the numbering that no `...` and no unread row explains."""
        ids = [row.id for row in self.rows if row.id is not None]
        cuts = [(ids[at - 1], ids[at]) for at in self.cuts if 0 < at < len(ids)]
        if cuts and ids != sorted(ids):
            return []  # ids out of order: any of them may be behind a `...`
        before_cut = {low for low, _ in cuts}
        after_cut = {high for _, high in cuts}
        missing = []
        for low, high in pairwise(sorted(self.ids | self.unread_ids)):
            if low not in before_cut and high not in after_cut:
                missing.append(range(low + 1, high))
        return missing


class LayerTable(Table):
    """A reader of a format whose file may hold several tables, each with its totals."""

    def __init__(self) -> None:
        super().__init__()
        self.sections = [Section(0)]

    def _section(self, is_new: bool) -> Section:
        if is_new:
            self.sections.append(Section(0))
        section = self.sections[-1]
        if not section.line:
            section.line = self.line_number
        return section

    def add_header(self) -> None:
        self._section(is_new=bool(self.sections[-1].totals or self.sections[-1].rows))

    def add_row(self, row: Row) -> None:
        """Add a row. It starts a new table after a total, or if its id has come before."""
        last = self.sections[-1]
        section = self._section(is_new=bool(last.totals) or row.id in last.ids)
        section.rows.append(row)
        if row.id is not None:
            section.ids.add(row.id)

    def add_total(self, ms: float, name: str = "total") -> None:
        section = self._section(is_new=name in self.sections[-1].totals)
        section.totals[name] = ms

    def cut(self) -> None:
        self.sections[-1].cuts.add(len(self.sections[-1].rows))

    def unread(self, index: int, line: str) -> None:
        super().unread(index, line)
        if match := re.match(r"\d{1,9}\b", line):
            self.sections[-1].unread_ids.add(int(match[0]))

    def profile_of(self, section: Section) -> Profile:
        missing = section.missing_ids()
        starts_late = min(section.ids | section.unread_ids, default=0) > 1
        first_missing = [number for gap in missing for number in gap[:_MOST_MISSING]]
        return replace(
            self.profile,
            rows=section.rows,
            row_count=len(section.rows),
            total_ms=sum(row.ms for row in section.rows),
            stated_total_ms=section.total(),
            excerpt=self.profile.excerpt or starts_late,
            missing_ids=first_missing[:_MOST_MISSING],
            missing_count=sum(map(len, missing)),
        )

    def finish(self) -> None:
        pieces = [
            (f"at line {section.line}", self.profile_of(section)) for section in self.sections
        ]
        self.profile = combine(pieces, "table")
