"""`read-profile`: recognises a file's format and makes a record of it."""

from __future__ import annotations

import heapq
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...errors import UsageError
from ...files import read_input
from ...host.machine import new_record
from ...model.base import Gap
from ...model.profile import Profile
from ...model.report import Record
from ...words import count, duration, listed
from .chrome_trace import read_trace
from .likeness import with_likes
from .line_profiler import LineTable
from .mvnc import MvncTable
from .quantities import wall_ms
from .rknn import RknnTable
from .table import Table, clean_lines
from .trace_events import is_trace

LIMIT_MB = 256
MOST_ROWS = 1000  # kept in a report
_TABLES: tuple[type[Table], ...] = (LineTable, RknnTable, MvncTable)
_ENOUGH_SIGNS = 500
_KNOWN = "RKNN eval_perf, mvNCProfile, line_profiler's text, and the Chrome-trace JSON of ONNX Runtime and PyTorch"


def read_profile(path: Path, wall: str | None) -> Record:
    started, record = time.monotonic(), new_record()
    record.command = "read-profile"
    clock = None if wall is None else wall_ms(wall)
    try:
        profile = _parse(path, record.skipped)
        _keep_costliest(profile)
    except KeyboardInterrupt:
        record.skipped.append(Gap("reading the profile", "interrupted"))
        return record
    profile.file, profile.wall_ms = str(path), clock
    record.ruled_out += _read_wall_as_total(profile)
    record.skipped += _gaps(profile)
    record.profile, record.seconds = profile, time.monotonic() - started
    return record


def _parse(path: Path, gaps: list[Gap]) -> Profile:
    text = read_input(path, LIMIT_MB)
    try:
        profile = read_trace(text) if is_trace(text) else _recognise(text, gaps)().read(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not profile.rows and (profile.unread or profile.stated_total_ms is None):
        first = f"; could not read {profile.unread[0]!r}" if profile.unread else ""
        raise UsageError(f"{path}: recognised as {profile.format}, but it has no timed row{first}")
    return profile


def _recognise(text: str, gaps: list[Gap]) -> type[Table]:
    if not text or text.isspace():
        raise UsageError("the file is empty")
    if "\0" in text[:1000] and "line_profiler" in text[:1000]:
        raise UsageError("this is line_profiler's binary file: save the text that `python -m line_profiler` prints")
    signs: Counter[type[Table]] = Counter()
    for _, line in clean_lines(text):
        if table := next((table for table in _TABLES if table.SIGN.match(line)), None):
            signs[table] += 1
            if signs[table] >= _ENOUGH_SIGNS:
                break
    if not signs:
        raise UsageError(f"unknown format. The known ones are {_KNOWN}")
    (best, _), *others = signs.most_common()
    reason = f"the file was read as {best.FORMAT}; give each table a file of its own"
    gaps += [Gap(f"the {other.FORMAT} table", reason, "note") for other, lines in others if lines > 2]
    return best


def _keep_costliest(profile: Profile) -> None:
    rows = kept = profile.rows
    if len(rows) > MOST_ROWS:
        kept = heapq.nlargest(MOST_ROWS, rows, key=lambda row: row.ms)
        groups = {row.group for row in kept}
        profile.functions = [function for function in profile.functions if function.name in groups]
    profile.rows = with_likes(kept, rows)


def _read_wall_as_total(profile: Profile) -> Iterator[str]:
    """A time that matches all the runs together was taken around them all, and hides nothing."""
    whole = max(profile.total_ms, profile.stated_total_ms or 0)
    if profile.wall_ms and profile.runs > 1 and 0.9 * whole <= profile.wall_ms <= 1.25 * whole:
        profile.wall_ms /= profile.runs
        yield f"--wall matches all {profile.runs} runs together, so one run is taken as {duration(profile.wall_ms)}"


def _gaps(profile: Profile) -> Iterator[Gap]:
    if profile.unread_count:
        shown = listed([repr(line) for line in profile.unread], 3)
        yield Gap(f"{count(profile.unread_count, 'row')} that could not be read", shown, "note")
    if not profile.rows:
        advice = "; for RKNN, pass perf_debug=True to init_runtime" if profile.format == RknnTable.FORMAT else ""
        yield Gap("time by layer", f"the file has a total and no rows{advice}", "note" if profile.wall_ms else "error")
    if profile.wall_ms is None:
        yield Gap("rows against the clock", "no --wall was given", "note")
    elif profile.accounted_ms > 1.1 * profile.wall_ms:
        sums = f"the rows take {duration(profile.accounted_ms)}, more than the {duration(profile.wall_ms)} of --wall"
        yield Gap("rows against the clock", f"{sums}: profiling slowed the run, or they time different things", "note")
