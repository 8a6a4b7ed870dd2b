"""The first call, or the first for each input shape, is far slower than the steady state."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...model.costs import Line
from ...model.findings import Finding
from ...words import count, duration
from .. import devices
from ..costs import MOST_SHOWN, note, quoted, working_lines
from ..mechanism import Evidence, Mechanism
from ..thresholds import BUSY, COLD, COLD_MS
from ..wording import grouped

NAME = "warm-up"
_ADVICE = [
    "Make one throwaway call for each input shape at start-up, and leave it out of any benchmark."
]


class _Start(NamedTuple):
    first_ms: float
    steady_ms: float
    detail: str
    per_shape: bool = False


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    lines = [line for line in working_lines(record) if not line.sampled]
    starts = {line.location: start for line in lines if (start := _slow_start(line, lines))}
    slow = sorted(
        (line for line in lines if line.location in starts),
        key=lambda line: -starts[line.location].first_ms,
    )
    for library, group in grouped(slow, lambda line: line.library).items():
        line, start = group[0], starts[group[0].location]
        which = f"of {line.call}" if line.call else f"at {line.location}"
        which += " for each new shape" if start.per_shape else ""
        title = f"The first call {which} takes {duration(start.first_ms)}, later ones {duration(start.steady_ms)}"
        details = [f"{quoted(each)}: {starts[each.location].detail}" for each in group[:MOST_SHOWN]]
        contexts = (each.location for each in devices.changes(record) if each.before == "0")
        details += [
            f"{where} also makes the GPU's context" for where in contexts if where == line.location
        ]
        yield note(record, NAME, title, details, _ADVICE, library=library, location=line.location)


def _far_slower(first_ms: float, steady_ms: float | None) -> bool:
    return steady_ms is not None and first_ms >= max(COLD * steady_ms, steady_ms + COLD_MS)


def _slow_start(line: Line, lines: list[Line]) -> _Start | None:
    if (
        line.first_busy < BUSY and line.gpus_busy is None
    ):  # it only waited, as the first of several joins does
        return None
    # The shapes speak for the line only if its slow first call is among them.
    if len(line.shapes) > 1 and line.first_ms <= 2 * max(each.first_ms for each in line.shapes):
        return _by_shape(line)
    later = line if line.hits > 1 else _repeat_of(line, lines)
    if not later:
        return None
    steady = later.median_ms if later.steady_ms is None else later.steady_ms
    # A line whose later calls are often slow too is uneven, not cold.
    if not _far_slower(line.first_ms, steady) or line.first_ms < 2 * (later.slow_steady_ms or 0):
        return None
    calls = (
        count(line.hits - 1, "call")
        if later is line
        else f"{count(later.hits, 'call')} at {later.location}"
    )
    return _Start(
        line.first_ms,
        steady,
        f"first {duration(line.first_ms)}, then {duration(steady)} over {calls}",
    )


def _by_shape(line: Line) -> _Start | None:
    """Each shape is judged against itself: a large first input is no warm-up."""
    cold = [
        (each, each.steady_ms or 0)
        for each in line.shapes
        if _far_slower(each.first_ms, each.steady_ms)
    ]
    if not cold or (len(cold) == 1 and cold[0][0] is not line.shapes[0]):
        return None
    detail = "; ".join(
        f"shape {each.shape} first {duration(each.first_ms)}, then {duration(steady)}"
        for each, steady in cold[:4]
    )
    return _Start(cold[0][0].first_ms, cold[0][1], detail, per_shape=len(cold) > 1)


def _repeat_of(line: Line, lines: list[Line]) -> Line | None:
    """Another line that makes the very same call: people time the first call apart from the loop."""
    if not line.call or line.first_ms < COLD_MS:
        return None
    return next(
        (other for other in lines if other is not line and _call_key(other) == _call_key(line)),
        None,
    )


def _call_key(line: Line) -> tuple[object, ...]:
    expression = re.sub(r"^[\w\s,.]+=(?!=)|#.*", "", line.source).strip()
    return line.location.file, line.call, expression, [each.shape for each in line.shapes]


MECHANISM = Mechanism(name=NAME, findings=findings)
