"""Estimates what each row would cost if it were as quick as similar rows, its peers.

This is done while reading, because a report keeps only the costliest rows.
"""

from collections import defaultdict
from statistics import median_low

from msgspec.structs import replace

from ..model.profile import Like, Row

_FEWEST_PEERS = 2  # of the same kind
_FEWEST_UNLIKE_PEERS = 4  # of other kinds; the median of fewer may be a layer that does nothing
_LEAST_WORK = 0.05  # MFLOPs; less is printed as 0.0
_HEAVY_WITHIN = 10  # times the largest work; the time of a lighter row is mostly overhead


class _Peers:
    """Rows to compare with one another."""

    def __init__(self, kind: str, rows: list[Row]) -> None:
        self.kind = kind
        self.times = sorted(row.call_ms for row in rows)
        self.work = max(median_low(row.work or 0 for row in rows), _LEAST_WORK)

    def like(self, row: Row, ms_per_work: float) -> Like:
        """Return the median of the other rows, and the time to expect of this one.

        A row that does more arithmetic may take longer, at its peers' pace or at the heavy rows'.
        """
        middle = (len(self.times) - 2) // 2
        if row.call_ms <= self.times[middle]:
            middle += 1  # skips the row's own time
        median = self.times[middle]
        work = row.work or 0
        at_peers_pace = median * max(1, work / self.work)
        at_heavy_pace = median + work * ms_per_work
        return Like(self.kind, len(self.times) - 1, median, min(at_peers_pace, at_heavy_pace))


def with_likes(chosen: list[Row], rows: list[Row]) -> list[Row]:
    """Return the chosen rows, each with a comparison to its peers among `rows`, if it has any."""
    kinds: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        kinds[row.kind].append(row)
    wanted = {row.kind for row in chosen if row.kind and len(kinds[row.kind]) > _FEWEST_PEERS}
    peers_by_kind = {kind: _Peers(kind, kinds[kind]) for kind in wanted}

    most_work = max((row.work or 0 for row in rows), default=0)
    heavy_work = most_work / _HEAVY_WITHIN
    paces = [row.call_ms / row.work for row in rows if row.work and row.work >= heavy_work]
    pace = median_low(paces) if paces else 0
    # Rows of different kinds can be compared only where the table gives their work.
    everyone = None
    if most_work and len(rows) > _FEWEST_UNLIKE_PEERS:
        everyone = _Peers("", rows)

    compared = []
    for row in chosen:
        peers = peers_by_kind.get(row.kind, everyone)
        compared.append(replace(row, like=peers.like(row, pace)) if peers else row)
    return compared
