"""A few lines or rows hold the time."""

from collections.abc import Iterator

from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Profile, Row
from ...model.record import Record
from ...words import count, duration
from ..costs import MOST_SHOWN, label, note, per_call, quoted, share, summed_ms, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import bounding
from ..thresholds import (
    COLD_MS,
    COSTLIER_FUNCTION,
    DOMINANT,
    LAGGING,
    LAGGING_ALL,
    TINY_MS,
    WORTH_SAYING_MS,
)

NAME = "hot-spot"
_ADVICE = "Start here: give this step less to do, or replace it with a cheaper one."
_ONLY_SAMPLED = (
    "Samples cannot tell steady work from a slow first call (warm-up) or from very many tiny calls (small-calls). "
    "`run --verify` times each call."
)
_UNLIKE = "A layer this far behind its like often has no fast kernel for its shape: reshape it, or run it on the host."


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if record.profile:
        yield from (_of_functions if record.profile.functions else _of_rows)(
            record, bounding(record.profile)
        )
    yield from _of_lines(record)


def _of_lines(record: Record) -> Iterator[Finding]:
    lines = working_lines(record)
    whole = sum(line.total_ms for line in lines)
    is_open = any(line.sampled and line.native and line.total_ms >= 2 * COLD_MS for line in lines)
    if whole < WORTH_SAYING_MS and not is_open:
        return
    top = [lines[0], *(line for line in lines[1:MOST_SHOWN] if line.total_ms >= whole / 20)]
    held = "about " * top[0].estimated + share(top[0].total_ms, whole)
    title = f"{top[0].location} holds {held} of the time, imports aside"
    advice = [_ONLY_SAMPLED, _ADVICE] if is_open else [_ADVICE]
    yield note(
        record,
        NAME,
        title,
        [_line_cost(line, whole) for line in top],
        advice,
        location=top[0].location,
    )


def _line_cost(line: Line, whole: float) -> str:
    waits = (
        ", mostly waiting" if line.caller_busy < 0.2 and sum(line.helpers.values()) < 0.2 else ""
    )
    hits = f"{line.hits_text} hits" if line.estimated else count(line.hits, "hit")
    cost = f"{'about ' * line.estimated}{duration(line.total_ms)} ({share(line.total_ms, whole)})"
    if not line.sampled:
        cost += f" in {hits}"
    return f"{quoted(line)}: {cost}{waits}"


def _of_rows(record: Record, profile: Profile) -> Iterator[Finding]:
    whole = summed_ms(profile)
    if not whole or profile.row_count < 2:
        return
    costliest = sorted(profile.rows, key=lambda row: -row.ms)
    operators = whole - sum(row.ms for row in profile.rows if row.scope)
    bar = DOMINANT if profile.row_count > 2 else 0.8  # of two rows, one always holds half
    hot = [row for row in costliest if _dominates(row, whole, operators, bar) or _lags(row, whole)][
        : 2 * MOST_SHOWN
    ]
    for row in hot:
        twin = any(
            other.name == row.name and other.ms >= row.ms for other in hot if other is not row
        )
        subject = f"{row.name}#{row.id}" if twin else row.name
        yield _row_finding(record, profile, row, subject)


def _dominates(row: Row, whole: float, operators: float, bar: float) -> bool:
    """An operator competes with the other operators. Very many tiny calls are another mechanism's to report."""
    if row.calls >= 200 and row.call_ms <= TINY_MS:
        return False
    return row.ms > max(bar * (whole if row.scope else operators), whole / 3)


def _lags(row: Row, whole: float) -> bool:
    """Where the table gives no work, a large layer looks like a slow one, so it must weigh more."""
    if not row.like or row.ms < whole * (0.05 if row.work is None else 0.01):
        return False
    return row.call_ms >= (LAGGING if row.like.kind else LAGGING_ALL) * row.like.expected_ms > 0


def _row_finding(record: Record, profile: Profile, row: Row, subject: str) -> Finding:
    whole = summed_ms(profile)
    calls = f" in {count(row.calls, 'call')} of {duration(row.call_ms)}" if row.calls > 1 else ""
    rows = "the rows shown" if profile.excerpt else "all the rows"
    side = f" on the {row.side.upper()}" if profile.gpu_ms else ""
    evidence = [
        f"{label(row)} takes {duration(row.ms)}{calls}: {share(row.ms, whole)} of {rows}{side}"
    ]
    title, advice = f"{row.name} holds {share(row.ms, whole)} of the profiled time{side}", _ADVICE
    if row.scope:
        evidence.append("This time is in no operator: it is Python code, or waiting")
    if row.like and _lags(row, whole):
        like = f"{count(row.like.count, f'other {row.like.kind} row' if row.like.kind else 'other row')}"
        work = (
            f"; with its {row.work:g} MFLOPs, expect {duration(row.like.expected_ms)}"
            if row.work
            else ""
        )
        evidence.append(f"The median of the {like} is {duration(row.like.median_ms)}{work}")
        advice = _UNLIKE
        if row.ms <= DOMINANT * whole:
            title = f"{row.name} takes {duration(row.call_ms)}, where its like take {duration(row.like.median_ms)}"
    return note(record, NAME, title, evidence, [advice], subject=subject)


def _of_functions(record: Record, profile: Profile) -> Iterator[Finding]:
    """The function that costs most a call, apart from the profiled functions that it calls."""
    own: dict[str, list[Row]] = {function.name: [] for function in profile.functions}
    for row in sorted(profile.rows, key=lambda row: -row.ms):
        own.setdefault(row.group, []).append(row)
    calls = {function.name: max(function.calls, 1) for function in profile.functions}
    # A helper costs its caller all the calls that it makes.
    costs = {
        function.name: sum(row.ms for row in own[function.name])
        / calls.get(function.caller or function.name, 1)
        for function in profile.functions
    }
    name, *others = sorted(costs, key=lambda each: -costs[each])
    if not costs[name]:
        return
    rows, whole = own[name], sum(row.ms for row in own[name])
    if rows[0].ms > DOMINANT * whole:
        title = f"Line {rows[0].id} holds {share(rows[0].ms, whole)} of the time of {name}"
    elif others and costs[name] >= COSTLIER_FUNCTION * costs[others[0]]:
        title = f"{name} is by far the costliest function, call for call"
    else:
        return
    evidence = [
        f"{label(row)} `{row.name}`: {duration(row.ms)} ({share(row.ms, whole)}) in {count(row.calls, 'hit')}"
        for row in rows[:3]
        if row.ms >= whole / 10 or row is rows[0]
    ]
    yield note(
        record,
        NAME,
        title,
        per_call(profile) + evidence,
        [_ADVICE],
        subject=name,
        location=rows[0].location,
    )


MECHANISM = Mechanism(name=NAME, findings=findings, last_resort=True)
