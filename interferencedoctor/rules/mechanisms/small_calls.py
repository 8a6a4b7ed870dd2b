"""The time goes to very many tiny native calls: getting to the arithmetic costs more than doing it."""

from collections.abc import Iterator

from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Function, Profile, Row
from ...model.record import Record
from ...words import count, duration
from ..costs import MOST_SHOWN, label, note, per_call, quoted, share, summed_ms, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import bounding
from ..thresholds import DISPATCH_MS, MANY_IN_PROGRAM, MANY_IN_RUN, TINY_MS, TINY_PROFILED_MS
from ..wording import grouped

NAME = "small-calls"
_ADVICE = [
    "Make fewer, larger calls: batch the items into one array, or use a fused operation for the whole loop."
]
_ON_GPU = "On a GPU each call is a launch, and each test of a result a wait. So small a loop is quicker on the CPU."


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if profile := record.profile:
        for function in sorted(profile.functions, key=lambda each: -each.call_ms):
            yield from _of_function(record, profile, function)
        if not profile.functions:
            yield from _of_operators(record, bounding(profile))
    yield from _of_lines(record)


def _title(what: str, calls: int, ms: float) -> str:
    return f"{what} {duration(ms)} in {count(calls, 'tiny call')} of {duration(ms / calls)} each"


def _is_tiny(line: Line) -> bool:
    tiny_ms = TINY_MS if line.gpus_busy is None else TINY_PROFILED_MS
    return line.native and line.hits >= 100 and line.median_ms <= tiny_ms * max(line.operations, 1)


def _of_lines(record: Record) -> Iterator[Finding]:
    """Judged by medians, so that one stall or a slow first call cannot make a loop look costly."""
    lines = working_lines(record)
    whole = sum(line.total_ms for line in lines)
    tiny = [line for line in lines if _is_tiny(line)]
    calls = sum(line.hits * max(line.operations, 1) for line in tiny)
    usual = sum(min(line.total_ms, line.hits * line.median_ms) for line in tiny)
    if calls < MANY_IN_PROGRAM or not (
        usual >= max(20, whole / 4) or usual >= max(200, whole / 20)
    ):
        return
    ms = sum(line.total_ms for line in tiny)
    groups = {
        name: group for name, group in grouped(tiny, lambda line: line.library).items() if name
    }
    library = max(
        groups, key=lambda name: sum(line.total_ms for line in groups[name]), default=None
    )
    evidence = [
        f"{quoted(line)}: {line.hits_text} hits of {duration(line.median_ms)}, "
        f"each making {count(max(line.operations, 1), 'call')}"
        for line in tiny[:MOST_SHOWN]
    ]
    evidence.append(f"Such lines hold {share(ms, whole)} of the time, imports aside")
    title = _title(
        "The program spends" + " about" * any(line.estimated for line in tiny), calls, ms
    )
    advice = _ADVICE + [_ON_GPU] * (tiny[0].gpus_busy is not None)
    yield note(record, NAME, title, evidence, advice, library=library, location=tiny[0].location)


def _of_function(record: Record, profile: Profile, function: Function) -> Iterator[Finding]:
    """Only a loop counts: a function without one is already whole, however often a benchmark calls it."""
    entries = next(
        (each.calls for each in profile.functions if each.name == function.caller), function.calls
    )
    rows = sorted(
        (row for row in profile.rows if row.group == function.name), key=lambda row: -row.ms
    )
    looped = [row for row in rows if row.calls >= min(5 * entries, 20_000)]
    tiny = [
        row
        for row in looped
        if DISPATCH_MS * row.operations < row.call_ms <= TINY_PROFILED_MS * row.operations
    ]
    calls, ms, whole = _calls(tiny), sum(row.ms for row in tiny), sum(row.ms for row in rows)
    if calls < min(MANY_IN_RUN / 2 * max(entries, 2), 50_000) or ms < max(
        whole / 2, function.ms / 10
    ):
        return
    evidence = [
        f"{label(row)} `{row.name}`: {count(row.calls, 'hit')} of {duration(row.call_ms)}"
        for row in tiny[:3]
    ]
    each = f"about {count(round(calls / max(function.calls, 1)), 'such call')}, going by the source"
    evidence.append(
        f"One call of {function.name} takes {duration(function.call_ms)} and makes {each}"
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
    operators = sorted((row for row in profile.rows if not row.scope), key=lambda row: -row.ms)
    tiny = [row for row in operators if row.call_ms <= TINY_MS]
    calls, ms, whole = _calls(tiny), sum(row.ms for row in tiny), summed_ms(profile)
    unlisted = profile.row_count - len(profile.rows)  # all cheaper than the cheapest that was kept
    if unlisted > 0 and tiny:
        calls, ms = calls + unlisted, ms + whole - sum(row.ms for row in profile.rows)
    in_scopes = sum(row.ms for row in profile.rows if row.scope)
    if calls < MANY_IN_RUN * max(profile.runs, 1) or ms <= max((whole - in_scopes) / 2, whole / 10):
        return
    evidence = [
        f"{label(row)}: {count(row.calls, 'call')} of {duration(row.call_ms)}"
        for row in tiny[:MOST_SHOWN]
    ]
    evidence.append(f"Such operators hold {share(ms, whole)} of the profiled time")
    yield note(record, NAME, _title("The model spends", calls, ms), evidence, _ADVICE)


MECHANISM = Mechanism(name=NAME, findings=findings)
