"""The time goes to very many tiny native calls, whose dispatch costs more than their arithmetic."""

from collections.abc import Iterator

from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Function, Profile, Row
from ...model.record import Record
from ...words import count, duration
from ..costs import MOST_SHOWN, label, note, per_call, quoted, share, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import bounding
from ..thresholds import DISPATCH_MS, MANY_IN_PROGRAM, MANY_IN_RUN, TINY_MS, TINY_PROFILED_MS
from ..wording import grouped

NAME = "small-calls"
# In a program.
_FEWEST_HITS = 100  # a line that ran less often is no loop worth batching
# Tiny calls matter if they take so many milliseconds, and one part in so many of the time.
_WORTH_BATCHING = ((20, 4), (200, 20))

# In a profile.
_LOOP_HITS = 5  # for each call of the function; a line with fewer is in no loop
_SURELY_A_LOOP = 20_000  # hits, however often the function was called
_SURELY_MANY = 50_000  # tiny calls, likewise
# Tiny calls must hold one part in so many of these times, or batching them would win little.
_OF_OWN_TIME = 2  # that of a function's own lines, or of a model's operators
_OF_ALL_TIME = 10  # the same with callees and Python frames

_ADVICE = [
    "Make fewer, larger calls: batch the items into one array, "
    "or use a fused operation for the whole loop."
]
_ON_GPU = (
    "On a GPU each call is a launch, and each test of a result a wait. "
    "So small a loop is quicker on the CPU."
)


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if profile := record.profile:
        for function in sorted(profile.functions, key=lambda function: -function.call_ms):
            yield from _of_function(record, profile, function)
        if not profile.functions:
            yield from _of_operators(record, bounding(profile))
    yield from _of_lines(record)


def _title(what: str, calls: int, ms: float) -> str:
    return f"{what} {duration(ms)} in {count(calls, 'tiny call')} of {duration(ms / calls)} each"


def _is_tiny(line: Line) -> bool:
    tiny_ms = TINY_MS if line.gpus_busy is None else TINY_PROFILED_MS
    if not line.native or line.hits < _FEWEST_HITS:
        return False
    return line.median_ms <= tiny_ms * max(line.operations, 1)


def _of_lines(record: Record) -> Iterator[Finding]:
    """Report a program's lines that make tiny calls.

    They are judged by medians, so that a stall or a slow first call cannot make a loop look costly.
    """
    lines = working_lines(record)
    whole = sum(line.total_ms for line in lines)
    tiny = [line for line in lines if _is_tiny(line)]
    calls = sum(line.hits * max(line.operations, 1) for line in tiny)
    usual = sum(min(line.total_ms, line.hits * line.median_ms) for line in tiny)
    is_costly = any(usual >= max(ms, whole / parts) for ms, parts in _WORTH_BATCHING)
    if calls < MANY_IN_PROGRAM or not is_costly:
        return
    ms = sum(line.total_ms for line in tiny)
    by_library = {}
    for name, group in grouped(tiny, lambda line: line.library).items():
        if name:
            by_library[name] = sum(line.total_ms for line in group)
    library = max(by_library, key=lambda name: by_library[name], default=None)
    evidence = [
        f"{quoted(line)}: {line.hits_text} hits of {duration(line.median_ms)}, "
        f"each making {count(max(line.operations, 1), 'call')}"
        for line in tiny[:MOST_SHOWN]
    ]
    evidence.append(f"Such lines hold {share(ms, whole)} of the time, imports aside")
    about = " about" if any(line.estimated for line in tiny) else ""
    title = _title(f"The program spends{about}", calls, ms)
    advice = list(_ADVICE)
    if tiny[0].gpus_busy is not None:
        advice.append(_ON_GPU)
    yield note(record, NAME, title, evidence, advice, library=library, location=tiny[0].location)


def _of_function(record: Record, profile: Profile, function: Function) -> Iterator[Finding]:
    """Report a profiled function that makes tiny calls in a loop.

    A function without a loop is already whole, however often a benchmark calls it.
    """
    callers = [other for other in profile.functions if other.name == function.caller]
    entries = callers[0].calls if callers else function.calls
    rows = [row for row in profile.rows if row.group == function.name]
    rows.sort(key=lambda row: -row.ms)
    looped = [row for row in rows if row.calls >= min(_LOOP_HITS * entries, _SURELY_A_LOOP)]
    tiny = [
        row
        for row in looped
        if DISPATCH_MS * row.operations < row.call_ms <= TINY_PROFILED_MS * row.operations
    ]
    calls = _calls(tiny)
    ms = sum(row.ms for row in tiny)
    own_ms = sum(row.ms for row in rows)
    fewest_calls = min(MANY_IN_RUN / 2 * max(entries, 2), _SURELY_MANY)
    least_ms = max(own_ms / _OF_OWN_TIME, function.ms / _OF_ALL_TIME)
    if calls < fewest_calls or ms < least_ms:
        return
    evidence = [
        f"{label(row)} `{row.name}`: {count(row.calls, 'hit')} of {duration(row.call_ms)}"
        for row in tiny[:3]
    ]
    made = round(calls / max(function.calls, 1))
    evidence.append(
        f"One call of {function.name} takes {duration(function.call_ms)} "
        f"and makes about {count(made, 'such call')}, going by the source"
    )
    title = _title(f"{function.name} spends", calls, ms)
    yield note(
        record,
        NAME,
        title,
        per_call(profile) + evidence,
        _ADVICE,
        subject=function.name,
        location=tiny[0].location,
    )


def _calls(rows: list[Row]) -> int:
    return sum((row.calls - row.nested) * row.operations for row in rows)


def _of_operators(record: Record, profile: Profile) -> Iterator[Finding]:
    """Report a model whose time goes to tiny operators."""
    operators = sorted((row for row in profile.rows if not row.scope), key=lambda row: -row.ms)
    tiny = [row for row in operators if row.call_ms <= TINY_MS]
    calls = _calls(tiny)
    ms = sum(row.ms for row in tiny)
    whole = profile.total_ms
    unlisted = profile.row_count - len(profile.rows)  # all cheaper than the cheapest that was kept
    if unlisted > 0 and tiny:
        calls += unlisted
        at_most_ms = unlisted * min(row.ms for row in profile.rows)
        ms += min(whole - sum(row.ms for row in profile.rows), at_most_ms)
    in_scopes = sum(row.ms for row in profile.rows if row.scope)
    least_ms = max((whole - in_scopes) / _OF_OWN_TIME, whole / _OF_ALL_TIME)
    if calls < MANY_IN_RUN * max(profile.runs, 1) or ms <= least_ms:
        return
    evidence = [
        f"{label(row)}: {count(row.calls, 'call')} of {duration(row.call_ms)}"
        for row in tiny[:MOST_SHOWN]
    ]
    evidence.append(f"Such operators hold {share(ms, whole)} of the profiled time")
    yield note(record, NAME, _title("The model spends", calls, ms), evidence, _ADVICE)


MECHANISM = Mechanism(name=NAME, findings=findings)
