"""Reads from a process's memory map where its code lies, and what malloc's arenas hold."""

import itertools
import re
from typing import NamedTuple

from ..os_errors import read_text
from ..readings import CodeMapping

_LINE = re.compile(r"(?m)^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ *(.*)$")
_HEAP = 64 << 20  # glibc reserves so much for each heap of an arena, aligned to that size


class _Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    offset: int
    path: str


def _mappings(pid: int) -> list[_Mapping]:
    lines = _LINE.findall(read_text(f"/proc/{pid}/maps", "samples"))
    return [
        _Mapping(int(start, 16), int(end, 16), rights, int(offset, 16), path)
        for start, end, rights, offset, path in lines
    ]


def code_mappings(pid: int) -> list[CodeMapping]:
    bases: dict[str, int] = {}
    found = []
    for mapping in _mappings(pid):
        if not mapping.offset:
            bases[mapping.path] = mapping.start
        if "x" in mapping.rights:
            path = mapping.path if mapping.path.startswith(("/", "[vdso]")) else ""
            base = bases.get(mapping.path, mapping.start)
            found.append(CodeMapping(mapping.start, mapping.end, base, path))
    return found


def arena_heaps(pid: int) -> list[int]:
    """A heap is writable as far as it has grown, and the rest of it has no rights."""
    heaps = []
    for grown, rest in itertools.pairwise(_mappings(pid)):
        is_aligned = grown.start % _HEAP == 0 and not grown.path and grown.rights == "rw-p"
        is_reserved = rest.rights == "---p" and rest.start == grown.end and not rest.path
        if is_aligned and is_reserved:
            heaps.append(grown.end - grown.start)
    return heaps
