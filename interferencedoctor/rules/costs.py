"""What the look-alikes share: the lines worth judging, and the wording of a cost."""

from ..model.base import Location
from ..model.costs import Line
from ..model.findings import Finding
from ..model.profile import Function, Profile, Row
from ..model.record import Record
from ..words import count, duration

MOST_SHOWN = 5  # lines or rows in one finding's evidence
_MOST_COMPARED = 3  # functions


def working_lines(record: Record) -> list[Line]:
    """Return the program's lines, costliest first.

    Imports are left out: they are slow once, and everybody knows why.
    """
    lines = [line for line in record.lines if not line.is_import]
    return sorted(lines, key=lambda line: -line.total_ms)


def quoted(line: Line) -> str:
    return f"{line.location} `{line.source.strip()[:100]}`"


def label(row: Row) -> str:
    if row.group:
        return f"line {row.id} of {row.group}"
    return row.name if row.id is None else f"{row.name} (layer {row.id})"


def share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.0%}"


def per_call(profile: Profile) -> list[str]:
    """Return sentences that compare the costliest functions, call for call.

    Totals mislead where functions were called unequally often.
    """
    timed = [function for function in profile.functions if function.ms]
    functions = sorted(timed, key=lambda function: -function.call_ms)[:_MOST_COMPARED]
    if len(functions) < 2:
        return []
    sentences = []
    outermost = [function for function in functions if not function.caller]
    if len(outermost) > 1:
        sentences.append(_compared(outermost[0], outermost[1]))
    sentences.append("; ".join(map(_cost, functions)))
    return sentences


def _cost(function: Function) -> str:
    totals = f"{count(function.calls, 'call')}, {duration(function.ms)} in all"
    return f"{function.name}: {duration(function.call_ms)} a call ({totals})"


def _times(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:.0f}x"
    if ratio >= 1:
        return f"{ratio:.1f}x"
    return f"{ratio:.2f}x"


def _compared(slow: Function, quick: Function) -> str:
    by_call = _times(slow.call_ms / quick.call_ms)
    by_total = _times(slow.ms / quick.ms)
    sentence = f"Per call, {slow.name} takes {by_call} as long as {quick.name}"
    if by_total != by_call:
        sentence += f"; their totals suggest {by_total}"
    return sentence


def note(
    record: Record,
    mechanism: str,
    title: str,
    evidence: list[str],
    advice: list[str],
    *,
    library: str | None = None,
    subject: str | None = None,
    location: Location | None = None,
) -> Finding:
    """Make a finding of severity `note`. The library's own advice, more exact, comes first."""
    known = record.environment.library(library).advice
    own = known.get(mechanism)
    if any(line.gpus_busy is not None for line in record.lines if line.location == location):
        own = known.get(f"{mechanism} on a GPU", own)
    examined = "profile" if record.profile else "program"
    return Finding(
        id=f"{mechanism}:{subject or library or examined}",
        mechanism=mechanism,
        severity="note",
        culprit=library,
        location=location,
        title=title,
        evidence=evidence,
        advice=[own, *advice] if own else advice,
    )
