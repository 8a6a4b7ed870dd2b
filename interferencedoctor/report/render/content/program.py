"""A watched program: what changed when, where the time went, and where it stood."""

from dataclasses import dataclass

from msgspec.structs import replace

from ....model.base import Location
from ....model.code import by_function, time_in
from ....model.costs import Line
from ....model.observations import Change
from ....model.report import Report
from ....words import count, duration, file_name, listed, megabytes
from ..document import Block, Limits, Paragraph, first, table
from ..text import joined, line, percent, short_mask
from .frames import stack

_AT_WORK = 0.05  # of a CPU


@dataclass(frozen=True)
class Event:
    """All that one step of one line changed."""

    at: float | None
    pid: int | None
    location: Location | None
    step: str
    changes: list[Change]

    @property
    def routine(self) -> bool:
        """Tell whether it only loaded runtimes or started threads, as every library does."""
        return all(change.kind in ("runtime", "threads") for change in self.changes)

    @property
    def words(self) -> str:
        loaded = [file_name(change.subject) for change in self.changes if change.kind == "runtime"]
        others = [_changed(change) for change in self.changes if change.kind != "runtime"]
        parts = list(dict.fromkeys(others))
        if loaded:
            parts.append(f"loaded {listed(loaded, 4)}")
        return joined(*parts, by="; ")


def _changed(change: Change) -> str:
    if change.kind == "restless":
        return f"idle threads began to spin for good, on {change.after} CPUs"
    if change.kind == "inherited":
        return f"new threads keep the float mode: {change.after}"
    if change.kind == "cuda":
        return "started CUDA"
    if change.kind in ("device", "card"):
        about = "about " if change.kind == "card" else ""
        if change.before == "0":
            return f"made a context on GPU {change.subject}, with {about}{change.after} MB"
        return f"memory on GPU {change.subject} {about}{change.before} -> {change.after} MB"
    if change.kind == "signal":
        return f"new handler for {change.subject}"
    if change.kind == "variable":
        if change.after is None:
            return f"unset {change.subject}"
        return f"set {change.subject}={line(change.after, 24)}"
    what = {
        "mask": "CPUs allowed",
        "escape": "threads left the mask: CPUs",
        "float": "float mode",
        "dlopen": "dlopen flags",
        "locale": "locale",
        "gil": "the GIL",
        "count": f"thread count of {change.subject}",
        "threads": "threads",
    }.get(change.kind, change.subject)
    return f"{what} {_state(change.before)} -> {_state(change.after)}"


def _state(value: str | None) -> str:
    return "unknown" if value is None else line(short_mask(value), 60)


def events(report: Report) -> list[Event]:
    grouped: dict[tuple[int | None, Location | None, str], Event] = {}
    placed = [change for change in report.changes if change.at is not None or change.location]
    for change in sorted(placed, key=lambda change: change.at or 0):
        step = joined(change.step, *change.chain[1:], by=" > ")
        key = change.pid, change.location, step
        grouped.setdefault(key, Event(change.at, *key, [])).changes.append(change)
    return list(grouped.values())


def telling(all_events: list[Event], most: int) -> list[Event]:
    """Return up to `most` events, in the order of time. Routine ones are dropped first."""
    kept = sorted(range(len(all_events)), key=lambda index: all_events[index].routine)[:most]
    return [all_events[index] for index in sorted(kept)]


def timeline(report: Report, limits: Limits) -> list[Block]:
    everything = events(report)
    several = len({event.pid for event in everything if event.pid}) > 1
    rows = []
    for event in telling(everything, 2 * limits.rows):
        time = "" if event.at is None else f"{event.at:.2f} s"
        process = str(event.pid) if several and event.pid else ""
        what = joined(event.step, event.words, by=": ")
        rows.append((time, process, place(event.location), what))
    blocks = table((">At", ">Process", "Line", "Step, and what it changed"), rows, len(rows))
    rest = first(everything, len(rows))[1]
    return [*blocks, Paragraph(rest, "quiet")] if rest else blocks


def place(location: Location | None) -> str:
    """Write a location short enough for a table. A finding gives the whole path."""
    return str(replace(location, file=file_name(location.file))) if location else ""


def total_time(cost: Line) -> str:
    """Write a line's total time, after a ~ if it is an estimate."""
    mark = "~" if cost.estimated else ""
    return mark + duration(cost.total_ms)


def _median_time(cost: Line) -> str:
    if cost.sampled or (cost.estimated and not cost.native):
        return ""
    return duration(cost.median_ms)


def costliest_lines(report: Report, limits: Limits) -> list[Block]:
    whole = sum(cost.total_ms for cost in report.lines)
    ranked = sorted(report.lines, key=lambda cost: -cost.total_ms)
    rows = [
        (
            place(cost.location),
            total_time(cost),
            percent(cost.total_ms, whole),
            cost.hits_text,
            _median_time(cost),
            line(cost.source, 100),
        )
        for cost in ranked
        if cost.total_ms >= whole / 200
    ]
    blocks = table(("Line", ">Total", ">Share", ">Hits", ">Median", "Source"), rows, limits.rows)
    if any(row[1].startswith("~") for row in rows[: limits.rows]):
        blocks.append(
            Paragraph("~ is an estimate from samples; + is the hits that were counted.", "quiet")
        )
    return blocks


def native_code(report: Report, limits: Limits) -> list[Block]:
    """Show the functions that the threads were found in, and what the first run used."""
    if not report.watch or not report.watch.code:
        return []
    functions = by_function(report.watch.code)
    whole = time_in(report.watch.code)
    rows = [
        (percent(seconds, whole), duration(1000 * seconds), name)
        for name, seconds in functions
        if seconds >= whole / 50
    ]
    blocks = table(
        (">Share", ">Time", "Function, over all threads; imports aside"), rows, limits.rows
    )
    if report.program and (usage := report.program.usage).cpu:
        used = (
            f"The run took {usage.cpu:.2f} s of CPU time, {usage.kernel:.2f} s of it in the "
            f"kernel, with {count(usage.faults, 'page fault')} and "
            f"{megabytes(usage.memory_mb)} at most."
        )
        blocks.append(Paragraph(used, "quiet"))
    return blocks


def _is_telling(holder: str, report: Report) -> bool:
    """The stack of an idle thread says nothing, nor that of a program which was asked to stop."""
    if report.command != "attach":
        return bool(report.watch and (report.watch.failures or not report.watch.stopped))
    busy = [thread.tid for thread in report.threads if thread.busy >= _AT_WORK]
    return any(holder.endswith(f"thread {tid}") for tid in busy)


def stacks(report: Report, limits: Limits) -> list[Block]:
    """Show the stacks that no finding has.

    Workers of one server mostly stand in the same place, so equal stacks are shown once.
    """
    if not report.program:
        return []
    holders: dict[tuple[str, ...], list[str]] = {}
    for holder, frames in report.program.stacks.items():
        if limits.brief and not _is_telling(holder, report):
            continue
        if frames and all(frames != finding.stack for finding in report.findings):
            holders.setdefault(tuple(frames), []).append(holder)
    shown, rest = first(list(holders.items()), limits.facts)
    blocks: list[Block] = []
    for frames_held, names in shown:
        blocks += [
            Paragraph(f"{listed(names, 4)}, innermost first:"),
            stack(frames_held, limits.frames),
        ]
    return [*blocks, Paragraph(rest, "quiet")] if rest else blocks
