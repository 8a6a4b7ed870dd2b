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
_ENOUGH_SIGNS = 500  # lines of one format that settle which it is
_MOST_STRAY_SIGNS = 2  # lines that may match another format by chance
# Times the total of all runs. A clock around them all reads about that, plus the loop's own time.
_AROUND_ALL_LOW = 0.9
_AROUND_ALL_HIGH = 1.25
_KNOWN = (
    "the tables of RKNN, mvNCProfile, TVM, PyTorch and line_profiler, "
    "and the traces of ONNX Runtime and PyTorch"
)


def read_profile(path: Path, wall: str | None) -> Record:
    """Read another profiler's output into a record. `wall` is the value of --wall."""
    clock = None if wall is None else wall_ms(wall)

    def read() -> None:
        profile = _parse(path)
        profile.file = str(path)
        profile.wall_ms = clock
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
    """Read the text in the format that most of its lines match."""
    if not text or text.isspace():
        raise UsageError("the file is empty")
    if "\0" in text[:1000] and "line_profiler" in text[:1000]:
        raise UsageError(
            "this is line_profiler's binary file: "
            "save the text that `python -m line_profiler` prints"
        )
    signs: Counter[type[Table]] = Counter()
    for _, line, _ in clean_lines(text):
        table = next((table for table in _TABLES if table.SIGN.match(line)), None)
        if table is None:
            continue
        signs[table] += 1
        if signs[table] >= _ENOUGH_SIGNS:
            break
    if not signs:
        raise UsageError(f"unknown format. The known ones are {_KNOWN}")
    (best, _), *others = signs.most_common()
    profile = best().read(text)
    profile.other_tables = [other.FORMAT for other, lines in others if lines > _MOST_STRAY_SIGNS]
    return profile


def _keep_costliest(profile: Profile) -> None:
    """Keep the costliest rows, each compared with its peers among all the rows."""
    rows = kept = profile.rows
    if len(rows) > MOST_ROWS:
        kept = heapq.nlargest(MOST_ROWS, rows, key=lambda row: row.ms)
        groups = {row.group for row in kept}
        profile.functions = [function for function in profile.functions if function.name in groups]
    profile.rows = with_likes(kept, rows)


def _read_wall_as_total(profile: Profile) -> None:
    """Divide --wall by the number of runs, if it matches all the runs together.

    Such a time was taken around them all, and hides nothing.
    """
    if not profile.wall_ms or profile.runs <= 1:
        return
    whole = max(profile.total_ms, profile.stated_total_ms or 0)
    if _AROUND_ALL_LOW * whole <= profile.wall_ms <= _AROUND_ALL_HIGH * whole:
        profile.wall_ms /= profile.runs
        profile.wall_covers_all_runs = True
