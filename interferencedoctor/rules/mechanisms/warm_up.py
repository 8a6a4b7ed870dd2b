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
_STANDS_OUT = 2  # times another slow call; a first call closer to it is only one of several
_MOST_SHAPES = 4  # that a finding quotes
_ADVICE = [
    "Make one throwaway call for each input shape at start-up, and leave it out of any benchmark."
]


class _Start(NamedTuple):
    """A line's slow first call, against its steady state."""

    first_ms: float
    steady_ms: float
    detail: str
    per_shape: bool = False


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    lines = [line for line in working_lines(record) if not line.sampled]
    starts = {}
    for line in lines:
        if start := _slow_start(line, lines):
            starts[line.location] = start
    slow = [line for line in lines if line.location in starts]
    slow.sort(key=lambda line: -starts[line.location].first_ms)
    for library, group in grouped(slow, lambda line: line.library).items():
        line = group[0]
        start = starts[line.location]
        which = f"of {line.call}" if line.call else f"at {line.location}"
        if start.per_shape:
            which += " for each new shape"
        title = (
            f"The first call {which} takes {duration(start.first_ms)}, "
            f"later ones {duration(start.steady_ms)}"
        )
        details = [f"{quoted(cold)}: {starts[cold.location].detail}" for cold in group[:MOST_SHOWN]]
        for change in devices.changes(record):
            if change.before == "0" and change.location == line.location:
                details.append(f"{line.location} also makes the GPU's context")
        yield note(record, NAME, title, details, _ADVICE, library=library, location=line.location)


def _far_slower(first_ms: float, steady_ms: float | None) -> bool:
    return steady_ms is not None and first_ms >= max(COLD * steady_ms, steady_ms + COLD_MS)


def _slow_start(line: Line, lines: list[Line]) -> _Start | None:
    """Return the line's slow start, if it has one."""
    if line.first_busy < BUSY and line.gpus_busy is None:
        return None  # it only waited, as the first of several joins does
    if len(line.shapes) > 1:
        # The shapes speak for the line only if its slow first call is among them.
        slowest_ms = max(shape.first_ms for shape in line.shapes)
        if line.first_ms <= _STANDS_OUT * slowest_ms:
            return _by_shape(line)
    later = line if line.hits > 1 else _repeat_of(line, lines)
    if not later:
        return None
    steady = later.median_ms if later.steady_ms is None else later.steady_ms
    # A line whose later calls are often slow too is uneven, not cold.
    is_uneven = line.first_ms < _STANDS_OUT * (later.slow_steady_ms or 0)
    if is_uneven or not _far_slower(line.first_ms, steady):
        return None
    if later is line:
        calls = count(line.hits - 1, "call")
    else:
        calls = f"{count(later.hits, 'call')} at {later.location}"
    detail = f"first {duration(line.first_ms)}, then {duration(steady)} over {calls}"
    return _Start(line.first_ms, steady, detail)


def _by_shape(line: Line) -> _Start | None:
    """Return a slow start, judging each shape against itself: a large first input is no warm-up."""
    cold = [shape for shape in line.shapes if _far_slower(shape.first_ms, shape.steady_ms)]
    if not cold:
        return None
    first = cold[0]
    if len(cold) == 1 and first is not line.shapes[0]:
        return None
    details = []
    for timing in cold[:_MOST_SHAPES]:
        steady = duration(timing.steady_ms or 0)
        details.append(f"shape {timing.shape} first {duration(timing.first_ms)}, then {steady}")
    return _Start(first.first_ms, first.steady_ms or 0, "; ".join(details), per_shape=len(cold) > 1)


def _repeat_of(line: Line, lines: list[Line]) -> Line | None:
    """Return another line that makes the very same call.

    People time the first call apart from the loop.
    """
    if not line.call or line.first_ms < COLD_MS:
        return None
    for other in lines:
        if other is not line and _call_key(other) == _call_key(line):
            return other
    return None


def _call_key(line: Line) -> tuple[object, ...]:
    expression = re.sub(r"^[\w\s,.]+=(?!=)|#.*", "", line.source).strip()
    return line.location.file, line.call, expression, [timing.shape for timing in line.shapes]


MECHANISM = Mechanism(name=NAME, findings=findings)
