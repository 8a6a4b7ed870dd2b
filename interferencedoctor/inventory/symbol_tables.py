"""Tells which symbol of an ELF object some addresses lie in, and what the code there does."""

import bisect
import contextlib
import mmap
import struct
from collections.abc import Collection
from typing import NamedTuple

from ..model.code import Instruction
from ..platforms import os_errors
from .call_graph import CallGraph, is_supported, string_at

_AROUND = 16  # bytes of code on each side of an address
_LOADED = 1  # the type of a segment
_OBJECT, _FUNCTION = 1, 2  # types of symbols
_SYMBOL = struct.Struct("<IB3xQQ")


class Spot(NamedTuple):
    symbol: str = ""
    instruction: Instruction | None = None


def _first_address(image: mmap.mmap) -> int:
    """Return where the file's start is linked. That is 0 for all but some executables."""
    table, size, count = struct.unpack_from("<32xQ14xHH", image)
    for index in range(count):
        kind, offset, address = struct.unpack_from("<I4xQQ", image, table + size * index)
        if kind == _LOADED:
            return int(address - offset)
    return 0


def _symbols(graph: CallGraph, image: mmap.mmap, addresses: list[int]) -> dict[int, str]:
    """Name the sorted addresses that lie inside a symbol.

    In a stripped object the nearest symbol is mostly another function, so its size is checked.
    One that has no size, as assembly often lacks, reaches to the next such symbol of a full table.
    """
    is_full = bool(graph.section(".symtab").size)
    table, names = (".symtab", ".strtab") if is_full else (".dynsym", ".dynstr")
    starts: list[tuple[int, int, int]] = []
    for name, kind, start, size in _SYMBOL.iter_unpack(graph.contents(table)):
        if start and kind & 15 in (_OBJECT, _FUNCTION):
            starts.append((start, size, name))
    starts.sort()
    found = {}
    for address in addresses:
        index = bisect.bisect_left(starts, (address + 1,))
        start, size, name = starts[index - 1] if index else (0, 0, 0)
        if address < start + size or (is_full and start and not size):
            found[address] = string_at(image, graph.section(names).offset + name)
    return found


def _spots(image: mmap.mmap, offsets: Collection[int]) -> dict[int, Spot]:
    graph, first = CallGraph(image), _first_address(image)
    symbols = _symbols(graph, image, sorted(first + offset for offset in offsets))
    spots = {}
    for offset in offsets:
        address = first + offset
        before = graph.read(graph.section(".text"), address - _AROUND, _AROUND)
        after = graph.read(graph.section(".text"), address, _AROUND)
        spots[offset] = Spot(symbols.get(address, ""), graph.machine.instruction(before, after))
    return spots


def spots(path: str, offsets: Collection[int]) -> dict[int, Spot]:
    """Describe places in an object, given from where it is loaded. A damaged one tells nothing."""
    with (
        os_errors.tolerated("binaries"),
        contextlib.suppress(struct.error, ValueError, OverflowError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
    ):
        if is_supported(image):
            return _spots(image, offsets)
    return {}
