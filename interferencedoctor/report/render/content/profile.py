"""Another profiler's table."""

from ....model.profile import Profile, Row, Side
from ....model.report import Report
from ....words import count, duration
from ..document import Block, Limits, Paragraph, table, verbatim
from ..text import joined, line, percent
from .program import place

_SIDES: dict[Side, str] = {
    "gpu": "On the GPU:",
    "cpu": "On the CPU:",
    "wait": "The CPU waiting for the GPU:",
    "overhead": "The profiler's own overhead, on the CPU:",
}
_USES = {
    "counted": "counted",
    "clock": "serves as the clock",
    "unused": "left out",
    "unexamined": "not examined",
}


def _totals(profile: Profile) -> str:
    rows = count(profile.row_count, "row")
    total = "together" if profile.lacks_rows else "in all"
    parts = [f"{profile.format}: {rows}, {duration(profile.total_ms)} {total}"]
    if profile.gpu_ms:
        at_most = "at most " if profile.excerpt else ""
        gpu, cpu = duration(profile.gpu_ms), duration(profile.cpu_ms)
        parts.append(f"the GPU works for {gpu}, the CPU for {at_most}{cpu}")
    if profile.runs > 1:
        parts.append(f"over {count(profile.runs, 'run')}")
    if profile.stated_total_ms is not None:
        parts.append(f"the file's total is {duration(profile.stated_total_ms)}")
    if profile.wall_ms is not None:
        parts.append(f"wall clock of one run {duration(profile.wall_ms)}")
    if profile.excerpt and profile.lacks_rows and profile.stated_total_ms is None:
        parts.append("an excerpt with no total, so shares are of the rows shown")
    elif profile.excerpt:
        parts.append("an excerpt")
    return "; ".join(parts)


def top_rows(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile):
        return []
    blocks: list[Block] = [Paragraph(_totals(profile))]
    if all(row.side == "cpu" for row in profile.rows):
        blocks += _table(profile.rows, profile.whole_ms(), limits.rows)
    else:
        for side, title in _SIDES.items():
            if rows := [row for row in profile.rows if row.side == side]:
                most = limits.rows // 2 + 1
                blocks += [Paragraph(title), *_table(rows, profile.whole_ms(side), most)]
    if profile.ranking:
        blocks.append(Paragraph("By operator:"))
        blocks += _table(profile.ranking, profile.whole_ms(), limits.rows)
    return blocks


def _cells(row: Row, whole_ms: float) -> tuple[str, ...]:
    calls = per_call = ""
    if row.calls != 1:
        calls = f"{row.calls:,}"
        per_call = duration(row.call_ms)
    return (
        "" if row.id is None or row.location else str(row.id),
        joined(row.group, place(row.location), by=" "),
        line(row.name, 100),
        duration(row.ms),
        percent(row.ms, whole_ms),
        calls,
        per_call,
    )


def _table(rows: list[Row], whole_ms: float, most: int) -> list[Block]:
    cells = [_cells(row, whole_ms) for row in sorted(rows, key=lambda row: -row.ms)]
    return table((">Id", "In", "Row", ">Time", ">Share", ">Calls", ">Per call"), cells, most)


def parts(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile):
        return []
    uses = dict(_USES)
    if profile.wall_ms:
        uses["clock"] = "not used, since --wall is given"
    rows = [(part.name, duration(part.ms), uses[part.use]) for part in profile.parts]
    return table(("Part", ">Time", "Use"), rows, limits.rows)


def functions(report: Report, limits: Limits) -> list[Block]:
    if not report.profile:
        return []
    rows = []
    for function in sorted(report.profile.functions, key=lambda function: -function.call_ms):
        figures = duration(function.call_ms), f"{function.calls:,}", duration(function.ms)
        rows.append((function.name, *figures, function.caller or ""))
    return table(("Function", ">Per call", ">Calls", ">Total", "Called by"), rows, limits.rows)


def unread(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile) or not (profile.unread or profile.unread_count):
        return []
    lead = Paragraph(
        f"{count(max(profile.unread_count, len(profile.unread)), 'row')} left out of the totals.",
        "warning",
    )
    return [lead, verbatim(profile.unread, limits.rows)] if profile.unread else [lead]
