"""What each row would cost if it were as quick as its like. Worked out while all the rows are at hand."""

from collections import defaultdict
from statistics import median_low

from msgspec.structs import replace

from ..model.profile import Like, Row

_FEWEST_KIN = 2
_FEWEST_STRANGERS = 4  # of other kinds; the median of fewer may be a layer that does nothing
_LEAST_WORK = 0.05  # MFLOPs; less is printed as 0.0


class _Kin:
    def __init__(self, kind: str, rows: list[Row]) -> None:
        self.kind = kind
        self.times = sorted(row.call_ms for row in rows)
        self.work = max(median_low(row.work or 0 for row in rows), _LEAST_WORK)

    def like(self, row: Row, ms_per_work: float) -> Like:
        """A row that does more arithmetic may take longer, at its kin's pace or at the heavy rows'."""
        middle = (len(self.times) - 2) // 2
        median = self.times[middle + (row.call_ms <= self.times[middle])]  # of the others
        work = row.work or 0
        expected = min(median * max(1, work / self.work), median + work * ms_per_work)
        return Like(self.kind, len(self.times) - 1, median, expected)


def with_likes(chosen: list[Row], rows: list[Row]) -> list[Row]:
    kinds: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        kinds[row.kind].append(row)
    wanted = {row.kind for row in chosen if row.kind and len(kinds[row.kind]) > _FEWEST_KIN}
    kin = {kind: _Kin(kind, kinds[kind]) for kind in wanted}
    most_work = max((row.work or 0 for row in rows), default=0)
    pace = median_low(
        [row.call_ms / row.work for row in rows if row.work and row.work >= most_work / 10] or [0]
    )
    # Rows of different kinds can be compared only where the table gives their work.
    everyone = _Kin("", rows) if most_work and len(rows) > _FEWEST_STRANGERS else None
    groups = (kin.get(row.kind, everyone) for row in chosen)
    return [
        replace(row, like=group.like(row, pace)) if group else row
        for row, group in zip(chosen, groups)
    ]
