"""Follows the calls of a 64-bit ELF object, stripped or not, without loading it."""

import bisect
import functools
import mmap
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .machine_code import MACHINES

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_SORTED_TABLE = b"\x01\x1b\x03\x3b"  # the only form of .eh_frame_hdr that linkers write
_LONGEST_FUNCTION = 2048  # bytes of one that are read
_LONGEST_SYMBOL = 256
_CHUNK = 1 << 22  # bytes of code that are searched at once
_OVERLAP = 128


class Section(NamedTuple):
    address: int = 0
    offset: int = 0
    size: int = 0

    def holds(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


def is_supported(image: mmap.mmap) -> bool:
    return image[:6] == _MAGIC and int.from_bytes(image[18:20], "little") in MACHINES


def string_at(image: mmap.mmap, offset: int) -> str:
    return image[offset : offset + _LONGEST_SYMBOL].partition(b"\0")[0].decode("latin-1")


def _sections(image: mmap.mmap) -> dict[str, Section]:
    """Read the section headers. pyelftools would parse the hash tables too, which takes long."""
    table, size, count, names = struct.unpack_from("<40xQ10xHHH", image)
    (names_offset,) = struct.unpack_from("<24xQ", image, table + size * names)
    sections = {}
    for index in range(count):
        name, address, offset, length = struct.unpack_from("<I12xQQQ", image, table + size * index)
        if offset + length <= len(image):
            sections[string_at(image, names_offset + name)] = Section(address, offset, length)
    return sections


class CallGraph:
    """A damaged object raises `struct.error`, `ValueError` or `OverflowError`."""

    def __init__(self, image: mmap.mmap) -> None:
        self._image = image
        self.machine = MACHINES[int.from_bytes(image[18:20], "little")]
        self._sections = _sections(image)
        self._text = self.section(".text")
        self._starts = self._function_starts()
        self._resolved: dict[int, int | str | None] = {}

    def section(self, name: str) -> Section:
        return self._sections.get(name, Section())

    def read(self, section: Section, address: int, size: int) -> bytes:
        first = max(address - section.address, 0)
        last = min(address - section.address + size, section.size)
        return self._image[section.offset + first : section.offset + max(last, 0)]

    def contents(self, name: str) -> bytes:
        section = self.section(name)
        return self.read(section, section.address, section.size)

    def _function_starts(self) -> memoryview:
        """Return where the functions start, in order, counted from the table for unwinding."""
        table = self.contents(".eh_frame_hdr")
        count = int.from_bytes(table[8:12], "little") if table[:4] == _SORTED_TABLE else 0
        count = min(count, max(len(table) - 12, 0) // 8)
        return memoryview(table[12 : 12 + 8 * count]).cast("i")[::2]

    def _function_at(self, address: int) -> range:
        base = self.section(".eh_frame_hdr").address
        index = bisect.bisect_right(self._starts, address - base)
        first = base + self._starts[index - 1] if index else self._text.address
        if index == len(self._starts):
            return range(first, self._text.address + self._text.size)
        return range(first, base + self._starts[index])

    def references(self, wanted: Collection[int]) -> Iterator[tuple[int, int]]:
        """Yield each place in the code that takes one of these addresses, and the address."""
        for start in range(self._text.address, self._text.address + self._text.size, _CHUNK):
            code = self.read(self._text, start, _CHUNK + _OVERLAP)
            yield from self.machine.references(code, start, wanted)

    def numbers_near(self, place: int, reach: int) -> list[int]:
        """Return the small numbers that the code loads after a place, and then those before it."""
        after = self.read(self._text, place, reach)
        before = self.read(self._text, place - reach, reach)
        return [*self.machine.numbers(after), *reversed(list(self.machine.numbers(before)))]

    def callees(self, place: int, reach: int = _LONGEST_FUNCTION) -> Iterator[int | str]:
        """Yield what a function calls from a place on: an address, or the name of an import."""
        code = self.read(self._text, place, min(reach, self._function_at(place).stop - place))
        for target in self.machine.calls(code, place):
            if target not in self._resolved:
                self._resolved[target] = self._resolve(target)
            if callee := self._resolved[target]:
                yield callee

    def _resolve(self, target: int) -> int | str | None:
        if self._text.holds(target):
            return target if self._function_at(target).start == target else None
        for stubs in map(self.section, (".plt", ".plt.sec", ".plt.got")):
            if stubs.holds(target):
                slot = self.machine.slot_of_stub(self.read(stubs, target, 16), target)
                return self._in_slot(slot) if slot else None
        is_slot = self.section(".got").holds(target) or self.section(".got.plt").holds(target)
        return self._in_slot(target) if is_slot else None

    def _in_slot(self, slot: int) -> int | str | None:
        """Return what the loader puts in a slot of the global offset table."""
        if slot not in self._relocations:
            packed = self.read(self.section(".got"), slot, 8)  # such a relocation has no entry
            return int.from_bytes(packed, "little")
        symbol, addend = self._relocations[slot]
        if not symbol:
            return addend
        entry = self.section(".dynsym").offset + 24 * symbol
        name, is_defined, address = struct.unpack_from("<I2xHQ", self._image, entry)
        if is_defined:
            return int(address)
        return string_at(self._image, self.section(".dynstr").offset + name)

    @functools.cached_property
    def _relocations(self) -> dict[int, tuple[int, int]]:
        """The symbol's number and the addend, for each slot of the global offset table."""
        tables = self.section(".got"), self.section(".got.plt")
        first = min(table.address for table in tables if table.size)
        last = max(table.address + table.size for table in tables)
        relocations = self.contents(".rela.dyn") + self.contents(".rela.plt")
        entries = struct.iter_unpack("<Q4xIq", relocations)
        return {slot: (symbol, addend) for slot, symbol, addend in entries if first <= slot < last}
