"""The allocator that a program uses, and the knobs of each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..interventions import Variant
from ..interventions.edit_list import PRELOAD, entries_of
from ..interventions.variants import marked, variables
from ..model.metrics import Resource
from ..model.record import Record
from ..words import stem
from .loader_cures import drops, preload

_KEEPS_MEMORY = "freed memory then stays with the process"


class Allocator(NamedTuple):
    name: str
    prefix: str  # of its variables
    keep: list[Mapping[str, str]]  # the settings with which it keeps freed memory for reuse
    release: list[Mapping[str, str]]  # and those with which it holds little


_MB = 1 << 20
GLIBC = Allocator(
    "glibc",
    "MALLOC_",
    keep=[
        {"MALLOC_TRIM_THRESHOLD_": str(256 * _MB), "MALLOC_MMAP_THRESHOLD_": str(32 * _MB)},
        # No threshold keeps a block of over 32 MB from being mapped anew.
        {"MALLOC_TRIM_THRESHOLD_": str(2047 * _MB), "MALLOC_MMAP_MAX_": "0"},
    ],
    release=[{"MALLOC_ARENA_MAX": "1"}, {"MALLOC_MMAP_THRESHOLD_": "65536"}],
)
_OTHERS = [
    Allocator(
        "jemalloc",
        "MALLOC_CONF",
        keep=[{"MALLOC_CONF": "dirty_decay_ms:30000,muzzy_decay_ms:30000,oversize_threshold:0"}],
        release=[
            {"MALLOC_CONF": "narenas:1"},
            {"MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"},
        ],
    ),
    Allocator(
        "tcmalloc",
        "TCMALLOC_",
        keep=[{"TCMALLOC_RELEASE_RATE": "0"}],
        release=[{"TCMALLOC_RELEASE_RATE": "10"}],
    ),
    Allocator(
        "mimalloc",
        "MIMALLOC_",
        keep=[{"MIMALLOC_PURGE_DELAY": "-1"}],
        release=[{"MIMALLOC_PURGE_DELAY": "0"}],
    ),
]


def _allocator_at(path: str) -> Allocator | None:
    return next((other for other in _OTHERS if other.name in stem(path)), None)


def in_use(record: Record) -> Allocator:
    preloads = entries_of(PRELOAD, record.environment.variables.get(PRELOAD))
    return next(filter(None, map(_allocator_at, preloads)), GLIBC)


def cures(record: Record, wastes: Resource) -> Iterator[Variant]:
    """Yield the user's own settings undone, then the allocator's knobs, then other allocators."""
    allocator, given = in_use(record), record.environment.variables
    yield variables(dict.fromkeys(name for name in given if name.startswith(allocator.prefix)))
    if wastes == "memory":
        yield from map(variables, allocator.release)
    else:
        yield from (marked(variables(env), note=_KEEPS_MEMORY) for env in allocator.keep)
    if allocator is GLIBC:
        spares = filter(_allocator_at, record.environment.spares)
        yield from (preload(record, path) for path in spares)
    else:
        yield tuple(drop for drop in drops(PRELOAD, given[PRELOAD]) if _allocator_at(drop.entry))
