"""Finds the constants that machine code uses and the calls that it makes, by searching its bytes.

Nothing is disassembled, so bytes that only look like an instruction are taken for one. Such a
mistake nearly always gives an address at which nothing starts.
"""

import re
import struct
from collections.abc import Collection, Iterator
from typing import Protocol

from ..model.code import Instruction


class Machine(Protocol):
    """An instruction set. `code` is a stretch of instructions, and `start` is its address."""

    def references(
        self, code: bytes, start: int, wanted: Collection[int]
    ) -> Iterator[tuple[int, int]]:
        """Yield the place and the value of each wanted address that is put in a register."""

    def calls(self, code: bytes, start: int) -> Iterator[int]:
        """Yield what is called or jumped to: a function, or a slot that holds its address."""

    def numbers(self, code: bytes) -> Iterator[int]:
        """Yield the small numbers that are put in a register."""

    def slot_of_stub(self, code: bytes, start: int) -> int | None:
        """Return the slot that a stub of the procedure linkage table jumps through."""

    def instruction(self, before: bytes, after: bytes) -> Instruction | None:
        """Tell what the code does at the start of `after`, which is that of an instruction."""


def _relative(operand: re.Match[bytes], start: int) -> int:
    """Return the address that the last four bytes of an x86-64 instruction stand for."""
    return start + operand.end(1) + int.from_bytes(operand[1], "little", signed=True)


class X86:
    _LEA = re.compile(rb"\x8d[\x05\x0d\x15\x1d\x2d\x35\x3d](....)", re.DOTALL)
    # Its operand is only looked at, so that a false match cannot swallow the call after it.
    _CALL = re.compile(rb"(?:[\xe8\xe9]|\xff[\x15\x25])(?=(....))", re.DOTALL)
    _NUMBER = re.compile(rb"[\xb8-\xbf](.)\0\0\0|\x6a(.)", re.DOTALL)
    _STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
    _PAUSES = re.compile(rb"\xf3\x90|\x90{8}")  # some loops have a run of `nop` instead
    _SSE = re.compile(rb"[\x66\xf2\xf3]?[\x40-\x4f]?\x0f[\x10-\x17\x28-\x2f\x51-\x7f\xc6]")

    def references(
        self, code: bytes, start: int, wanted: Collection[int]
    ) -> Iterator[tuple[int, int]]:
        for lea in self._LEA.finditer(code):
            address = _relative(lea, start)
            if address in wanted:
                yield start + lea.end(), address

    def calls(self, code: bytes, start: int) -> Iterator[int]:
        for call in self._CALL.finditer(code):
            yield _relative(call, start)

    def numbers(self, code: bytes) -> Iterator[int]:
        for moved, pushed in self._NUMBER.findall(code):
            yield ord(moved or pushed)

    def slot_of_stub(self, code: bytes, start: int) -> int | None:
        jump = self._STUB.match(code)
        return _relative(jump, start) if jump else None

    def instruction(self, before: bytes, after: bytes) -> Instruction | None:
        if self._PAUSES.search(before[-8:] + after[:8]):
            return "pause"
        if after.startswith(b"\x62"):
            return "avx512"
        if after.startswith((b"\xc4", b"\xc5")):
            return "avx2"
        return "sse" if self._SSE.match(after) else None


def _words(code: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(code) // 4}I", code)


def _bits(word: int, lowest: int, count: int) -> int:
    return (word >> lowest) & ((1 << count) - 1)


def _signed(value: int, count: int) -> int:
    return value - (1 << count) if value >> (count - 1) else value


class AArch64:
    """An address takes two instructions: `adrp` gives its page, and `add` or `ldr` the rest."""

    _ADRP = re.compile(rb"[\x90\xb0\xd0\xf0]")  # the last byte of the instruction
    _ADD, _LDR, _BRANCH, _MOVZ = 0x244, 0x3E5, 0x05, 0x294
    _PAUSES = frozenset([0xD503203F, 0xD503205F, 0xD5033FDF])  # `yield`, `wfe` and `isb`
    _MOST_APART = 128  # bytes from the first of the two to the second

    def _pages(self, code: bytes, start: int) -> Iterator[tuple[int, int]]:
        """Yield the offset of each `adrp` in the code, and the page that it gives."""
        for found in self._ADRP.finditer(code[3::4]):
            at = 4 * found.start()
            adrp = int.from_bytes(code[at : at + 4], "little")
            pages = _signed((adrp >> 3) & 0x1FFFFC | (adrp >> 29) & 3, 21)
            yield at, ((start + at) >> 12) + pages

    def _completions(self, code: bytes, at: int, kind: int) -> Iterator[tuple[int, int]]:
        """Yield the offset and the operand of each instruction of a kind that uses an `adrp`."""
        adrp, *following = _words(code[at : at + self._MOST_APART])
        for index, word in enumerate(following, 1):
            if word >> 22 == kind and _bits(word, 5, 5) == _bits(adrp, 0, 5):
                yield at + 4 * index, _bits(word, 10, 12)
                if _bits(word, 0, 5) == _bits(adrp, 0, 5):  # the page is overwritten
                    return

    def references(
        self, code: bytes, start: int, wanted: Collection[int]
    ) -> Iterator[tuple[int, int]]:
        wanted_pages = {address >> 12 for address in wanted}
        for at, page in self._pages(code, start):
            if page not in wanted_pages:
                continue
            for offset, rest in self._completions(code, at, self._ADD):
                if (page << 12) + rest in wanted:
                    yield start + offset, (page << 12) + rest

    def calls(self, code: bytes, start: int) -> Iterator[int]:
        for index, word in enumerate(_words(code)):
            if _bits(word, 26, 5) == self._BRANCH:
                yield start + 4 * (index + _signed(_bits(word, 0, 26), 26))

    def numbers(self, code: bytes) -> Iterator[int]:
        for word in _words(code):
            if _bits(word, 21, 10) == self._MOVZ:
                yield _bits(word, 5, 16)

    def slot_of_stub(self, code: bytes, start: int) -> int | None:
        for at, page in self._pages(code, start):
            for _, slots in self._completions(code, at, self._LDR):
                return (page << 12) + 8 * slots
        return None

    def instruction(self, before: bytes, after: bytes) -> Instruction | None:
        return "pause" if self._PAUSES.intersection(_words(before[-8:] + after[:8])) else None


MACHINES: dict[int, Machine] = {62: X86(), 183: AArch64()}  # by the number in an ELF header
