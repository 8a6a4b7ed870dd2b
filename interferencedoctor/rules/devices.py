"""Reads from a record who started CUDA, who holds GPU memory, and which failures concern GPUs."""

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
# What cuBLAS and cuDNN say when a full card has no room for their handles, and for other causes.
_NO_HANDLE = re.compile(
    r"CUBLAS_STATUS_NOT_INITIALIZED|DNN library initialization failed"
    r"|CUDNN_STATUS_(?:NOT_INITIALIZED|INTERNAL_ERROR)"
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
    """Return how much of each GPU's memory each library took, the largest first."""
    sizes = {str(gpu.number): gpu.memory_mb for gpu in record.host.gpus if gpu.memory_mb}
    steps: dict[tuple[str | None, str], list[Change]] = {}
    for change in record.changes:
        is_size = f"{change.before}{change.after}".isdecimal()
        if change.kind in _HOLDINGS and change.owner and change.subject in sizes and is_size:
            steps.setdefault((change.owner, change.subject), []).append(change)
    found = []
    for (_, gpu), own in steps.items():
        largest = max(own, key=taken_mb)
        found.append(Holding(largest, sum(map(taken_mb, own)), sizes[gpu]))
    return sorted(found, key=lambda holding: -holding.mb)


def reservation(record: Record, failure: Failure) -> Holding | None:
    """Return a large share of a GPU's memory that a library holds, other than the failing one."""
    for holding in holdings(record):
        is_large = holding.mb >= RESERVES * holding.total_mb
        if is_large and holding.step.owner not in failure.libraries:
            return holding
    return None


def ran_out(failure: Failure) -> bool:
    return bool(_OUT_OF_MEMORY.search(failure.message))


def may_have_run_out(failure: Failure) -> bool:
    """A library that cannot start is only a lead: a cure that frees memory must prove it."""
    return ran_out(failure) or bool(_NO_HANDLE.search(failure.message))


def _asked_mb(failure: Failure) -> float:
    """Return the size of the allocation that failed, or 0 if the message does not say."""
    request = _REQUEST.search(failure.message)
    if not request:
        return 0
    figure, unit = request.groups()
    number = re.match(r"\d+(\.\d+)?", figure.replace(",", ""))
    return float(number[0]) * _UNITS_MB[unit] if number else 0


def would_have_fitted(failure: Failure, holding: Holding) -> bool:
    """Return whether the program ran out of memory on a request that an empty GPU could meet."""
    return ran_out(failure) and _asked_mb(failure) < holding.total_mb


def cannot_start(failure: Failure) -> bool:
    return bool(_CANNOT_START.search(failure.message))


def start_before_fork(record: Record, watch: Watch) -> Change | None:
    """Return the step that started CUDA in a process that forked later."""
    children = [process for process in watch.processes if process.forked]
    starts = [change for change in record.changes if change.kind == "cuda"]
    for start in starts:
        for child in children:
            if child.parent == start.pid and child.started >= (start.at or 0):
                return start
    return None


def waiters(windows: list[Window]) -> int:
    """Return how many threads may spin only because they wait for a GPU: one for each busy GPU.

    A GPU that does not tell its load may be busy.
    """
    loads = [1 if window.gpus_busy is None else window.gpus_busy for window in windows]
    busy = statistics.fmean(loads) if loads else 0
    return math.ceil(busy) if busy >= GPU_AT_WORK else 0
