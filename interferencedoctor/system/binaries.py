"""What shared objects say about themselves, read from disk without loading them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

_LARGEST = 8 << 20
_MOST_SYMBOLS = 20000
_BOILERPLATE = {"_init", "_fini", "_edata", "_end", "__bss_start"}


def stem(path: str) -> str:
    """The name that versions and vendored copies share: libgomp for libgomp-e985bcbb.so.1.0.0."""
    return re.sub(r"(-[0-9a-f]{8})+", "", os.path.basename(path)).partition(".")[0]


def _contents(path: str) -> bytes:
    """Nothing for a very large object, or one that cannot be read."""
    try:
        return Path(path).read_bytes() if os.path.getsize(path) <= _LARGEST else b""
    except OSError:
        return b""


@functools.cache
def _variable_names(path: str) -> list[str]:
    return [name.decode() for name in re.findall(rb"\0([A-Z][A-Z0-9]*_[A-Z0-9_]{2,40})(?=\0)", _contents(path))]


def variables_named(paths: Iterable[str], words: str) -> list[str]:
    """Strings that look like variable names and contain one of `words`, a regular expression."""
    return list(dict.fromkeys(name for path in paths for name in _variable_names(path) if re.search(words, name)))


def uses(path: str, *symbols: str) -> bool:
    """Whether the object names any of these symbols. Its dynamic strings are near its start or, patched, its end."""
    try:
        with open(path, "rb") as file:
            head = file.read(8 << 20)
            file.seek(max(len(head), os.path.getsize(path) - (8 << 20)))
            data = head + file.read()
    except OSError:
        return False
    return any(symbol.encode() + b"\0" in data for symbol in symbols)


def speaks(path: str, message: str) -> bool:
    """Whether three words in a row of a message stand in the object, which shows who printed it."""
    words = message.split()
    phrases = [phrase for start in range(len(words) - 2) if len(phrase := " ".join(words[start : start + 3])) > 14]
    data = _contents(path)
    return any(phrase.encode() in data for phrase in phrases)


def exported(path: str) -> set[str]:
    """The strong symbols that an ELF object defines; nothing for a very large one."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        with open(path, "rb") as file:
            table = ELFFile(file).get_section_by_name(".dynsym")
            if not isinstance(table, SymbolTableSection) or table.num_symbols() > _MOST_SYMBOLS:
                return set()
            return {
                symbol.name
                for symbol in table.iter_symbols()
                if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS") and symbol["st_info"]["bind"] == "STB_GLOBAL"
            } - _BOILERPLATE
    except (OSError, ELFError):
        return set()
