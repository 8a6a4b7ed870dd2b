"""What the tables of layers and operators share: several in one file, stated totals, and gaps in the numbering."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ..model.profile import Profile, Row
from .parts import combine
from .table import Table

_MOST_MISSING = 200


def kind_of(name: str) -> str:
    """The operation that a name like net/block2/add_3 ends with."""
    last = name.rpartition("/")[2].lower()
    return re.sub(r"[\d_.:]+", "", last) or re.sub(r"_\d+$", "", last)


@dataclass
class Section:
    """One table, or a total that stands alone."""

    line: int
    rows: list[Row] = field(default_factory=list)
    totals: dict[str, float] = field(default_factory=dict)  # by their names in the format
    implied_ms: float = 0  # the total that a row's percentage implies
    ids: set[int] = field(default_factory=set)
    cuts: set[int] = field(default_factory=set)  # positions of the rows that follow a `...`
    unread_ids: set[int] = field(default_factory=set)

    def missing_ids(self) -> list[range]:
        ids = [row.id for row in self.rows if row.id is not None]
        cuts = [(ids[at - 1], ids[at]) for at in self.cuts if 0 < at < len(ids)]
        if cuts and ids != sorted(ids):
            return []  # ids out of order: any of them may be behind a `...`
        before_cut, after_cut = {low for low, _ in cuts}, {high for _, high in cuts}
        gaps = pairwise(sorted(self.ids | self.unread_ids))
        return [
            range(low + 1, high)
            for low, high in gaps
            if low not in before_cut and high not in after_cut
        ]


class LayerTable(Table):
    def __init__(self) -> None:
        super().__init__()
        self.sections = [Section(0)]

    def _section(self, is_new: bool) -> Section:
        if is_new:
            self.sections.append(Section(0))
        self.sections[-1].line = self.sections[-1].line or self.line_number
        return self.sections[-1]

    def add_header(self) -> None:
        self._section(is_new=bool(self.sections[-1].totals or self.sections[-1].rows))

    def add_row(self, row: Row) -> None:
        """Without a header, a new table starts after a total, or where an id comes again."""
        last = self.sections[-1]
        section = self._section(is_new=bool(last.totals) or row.id in last.ids)
        section.rows.append(row)
        section.ids.update([] if row.id is None else [row.id])

    def add_total(self, ms: float, name: str = "total") -> None:
        self._section(is_new=name in self.sections[-1].totals).totals[name] = ms

    def cut(self) -> None:
        self.sections[-1].cuts.add(len(self.sections[-1].rows))

    def unread(self, index: int, line: str) -> None:
        super().unread(index, line)
        if match := re.match(r"\d{1,9}\b", line):
            self.sections[-1].unread_ids.add(int(match[0]))

    def profile_of(self, section: Section) -> Profile:
        missing = section.missing_ids()
        return replace(
            self.profile,
            rows=section.rows,
            row_count=len(section.rows),
            total_ms=sum(row.ms for row in section.rows),
            stated_total_ms=section.totals.get("total"),
            missing_ids=[id for gap in missing for id in gap[:_MOST_MISSING]][:_MOST_MISSING],
            missing_count=sum(map(len, missing)),
        )

    def finish(self) -> None:
        pieces = [
            (f"at line {section.line}", self.profile_of(section)) for section in self.sections
        ]
        self.profile = combine(pieces, "table")
