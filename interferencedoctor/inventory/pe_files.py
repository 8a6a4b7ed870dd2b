"""What a Windows DLL says about itself, read from disk without loading it."""

import contextlib
import functools
from collections.abc import Iterator

import pefile

from ..platforms import os_errors

_MOST_EXPORTS = 1 << 16  # the format has room for no more


def is_dll(path: str) -> bool:
    return path.lower().endswith((".dll", ".pyd"))


@contextlib.contextmanager
def _tolerant() -> Iterator[None]:
    with os_errors.tolerated("binaries"), contextlib.suppress(pefile.PEFormatError, ValueError):
        yield


@contextlib.contextmanager
def _opened(path: str, *directories: str) -> Iterator[pefile.PE]:
    """Read the headers, and only these of the tables."""
    with open(path, "rb"):  # pefile would hide why it cannot
        pass
    with pefile.PE(path, fast_load=True, max_symbol_exports=_MOST_EXPORTS) as image:
        numbers = [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in directories]
        image.parse_data_directories(numbers)
        yield image


@functools.cache
def machine(path: str) -> int:
    """Return the number of the processor that a file is for, or 0 if it is no program."""
    with _tolerant(), _opened(path) as image:
        return int(image.FILE_HEADER.Machine)
    return 0


@functools.cache
def imports(path: str) -> dict[str, list[str]]:
    """Return the entry points that a file needs before it can be loaded, by their DLL."""
    needed: dict[str, list[str]] = {}
    with _tolerant(), _opened(path, "IMPORT") as image:
        for entry in getattr(image, "DIRECTORY_ENTRY_IMPORT", []):
            # For some DLLs pefile makes up the name of what is asked for by its number.
            named = [one.name.decode() for one in entry.imports if not one.import_by_ordinal]
            needed.setdefault(entry.dll.decode(), []).extend(named)
    return needed


@functools.cache
def exports(path: str) -> frozenset[str] | None:
    """Return a file's entry points, or None if not all of them can be read."""
    with _tolerant(), _opened(path, "EXPORT") as image:
        table = getattr(image, "DIRECTORY_ENTRY_EXPORT", None)
        if not table:
            return frozenset()
        names = [symbol.name.decode() for symbol in table.symbols if symbol.name]
        return frozenset(names) if len(names) >= table.struct.NumberOfNames else None
    return None


@functools.cache
def version(path: str) -> tuple[int, ...]:
    """Return the four numbers of a file's version, if it states one."""
    with _tolerant(), _opened(path, "RESOURCE") as image:
        for stated in getattr(image, "VS_FIXEDFILEINFO", []):
            return *divmod(stated.FileVersionMS, 1 << 16), *divmod(stated.FileVersionLS, 1 << 16)
    return ()


def constants(path: str, largest: int) -> bytes:
    with _tolerant(), _opened(path) as image:
        for section in image.sections:
            if section.Name.rstrip(b"\0") == b".rdata" and section.SizeOfRawData <= largest:
                return bytes(section.get_data())
    return b""
