"""A comparison in the terminal, as Markdown and as JSON."""

import json

import msgspec
from rich.console import Console

from ... import checksums
from ...model.differences import Comparison, Difference, Group, Kind, LineShift
from ...words import count, cpu_list, duration, listed
from .content.program import place
from .document import Block, Paragraph, Section, items, table
from .markdown import MOST_BYTES, document, render_blocks
from .terminal import INDENT, WIDEST, Layout
from .text import joined, line

_TITLES: dict[Kind, tuple[str, str]] = {  # with the word for a value that is absent
    "finding": ("Findings that differ", "not found"),
    "limit": ("CPU limits that differ", "unknown"),
    "variable": ("Variables that differ", "unset"),
    "version": ("Versions that differ", "absent"),
    "host": ("Other differences", "unknown"),
}
_MOST_VALUES = 6


def _headline(comparison: Comparison) -> str:
    if comparison.seconds:
        alike = (
            ""
            if comparison.differences
            else ", alike in findings, CPU limits, variables and versions"
        )
        return f"Two runs, old to new: {' -> '.join(duration(1000 * each) for each in comparison.seconds)}{alike}"
    reports, missing = count(comparison.reports, "report"), len(comparison.not_scanned)
    if comparison.differences:
        reports += f" in {count(len(comparison.groups), 'group')}"
    elif comparison.reports > 1:
        reports += ", all alike in findings, CPU limits, variables and versions"
    unread = len(comparison.not_read)
    lacks = joined(
        missing and f"{count(missing, 'node')} not scanned",
        unread and f"{count(unread, 'file')} not read",
    )
    return f"{reports}. {lacks}, so this is not a pass" if lacks else reports


def _group_row(group: Group, differing: set[str]) -> list[str]:
    """The findings that set the group apart come first."""
    ids = sorted(group.findings, key=lambda id: id not in differing)
    ratios = {
        id: "-".join(dict.fromkeys(f"{end:.1f}" for end in ends))
        for id, ends in group.slowdowns.items()
    }
    findings = [f"{id} ({ratios[id]}x)" if id in ratios else id for id in ids]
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
        text = _TITLES[difference.kind][1] if value.value is None else value.value or "(empty)"
        rows.append(
            [
                difference.name,
                text,
                f"{value.reports:,}",
                listed(cpu_list(value.groups).split(","), 6),
            ]
        )
    if rest := difference.values[_MOST_VALUES:]:
        rows.append(
            [
                difference.name,
                count(len(rest), "other value"),
                f"{sum(each.reports for each in rest):,}",
                "",
            ]
        )
    return rows


def _line_row(shift: LineShift) -> list[str]:
    old, new = shift.old, shift.new
    totals = " -> ".join("~" * each.estimated + duration(each.total_ms) for each in (old, new))
    timed = old.native and old.hits > 1 and new.hits > 1
    hits = f"{duration(old.median_ms)} -> {duration(new.median_ms)}" if timed else ""
    return [place(new.location), totals, hits, line(new.source, 100)]


def _of_two_runs(comparison: Comparison, most: int) -> list[Section]:
    sections = []
    for kind, (title, absent) in _TITLES.items():
        shifts = [each for each in comparison.shifts if each.kind == kind]
        texts = [f"{each.name}: {each.old or absent} -> {each.new or absent}" for each in shifts]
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


def _sections(comparison: Comparison, most: int) -> list[Section]:
    if comparison.seconds:
        return _of_two_runs(comparison, most)
    headers = ["Group", ">Reports", "Verdict", "Findings", "Files"]
    differing = {each.name for each in comparison.differences}
    sections = [
        Section(
            "Groups",
            table(headers, [_group_row(each, differing) for each in comparison.groups], most),
        )
    ]
    sections.append(
        Section(
            "Not scanned", items([": ".join(each) for each in comparison.not_scanned.items()], most)
        )
    )
    sections.append(Section("Not read", items(comparison.not_read, most)))
    for kind, (title, _) in _TITLES.items():
        differences = [each for each in comparison.differences if each.kind == kind]
        rows = [row for each in differences for row in _difference_rows(each)]
        content: list[Block] = table(["Name", "Value", ">Reports", "Groups"], rows, 3 * most)
        leads = [
            f"{each.name} goes with {listed(each.tells_apart, 5)}"
            for each in differences
            if each.tells_apart
        ]
        if leads:
            content += [Paragraph("Leads, not proof:", "quiet"), *items(leads, most)]
        sections += [Section(title, content)] if differences else []
    return [section for section in sections if section.blocks]


def show(comparison: Comparison, console: Console) -> None:
    layout = Layout(min(console.width, WIDEST), console.encoding)
    lines = [*layout.block(Paragraph(_headline(comparison)), 0)]
    lines += [
        text for section in _sections(comparison, 20) for text in layout.section(section, INDENT)
    ]
    for text in lines:
        console.print(text, soft_wrap=True)


def as_markdown(comparison: Comparison) -> str:
    """Shortened until it fits an issue."""
    for most in (40, 10, 3, 1):
        parts = [
            f"### {section.title}\n\n{render_blocks(section.blocks)}"
            for section in _sections(comparison, most)
        ]
        text = document([f"## {_headline(comparison)}", *parts])
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def as_json(comparison: Comparison) -> str:
    fields = msgspec.to_builtins(comparison) | {"checksum": checksums.BLANK}
    return checksums.filled_in(json.dumps(fields, indent=2) + "\n")
