"""What the record shows of the GPUs: who started CUDA, who holds memory, and which failures speak of them."""

import math
import re
import statistics
from dataclasses import dataclass

from ..model.failure import Failure
from ..model.observations import Change
from ..model.record import Record
from ..model.watch import Watch, Window
from .thresholds import GPU_AT_WORK, RESERVES

MEMORY, FORK = "device-memory", "cuda-fork"  # the purposes of knobs
_HOLDINGS = ("device", "card")
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|\bOOM\b|RESOURCE.?EXHAUSTED|ALLOC_FAILED|MemoryAllocation", re.IGNORECASE
)
_REQUEST = re.compile(r"allocat\w+ ([\d,.]+) ?(GiB|MiB|bytes|B)\b")
_UNITS_MB = {"GiB": 1024, "MiB": 1, "bytes": 2**-20, "B": 2**-20}
_CANNOT_START = re.compile(
    r"re-initialize CUDA|initiali[sz]ation.?error|CUDA_ERROR_NOT_INITIALIZED", re.IGNORECASE
)


@dataclass(frozen=True)
class Holding:
    """What one library's steps took of one GPU."""

    step: Change  # the one that took most
    mb: int
    total_mb: int

    def __str__(self) -> str:
        return f"{self.mb:,} of GPU {self.step.subject}'s {self.total_mb:,} MB"


def taken_mb(change: Change) -> int:
    return int(change.after or 0) - int(change.before or 0)


def changes(record: Record) -> list[Change]:
    return [change for change in record.changes if change.kind in ("cuda", *_HOLDINGS)]


def holdings(record: Record) -> list[Holding]:
    """The largest first."""
    sizes = {str(gpu.number): gpu.memory_mb for gpu in record.host.gpus}
    steps: dict[tuple[str | None, str], list[Change]] = {}
    for change in record.changes:
        is_size = f"{change.before}{change.after}".isdecimal()
        if change.kind in _HOLDINGS and change.owner and sizes.get(change.subject) and is_size:
            steps.setdefault((change.owner, change.subject), []).append(change)
    found = [
        Holding(max(own, key=taken_mb), sum(map(taken_mb, own)), sizes[gpu])
        for (_, gpu), own in steps.items()
    ]
    return sorted(found, key=lambda holding: -holding.mb)


def reservation(record: Record, ending: Failure) -> Holding | None:
    """That of a library which is not the one that failed."""
    others = (each for each in holdings(record) if each.step.owner not in ending.libraries)
    return next((each for each in others if each.mb >= RESERVES * each.total_mb), None)


def ran_out(ending: Failure) -> bool:
    return bool(_OUT_OF_MEMORY.search(ending.message))


def would_have_fitted(ending: Failure, holding: Holding) -> bool:
    """Whether it ran out of memory, and asked for no more than the GPU has, where the message says how much."""
    request = _REQUEST.search(ending.message)
    number = re.match(r"\d+(\.\d+)?", request[1].replace(",", "")) if request else None
    asked_mb = float(number[0]) * _UNITS_MB[request[2]] if request and number else 0
    return ran_out(ending) and asked_mb < holding.total_mb


def cannot_start(ending: Failure) -> bool:
    return bool(_CANNOT_START.search(ending.message))


def start_before_fork(record: Record, watch: Watch) -> Change | None:
    """The step that started CUDA in a process that forked later."""
    forks = [each for each in watch.processes if each.forked]
    starts = (change for change in record.changes if change.kind == "cuda")
    return next(
        (c for c in starts if any(f.parent == c.pid and f.started >= (c.at or 0) for f in forks)),
        None,
    )


def waiters(windows: list[Window]) -> int:
    """How many threads may be spinning only because they wait for a GPU: one for each that is at work."""
    busy = statistics.fmean(window.gpus_busy for window in windows) if windows else 0
    return math.ceil(busy) if busy >= GPU_AT_WORK else 0
