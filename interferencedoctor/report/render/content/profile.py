"""Another profiler's table."""

from ....model.profile import Row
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


def top_rows(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile):
        return []
    totals = joined(
        f"{profile.format}: {count(profile.row_count, 'row')}, {duration(profile.total_ms)} in all",
        profile.gpu_ms
        and f"the GPU works for {duration(profile.gpu_ms)}, the CPU for {duration(profile.cpu_ms)}",
        profile.runs > 1 and f"over {count(profile.runs, 'run')}",
        profile.stated_total_ms is not None and f"stated total {duration(profile.stated_total_ms)}",
        profile.wall_ms is not None and f"wall clock of one run {duration(profile.wall_ms)}",
        profile.excerpt and "an excerpt",
        by="; ",
    )
    if not profile.gpu_ms:
        return [Paragraph(totals), *_table(profile.rows, profile.total_ms, limits.rows)]
    blocks: list[Block] = [Paragraph(totals)]
    for side, title in _SIDES.items():
        rows = [row for row in profile.rows if row.side == side]
        blocks += (
            [Paragraph(title), *_table(rows, sum(row.ms for row in rows), limits.rows // 2 + 1)]
            if rows
            else []
        )
    return blocks


def _table(rows: list[Row], whole_ms: float, most: int) -> list[Block]:
    cells = [
        (
            "" if row.id is None or row.location else str(row.id),
            joined(row.group, place(row.location), by=" "),
            line(row.name, 100),
            duration(row.ms),
            percent(row.ms, whole_ms),
            *((f"{row.calls:,}", duration(row.call_ms)) if row.calls != 1 else ("", "")),
        )
        for row in sorted(rows, key=lambda row: -row.ms)
    ]
    return table((">Id", "In", "Row", ">Time", ">Share", ">Calls", ">Per call"), cells, most)


def parts(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile):
        return []
    uses = _USES | ({"clock": "not used, since --wall is given"} if profile.wall_ms else {})
    rows = [(part.name, duration(part.ms), uses[part.use]) for part in profile.parts]
    return table(("Part", ">Time", "Use"), rows, limits.rows)


def functions(report: Report, limits: Limits) -> list[Block]:
    rows = [
        (each.name, duration(each.call_ms), f"{each.calls:,}", duration(each.ms), each.caller or "")
        for each in sorted(
            report.profile.functions if report.profile else [], key=lambda each: -each.call_ms
        )
    ]
    return table(("Function", ">Per call", ">Calls", ">Total", "Called by"), rows, limits.rows)


def unread(report: Report, limits: Limits) -> list[Block]:
    if not (profile := report.profile) or not (profile.unread or profile.unread_count):
        return []
    lead = Paragraph(
        f"{count(max(profile.unread_count, len(profile.unread)), 'row')} left out of the totals.",
        "warning",
    )
    return [lead, verbatim(profile.unread, limits.rows)] if profile.unread else [lead]
