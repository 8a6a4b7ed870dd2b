"""Sums a watcher's samples up by pool, shared object and symbol."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..inventory.symbol_tables import Spot, spots
from ..model.code import VECTORS, Activity, Code, Vectors
from ..model.watch import CALLERS
from ..symbols import short_symbol
from .libraries import Libraries
from .sampler import Key, Sample

_MOST_CODE = 80
_WORTH_NAMING = 0.02  # of the time, for an object's symbols to be read
_LEAST_SECONDS = 0.1  # of all the samples; fewer tell nothing
_VECTOR_CODE = 0.25  # of a function's samples
_GIL_HOLDER = "_PyRuntime"  # the structure that has the GIL's lock
_YIELDS = re.compile(r"_*sched_yield")
_POLLS = re.compile(r"blas_thread_server|exec_blas_async_wait|__kmp_(wait|hardware_timestamp)")
_OWNS_POOL = 0.6  # of the work of its threads


class _Function(NamedTuple):
    pid: int
    pool: int
    activity: Activity
    path: str = ""
    symbol: str = ""


def _spots(samples: list[Sample], root: str) -> dict[tuple[str, int], Spot]:
    by_object: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        by_object[sample.path].append(sample)
    least = _WORTH_NAMING * sum(sample.seconds for sample in samples if sample.activity == "work")
    found = {}
    for path, own in by_object.items():
        if path.startswith("/") and sum(sample.seconds for sample in own) >= least:
            described = spots(root + path, {sample.offset for sample in own})
            found.update({(path, offset): spot for offset, spot in described.items()})
    return found


def _vectors(instructions: Counter[str | None]) -> Vectors | None:
    """A kernel for a new CPU has some older instructions too, but not the reverse."""
    used = [kind for kind in VECTORS if instructions[kind]]
    is_vector_code = sum(instructions[kind] for kind in used) >= _VECTOR_CODE * instructions.total()
    return used[-1] if used and is_vector_code else None


def _function(sample: Sample, pool: int, spot: Spot, yields: bool) -> _Function | None:
    """Return what a sample counts towards. The kernel's time of a pool that yields is spinning."""
    pid = sample.thread[0]
    if sample.activity == "gil":
        return _Function(pid, pool, "gil") if spot.symbol == _GIL_HOLDER else None
    if sample.activity == "kernel":
        return (
            _Function(pid, pool, "spin", "", "sched_yield")
            if yields
            else _Function(pid, pool, "kernel")
        )
    symbol = short_symbol(spot.symbol.partition(".")[0])  # a compiler marks its copies so
    if _YIELDS.match(symbol):
        return _Function(pid, pool, "spin", "", "sched_yield")
    spins = spot.instruction == "pause" or _POLLS.search(spot.symbol)
    return _Function(pid, pool, "spin" if spins else "work", sample.path, symbol)


def _yielding_threads(samples: list[Sample], found: Mapping[tuple[str, int], Spot]) -> set[Key]:
    times: Counter[Key] = Counter()
    yielding: Counter[Key] = Counter()
    for sample in samples:
        times[sample.thread] += sample.times
        if _YIELDS.match(found.get((sample.path, sample.offset), Spot()).symbol):
            yielding[sample.thread] += sample.times
    return {thread for thread in yielding if yielding[thread] >= _WORTH_NAMING * times[thread]}


def code_of(
    samples: list[Sample], members: Mapping[Key, int], libraries: Libraries, root: str = ""
) -> list[Code]:
    """Return the functions that hold the most time. Their files lie under `root`."""
    if sum(sample.seconds for sample in samples) < _LEAST_SECONDS:
        return []
    found = _spots(samples, root)
    yielding = _yielding_threads(samples, found)
    functions: dict[_Function, list[tuple[Sample, Spot]]] = defaultdict(list)
    for sample in samples:
        spot = found.get((sample.path, sample.offset), Spot())
        pool = members.get(sample.thread, CALLERS)
        if function := _function(sample, pool, spot, sample.thread in yielding):
            functions[function].append((sample, spot))
    code = [_summed(function, own, libraries) for function, own in functions.items()]
    return _with_the_rest_by_object(sorted(code, key=lambda one: -one.seconds))


def _summed(function: _Function, own: list[tuple[Sample, Spot]], libraries: Libraries) -> Code:
    instructions: Counter[str | None] = Counter()
    flags: Counter[bool | None] = Counter()
    for sample, spot in own:
        instructions[spot.instruction] += sample.times
        flags[sample.subnormal] += sample.times
    return Code(
        pid=function.pid,
        pool=function.pool,
        activity=function.activity,
        object=function.path,
        symbol=function.symbol,
        library=libraries.of_code(function.path),
        seconds=round(sum(sample.seconds for sample, _ in own), 4),
        samples=instructions.total(),
        vectors=_vectors(instructions),
        subnormal=round(flags[True] / (flags[True] + flags[False] or 1), 2),
    )


def _with_the_rest_by_object(code: list[Code]) -> list[Code]:
    """Keep the first functions, and sum the others up by object, so that the shares stay true."""
    rest: dict[_Function, list[Code]] = defaultdict(list)
    for one in code[_MOST_CODE:]:
        rest[_Function(one.pid, one.pool, one.activity, one.object)].append(one)
    sums = [
        Code(
            pid=function.pid,
            pool=function.pool,
            activity=function.activity,
            object=function.path,
            library=own[0].library,
            seconds=round(sum(one.seconds for one in own), 4),
            samples=sum(one.samples for one in own),
        )
        for function, own in rest.items()
    ]
    return code[:_MOST_CODE] + sums[:_MOST_CODE]


def library_run_by(code: Iterable[Code], pool: int, activity: Activity = "work") -> str | None:
    """Return the library whose code holds most of a pool's work, or of its spinning."""
    seconds: dict[str | None, float] = defaultdict(float)
    for one in code:
        if (one.pool, one.activity) == (pool, activity) and one.library:
            seconds[one.library] += one.seconds
    most = max(seconds, key=seconds.__getitem__, default=None)
    return most if most and seconds[most] >= _OWNS_POOL * sum(seconds.values()) else None
