"""Another profiler's table."""

from ....model.profile import Profile, Row
from ....model.report import Report
from ....words import count, duration
from ..document import Block, Limits, Paragraph, table, verbatim
from ..text import joined, line, percent
from .program import place

_SIDES = {"gpu": "On the GPU:", "cpu": "On the CPU:", "wait": "The CPU waiting for the GPU:"}
_USES = {
    "counted": "counted",
    "clock": "serves as the clock",
    "unused": "left out",
    "unexamined": "not examined",
}


def _totals(profile: Profile) -> str:
    rows = count(profile.row_count, "row")
    parts = [f"{profile.format}: {rows}, {duration(profile.total_ms)} in all"]
    if profile.gpu_ms:
        gpu, cpu = duration(profile.gpu_ms), duration(profile.cpu_ms)
        parts.append(f"the GPU works for {gpu}, the CPU for {cpu}")
    if profile.runs > 1:
        parts.append(f"over {count(profile.runs, 'run')}")
    if profile.stated_total_ms is not None:
        parts.append(f"stated total {duration(profile.stated_total_ms)}")
    if profile.wall_ms is not None:
        parts.append(f"wall clock of one run {duration(profile.wall_ms)}")
    if profile.excerpt:
        parts.append("an excerpt")
    return "; ".join(parts)


def top_rows(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile):
        return []
    totals = _totals(profile)
    if not profile.gpu_ms:
        return [Paragraph(totals), *_table(profile.rows, profile.total_ms, limits.rows)]
    blocks: list[Block] = [Paragraph(totals)]
    for side, title in _SIDES.items():
        rows = [row for row in profile.rows if row.side == side]
        if rows:
            side_ms = sum(row.ms for row in rows)
            blocks += [Paragraph(title), *_table(rows, side_ms, limits.rows // 2 + 1)]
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
