"""What the look-alikes share: the lines worth judging, and the wording of a cost."""

from ..model.base import Location
from ..model.costs import Line
from ..model.findings import Finding
from ..model.profile import Function, Profile, Row
from ..model.record import Record
from ..words import count, duration

MOST_SHOWN = 5


def working_lines(record: Record) -> list[Line]:
    """Costliest first. Imports are left out: they are slow once, and everybody knows why."""
    return sorted(
        (line for line in record.lines if not line.is_import), key=lambda line: -line.total_ms
    )


def quoted(line: Line) -> str:
    return f"{line.location} `{line.source.strip()[:100]}`"


def label(row: Row) -> str:
    if row.group:
        return f"line {row.id} of {row.group}"
    return row.name if row.id is None else f"{row.name} (layer {row.id})"


def share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.0%}"


def summed_ms(profile: Profile) -> float:
    """What a row's share is of. Rows of several threads add up to more than the time that passed."""
    return max(profile.total_ms, sum(row.ms for row in profile.rows))


def per_call(profile: Profile) -> list[str]:
    """Totals mislead where functions were called unequally often."""
    functions = sorted(
        (each for each in profile.functions if each.ms), key=lambda each: -each.call_ms
    )[:3]
    if len(functions) < 2:
        return []
    costs = [
        f"{each.name}: {duration(each.call_ms)} a call ({count(each.calls, 'call')}, {duration(each.ms)} in all)"
        for each in functions
    ]
    rivals = [each for each in functions if not each.caller]
    return ([_compared(*rivals[:2])] if len(rivals) > 1 else []) + ["; ".join(costs)]


def _compared(slow: Function, quick: Function) -> str:
    ratios = slow.call_ms / quick.call_ms, slow.ms / quick.ms
    each, total = (f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}x" for ratio in ratios)
    totals = "" if each == total else f"; their totals suggest {total}"
    return f"Per call, {slow.name} takes {each} as long as {quick.name}{totals}"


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
    """The library's own advice comes first, being the more exact."""
    own = record.environment.library(library).advice.get(mechanism)
    return Finding(
        id=f"{mechanism}:{subject or library or ('profile' if record.profile else 'program')}",
        mechanism=mechanism,
        severity="note",
        culprit=library,
        location=location,
        title=title,
        evidence=evidence,
        advice=[own, *advice] if own else advice,
    )
