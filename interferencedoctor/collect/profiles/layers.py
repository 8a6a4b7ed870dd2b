"""What the per-layer tables share: numbered rows, a stated total, and gaps in the numbering."""

import re
from itertools import pairwise

from msgspec.structs import replace

from ...model.profile import Row
from .table import Table

_MOST_MISSING = 200


def kind_of(name: str) -> str:
    """The operation that a name like net/block2/add_3 ends with."""
    last = name.rpartition("/")[2].lower()
    return re.sub(r"[\d_.:]+", "", last) or re.sub(r"_\d+$", "", last)


class LayerTable(Table):
    def __init__(self) -> None:
        super().__init__()
        self.totals: list[float] = []
        self._cuts: set[int] = set()  # positions of the rows that follow a `...`
        self._unread_ids: set[int] = set()

    def cut(self) -> None:
        self._cuts.add(len(self.profile.rows))

    def unread(self, index: int, line: str) -> None:
        super().unread(index, line)
        if match := re.match(r"\d{1,9}\b", line):
            self._unread_ids.add(int(match[0]))

    def finish(self) -> None:
        profile = self.profile
        ids = [row.id or 0 for row in profile.rows]
        distinct = set(ids)
        self._find_missing(sorted(distinct | self._unread_ids), ids)
        profile.row_count, profile.total_ms = len(ids), sum(row.ms for row in profile.rows)
        if len(distinct) < len(ids):
            profile.runs = round(len(ids) / len(distinct))
            profile.rows = _merged(profile.rows)
        if self.totals:
            profile.stated_total_ms = sum(self.totals) / len(self.totals) * profile.runs

    def _find_missing(self, present: list[int], ids: list[int]) -> None:
        cuts = [(ids[at - 1], ids[at]) for at in self._cuts if 0 < at < len(ids)]
        if cuts and ids != sorted(ids) and len(set(ids)) == len(ids):
            return  # ids out of order: any of them may be behind a `...`
        before_cut, after_cut = {low for low, _ in cuts}, {high for _, high in cuts}
        for low, high in pairwise(present):
            if high - low > 1 and low not in before_cut and high not in after_cut:
                self.profile.missing_count += high - low - 1
                self.profile.missing_ids += range(low + 1, high)[: _MOST_MISSING - len(self.profile.missing_ids)]


def _merged(rows: list[Row]) -> list[Row]:
    """A table that is printed again is another run of the same layers."""
    layers: dict[tuple[int | None, str], Row] = {}
    for row in rows:
        seen = layers.get((row.id, row.name))
        layers[row.id, row.name] = replace(seen, ms=seen.ms + row.ms, calls=seen.calls + 1) if seen else row
    return list(layers.values())
