"""A few lines or rows hold the time."""

from collections.abc import Iterator

from ...model.code import by_function, time_in
from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Profile, Row
from ...model.record import Record
from ...model.watch import Watch
from ...words import count, duration
from ..costs import MOST_SHOWN, label, note, per_call, quoted, share, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import bounding
from ..thresholds import (
    COLD_MS,
    COSTLIER_FUNCTION,
    DOMINANT,
    LAGGING,
    LAGGING_ALL,
    MANY_IN_RUN,
    TINY_MS,
    WORTH_SAYING_MS,
)

NAME = "hot-spot"
# One part in so many of the whole time.
_LINE_WORTH_SHOWING = 20  # beside a program's costliest line
_ROW_WORTH_SHOWING = 10  # beside a function's costliest line
_LEAST_DOMINANT = 3  # the costliest operator is no hot spot where Python holds most of the time

# Shares of the whole time.
_DOMINANT_OF_TWO = 0.8  # of two rows, one always holds half
_LEAST_LAGGING = 0.01  # curing a cheaper row would win nothing
_LEAST_LAGGING_WITHOUT_WORK = 0.05  # with no MFLOPs given, a large layer looks like a slow one

_MAY_BE_COLD_MS = 2 * COLD_MS  # a sampled line this costly could hide a slow first call
_MOST_FUNCTIONS = 3
_IDLE = 0.2  # of a CPU: a line whose threads use less is mostly waiting

_ADVICE = "Start here: give this step less to do, or replace it with a cheaper one."
_ONLY_SAMPLED = (
    "Samples cannot tell steady work from a slow first call (warm-up) "
    "or from very many tiny calls (small-calls). `run --verify` times each call."
)
_UNLIKE = (
    "A layer this far behind its like often has no fast kernel for its shape: "
    "reshape it, or run it on the host."
)


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if record.profile:
        profile = bounding(record.profile)
        if profile.functions:
            yield from _of_functions(record, profile)
        else:
            yield from _of_rows(record, profile)
    yield from _of_lines(record)


def _of_lines(record: Record) -> Iterator[Finding]:
    lines = working_lines(record)
    whole = sum(line.total_ms for line in lines)
    may_be_cold = any(
        line.sampled and line.native and line.total_ms >= _MAY_BE_COLD_MS for line in lines
    )
    if whole < WORTH_SAYING_MS and not may_be_cold:
        return
    top, *others = lines[:MOST_SHOWN]
    others = [line for line in others if line.total_ms >= whole / _LINE_WORTH_SHOWING]
    about = "about " if top.estimated else ""
    title = f"{top.location} holds {about}{share(top.total_ms, whole)} of the time, imports aside"
    evidence = [_line_cost(line, whole) for line in [top, *others]]
    evidence += _inside(record.watch or Watch())
    advice = [_ONLY_SAMPLED, _ADVICE] if may_be_cold else [_ADVICE]
    yield note(record, NAME, title, evidence, advice, location=top.location)


def _inside(watch: Watch) -> list[str]:
    """Name the native functions that hold the time."""
    whole = time_in(watch.code)
    functions = by_function(watch.code)[:_MOST_FUNCTIONS]
    shown = [item for item in functions if item[1] >= whole / _ROW_WORTH_SHOWING]
    return [f"{share(seconds, whole)} of the threads' time is in {name}" for name, seconds in shown]


def _line_cost(line: Line, whole: float) -> str:
    about = "about " if line.estimated else ""
    cost = f"{about}{duration(line.total_ms)} ({share(line.total_ms, whole)})"
    if not line.sampled:
        hits = f"{line.hits_text} hits" if line.estimated else count(line.hits, "hit")
        cost += f" in {hits}"
    if line.caller_busy < _IDLE and sum(line.helpers.values()) < _IDLE:
        cost += ", mostly waiting"
    return f"{quoted(line)}: {cost}"


def _of_rows(record: Record, profile: Profile) -> Iterator[Finding]:
    whole = profile.total_ms
    if not whole or (profile.row_count < 2 and not profile.excerpt):
        return
    costliest = sorted(profile.rows, key=lambda row: -row.ms)
    operators = whole - sum(row.ms for row in profile.rows if row.scope)
    bar = DOMINANT if profile.row_count > 2 or profile.excerpt else _DOMINANT_OF_TWO
    hot = [row for row in costliest if _dominates(row, whole, operators, bar) or _lags(row, whole)]
    if profile.excerpt and not hot:  # the ranking covers the rows that were left out
        hot = [row for row in profile.ranking if _dominates(row, whole, whole, bar)]
    hot = hot[: 2 * MOST_SHOWN]
    for row in hot:
        namesakes = [other for other in hot if other is not row and other.name == row.name]
        subject = row.name
        if any(other.ms >= row.ms for other in namesakes):
            subject = f"{row.name}#{row.id}"
        yield _row_finding(record, profile, row, subject)


def _dominates(row: Row, whole: float, operators: float, bar: float) -> bool:
    """Return whether a row holds most of the time. An operator competes only with operators."""
    if row.calls >= MANY_IN_RUN and row.call_ms <= TINY_MS:
        return False
    competing_ms = whole if row.scope else operators
    return row.ms > max(bar * competing_ms, whole / _LEAST_DOMINANT)


def _lags(row: Row, whole: float) -> bool:
    """Return whether a row is far slower than its peers, and costly enough to matter."""
    least = _LEAST_LAGGING_WITHOUT_WORK if row.work is None else _LEAST_LAGGING
    if not row.like or row.ms < least * whole:
        return False
    factor = LAGGING if row.like.kind else LAGGING_ALL
    return row.like.expected_ms > 0 and row.call_ms >= factor * row.like.expected_ms


def _row_finding(record: Record, profile: Profile, row: Row, subject: str) -> Finding:
    whole = profile.total_ms
    calls = f" in {count(row.calls, 'call')} of {duration(row.call_ms)}" if row.calls > 1 else ""
    side = f" on the {row.side.upper()}" if profile.gpu_ms else ""
    part = f"{share(row.ms, whole)} of {duration(whole)}{side}"
    evidence = [f"{label(row)} takes {duration(row.ms)}{calls}: {part}"]
    if profile.lacks_rows and profile.stated_total_ms is None:
        evidence.append("The file gives no total, so this is a share of the rows that it shows")
    title = f"{row.name} holds {share(row.ms, whole)} of the profiled time{side}"
    advice = _ADVICE
    if row.scope:
        evidence.append("This time is in no operator: it is Python code, or waiting")
    if row.like and _lags(row, whole):
        noun = f"other {row.like.kind} row" if row.like.kind else "other row"
        median = duration(row.like.median_ms)
        comparison = f"The median of the {count(row.like.count, noun)} is {median}"
        if row.work:
            comparison += f"; with its {row.work:g} MFLOPs, expect {duration(row.like.expected_ms)}"
        evidence.append(comparison)
        advice = _UNLIKE
        if row.ms <= DOMINANT * whole:
            title = f"{row.name} takes {duration(row.call_ms)}, where its like take {median}"
    return note(record, NAME, title, evidence, [advice], subject=subject)


def _of_functions(record: Record, profile: Profile) -> Iterator[Finding]:
    """Report the function that costs most a call, without the profiled functions that it calls."""
    own: dict[str, list[Row]] = {function.name: [] for function in profile.functions}
    for row in sorted(profile.rows, key=lambda row: -row.ms):
        own.setdefault(row.group, []).append(row)
    calls = {function.name: max(function.calls, 1) for function in profile.functions}
    costs = {}
    for function in profile.functions:
        own_ms = sum(row.ms for row in own[function.name])
        # A helper costs its caller all the calls that it makes.
        costs[function.name] = own_ms / calls.get(function.caller or function.name, 1)
    name, *others = sorted(costs, key=lambda name: -costs[name])
    if not costs[name]:
        return
    rows = own[name]
    whole = sum(row.ms for row in rows)
    if rows[0].ms > DOMINANT * whole:
        title = f"Line {rows[0].id} holds {share(rows[0].ms, whole)} of the time of {name}"
    elif others and costs[name] >= COSTLIER_FUNCTION * costs[others[0]]:
        title = f"{name} is by far the costliest function, call for call"
    else:
        return
    evidence = per_call(profile)
    for row in rows[:3]:
        if row is rows[0] or row.ms >= whole / _ROW_WORTH_SHOWING:
            cost = f"{duration(row.ms)} ({share(row.ms, whole)}) in {count(row.calls, 'hit')}"
            evidence.append(f"{label(row)} `{row.name}`: {cost}")
    yield note(record, NAME, title, evidence, [_ADVICE], subject=name, location=rows[0].location)


MECHANISM = Mechanism(name=NAME, findings=findings, last_resort=True)
