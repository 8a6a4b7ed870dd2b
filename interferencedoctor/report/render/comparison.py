"""A comparison in the terminal, as Markdown and as JSON."""

import json

import msgspec
from rich.console import Console

from ... import checksums
from ...model.differences import Difference, Differences, Group, Kind, LineShift
from ...words import count, cpu_list, duration, listed
from .content.program import place, total_time
from .document import Block, Paragraph, Section, items, table
from .markdown import MOST_BYTES, document, render_blocks
from .terminal import INDENT, WIDEST, Layout
from .text import line

_TITLES: dict[Kind, tuple[str, str]] = {  # with the word for a value that is absent
    "finding": ("Findings that differ", "not found"),
    "limit": ("CPU limits that differ", "unknown"),
    "variable": ("Variables that differ", "unset"),
    "version": ("Versions that differ", "absent"),
    "host": ("Other differences", "unknown"),
}
_MOST_VALUES = 6


def _headline(comparison: Differences) -> str:
    if comparison.seconds:
        old, new = comparison.seconds
        headline = f"Two runs, old to new: {duration(1000 * old)} -> {duration(1000 * new)}"
        if not comparison.differences:
            headline += ", alike in findings, CPU limits, variables and versions"
        return headline
    reports = count(comparison.reports, "report")
    if comparison.differences:
        reports += f" in {count(len(comparison.groups), 'group')}"
    elif comparison.reports > 1:
        reports += ", all alike in findings, CPU limits, variables and versions"
    lacks = []
    if comparison.not_scanned:
        lacks.append(f"{count(len(comparison.not_scanned), 'node')} not scanned")
    if comparison.not_read:
        lacks.append(f"{count(len(comparison.not_read), 'file')} not read")
    if lacks:
        return f"{reports}. {', '.join(lacks)}, so this is not a pass"
    return reports


def _with_ratio(id: str, group: Group) -> str:
    """Return a finding's id, with the range of its slowdown in the group."""
    if id not in group.slowdowns:
        return id
    least, greatest = (f"{ratio:.1f}" for ratio in group.slowdowns[id])
    if least == greatest:
        return f"{id} ({least}x)"
    return f"{id} ({least}-{greatest}x)"


def _group_row(group: Group, differing: set[str]) -> list[str]:
    """Return a group's row of the table. The findings that set the group apart come first."""
    ids = sorted(group.findings, key=lambda id: id not in differing)
    findings = [_with_ratio(id, group) for id in ids]
    return [
        str(group.number),
        f"{len(group.reports):,}",
        group.verdict,
        listed(findings, 3),
        listed(group.reports, 3),
    ]


def _difference_rows(difference: Difference) -> list[list[str]]:
    rows = []
    for value in difference.values[:_MOST_VALUES]:
        text = value.value or "(empty)"
        if value.value is None:
            _, text = _TITLES[difference.kind]
        groups = listed(cpu_list(value.groups).split(","), 6)
        rows.append([difference.name, text, f"{value.reports:,}", groups])
    if rest := difference.values[_MOST_VALUES:]:
        reports = sum(value.reports for value in rest)
        rows.append([difference.name, count(len(rest), "other value"), f"{reports:,}", ""])
    return rows


def _line_row(shift: LineShift) -> list[str]:
    old, new = shift.old, shift.new
    totals = f"{total_time(old)} -> {total_time(new)}"
    timed = old.native and old.hits > 1 and new.hits > 1
    hits = f"{duration(old.median_ms)} -> {duration(new.median_ms)}" if timed else ""
    return [place(new.location), totals, hits, line(new.source, 100)]


def _of_two_runs(comparison: Differences, most: int) -> list[Section]:
    sections = []
    for kind, (title, absent) in _TITLES.items():
        shifts = [shift for shift in comparison.shifts if shift.kind == kind]
        texts = [
            f"{shift.name}: {shift.old or absent} -> {shift.new or absent}" for shift in shifts
        ]
        sections.append(Section(title, items(texts, 3 * most)))
    lines = table(
        ["Line", ">Total", ">A hit", "Source"],
        list(map(_line_row, comparison.lines)),
        most // 2 + 1,
    )
    caveat = Paragraph(
        "One run each, so small differences are noise. ~ is an estimate from samples.", "quiet"
    )
    sections.append(Section("Lines", [*lines, caveat] if lines else []))
    return [section for section in sections if section.blocks]


def _sections(comparison: Differences, most: int) -> list[Section]:
    if comparison.seconds:
        return _of_two_runs(comparison, most)
    headers = ["Group", ">Reports", "Verdict", "Findings", "Files"]
    differing = {difference.name for difference in comparison.differences}
    groups = [_group_row(group, differing) for group in comparison.groups]
    not_scanned = [f"{node}: {reason}" for node, reason in comparison.not_scanned.items()]
    sections = [
        Section("Groups", table(headers, groups, most)),
        Section("Not scanned", items(not_scanned, most)),
        Section("Not read", items(comparison.not_read, most)),
    ]
    for kind, (title, _) in _TITLES.items():
        rows = []
        leads = []
        for difference in comparison.differences:
            if difference.kind != kind:
                continue
            rows += _difference_rows(difference)
            if difference.tells_apart:
                leads.append(f"{difference.name} goes with {listed(difference.tells_apart, 5)}")
        content: list[Block] = table(["Name", "Value", ">Reports", "Groups"], rows, 3 * most)
        if leads:
            content += [Paragraph("Leads, not proof:", "quiet"), *items(leads, most)]
        sections.append(Section(title, content))
    return [section for section in sections if section.blocks]


def show(comparison: Differences, console: Console) -> None:
    layout = Layout(min(console.width, WIDEST), console.encoding)
    lines = [*layout.block(Paragraph(_headline(comparison)), 0)]
    for section in _sections(comparison, 20):
        lines += layout.section(section, INDENT)
    for text in lines:
        console.print(text, soft_wrap=True)


def as_markdown(comparison: Differences) -> str:
    """Write the differences as Markdown, shortened until it fits an issue."""
    for most in (40, 10, 3, 1):
        parts = [
            f"### {section.title}\n\n{render_blocks(section.blocks)}"
            for section in _sections(comparison, most)
        ]
        text = document([f"## {_headline(comparison)}", *parts])
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def as_json(comparison: Differences) -> str:
    fields = msgspec.to_builtins(comparison) | {"checksum": checksums.BLANK}
    return checksums.filled_in(json.dumps(fields, indent=2) + "\n")
