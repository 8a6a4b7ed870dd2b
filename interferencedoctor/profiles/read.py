"""`read-profile`: recognises a file's format and makes a record of it."""

import heapq
from collections import Counter
from pathlib import Path

from ..errors import UsageError
from ..files import read_input
from ..model.profile import Profile
from ..model.record import Record
from ..progress import Progress
from ..stages import Stage, recording, run_stages
from .chrome_trace import read_trace
from .likeness import with_likes
from .line_profiler import LineTable
from .mvnc import MvncTable
from .quantities import wall_ms
from .rknn import RknnTable
from .table import Table, clean_lines
from .torch_table import TorchTable
from .trace_events import is_trace
from .tvm_table import TvmTable

LIMIT_MB = 256
MOST_ROWS = 1000  # kept in a report
_TABLES: tuple[type[Table], ...] = (LineTable, TorchTable, TvmTable, RknnTable, MvncTable)
_ENOUGH_SIGNS = 500
_KNOWN = "the tables of RKNN, mvNCProfile, TVM, PyTorch and line_profiler, and the traces of ONNX Runtime and PyTorch"


def read_profile(path: Path, wall: str | None) -> Record:
    clock = None if wall is None else wall_ms(wall)

    def read() -> None:
        profile = _parse(path)
        profile.file, profile.wall_ms = str(path), clock
        _keep_costliest(profile)
        _read_wall_as_total(profile)
        record.profile = profile

    with recording("read-profile") as record:
        run_stages([Stage("profile", read)], record, Progress())
    return record


def _parse(path: Path) -> Profile:
    text = read_input(path, LIMIT_MB)
    try:
        profile = read_trace(text) if is_trace(text) else _read_table(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not profile.rows and (profile.unread or profile.stated_total_ms is None):
        first = f"; could not read {profile.unread[0]!r}" if profile.unread else ""
        raise UsageError(f"{path}: recognised as {profile.format}, but it has no timed row{first}")
    return profile


def _read_table(text: str) -> Profile:
    if not text or text.isspace():
        raise UsageError("the file is empty")
    if "\0" in text[:1000] and "line_profiler" in text[:1000]:
        raise UsageError(
            "this is line_profiler's binary file: save the text that `python -m line_profiler` prints"
        )
    signs: Counter[type[Table]] = Counter()
    for _, line, _ in clean_lines(text):
        if table := next((table for table in _TABLES if table.SIGN.match(line)), None):
            signs[table] += 1
            if signs[table] >= _ENOUGH_SIGNS:
                break
    if not signs:
        raise UsageError(f"unknown format. The known ones are {_KNOWN}")
    (best, _), *others = signs.most_common()
    profile = best().read(text)
    profile.other_tables = [other.FORMAT for other, lines in others if lines > 2]
    return profile


def _keep_costliest(profile: Profile) -> None:
    rows = kept = profile.rows
    if len(rows) > MOST_ROWS:
        kept = heapq.nlargest(MOST_ROWS, rows, key=lambda row: row.ms)
        groups = {row.group for row in kept}
        profile.functions = [function for function in profile.functions if function.name in groups]
    profile.rows = with_likes(kept, rows)


def _read_wall_as_total(profile: Profile) -> None:
    """A time that matches all the runs together was taken around them all, and hides nothing."""
    whole = max(profile.total_ms, profile.stated_total_ms or 0)
    if profile.wall_ms and profile.runs > 1 and 0.9 * whole <= profile.wall_ms <= 1.25 * whole:
        profile.wall_ms /= profile.runs
        profile.wall_covers_all_runs = True
