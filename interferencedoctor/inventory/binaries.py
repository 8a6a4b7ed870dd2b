"""What shared objects say about themselves, read from disk without loading them."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashSection, GNUHashSection
from elftools.elf.sections import Symbol, SymbolTableSection

from ..platforms import os_errors
from . import pe_files

_LARGEST_CONSTANTS = 8 << 20
_MOST_SYMBOLS = 20000
_BOILERPLATE = {"_init", "_fini", "_edata", "_end", "__bss_start"}
_OPENMP = ("GOMP_parallel", "__kmpc_fork_call", "_vcomp_fork")
_STARTS_THREADS = (
    "pthread_create",
    "CreateThread",
    "_beginthread",
    *_OPENMP,
    "_ZNSt6thread15_M_start_thread",
)
_SETS_MASKS = ("sched_setaffinity", "pthread_setaffinity_np", "kmp_set_affinity")
_SETS_COUNTS = ("omp_set_num_threads", "openblas_set_num_threads")
_SYSTEM = r"c|m|dl|rt|util|ffi|pthread|stdc\+\+|gcc_s|crypto|ssl|z|bz2|lzma|sqlite3|uuid"
_PLATFORM = re.compile(
    rf"lib-dynload|(^|/)(python[\d.]*|(libpython|ld-|lib({_SYSTEM})[-.])[^/]*)$"
    r"|^/usr/lib/.*\.dylib$|^/System/|(^|/)(Python|dyld|lib(system_|c\+\+)[\w.]*dylib)$"
    r"|(?i:^[a-z]:\\windows\\|\\DLLs\\[^\\]*$"
    r"|(^|\\)(pythonw?[\dt]*\.(dll|exe)|(vcruntime\w*|ucrtbase|zlib)\.dll)$)"
)


def is_platform_code(path: str) -> bool:
    """Tell whether a file is the interpreter, its standard library, or what those link to."""
    return bool(_PLATFORM.search(path))


@contextlib.contextmanager
def tolerant() -> Iterator[None]:
    """End the block if a file cannot be read, or is no ELF file, as on other systems."""
    with os_errors.tolerated("binaries"), contextlib.suppress(ELFError):
        yield


@contextlib.contextmanager
def opened(path: str) -> Iterator[ELFFile]:
    with open(path, "rb") as file:
        yield ELFFile(file)


def strings(path: str, section_name: str, largest: float = float("inf")) -> list[str]:
    with tolerant(), opened(path) as elf:
        section = elf.get_section_by_name(section_name)
        if section and section.data_size <= largest:
            return section.data().decode("latin-1").split("\0")
    return []


@functools.cache
def _threading_symbols(path: str) -> list[str]:
    prefixes = _STARTS_THREADS + _SETS_MASKS + _SETS_COUNTS
    if pe_files.is_dll(path):
        names = [name for of_dll in pe_files.imports(path).values() for name in of_dll]
    else:
        names = strings(path, ".dynstr")
    return [name for name in names if name.startswith(prefixes)]


def starts_threads(path: str) -> bool:
    return any(name.startswith(_STARTS_THREADS) for name in _threading_symbols(path))


def uses_openmp(path: str) -> bool:
    return any(name.startswith(_OPENMP) for name in _threading_symbols(path))


def sets_masks(path: str) -> bool:
    return any(name.startswith(_SETS_MASKS) for name in _threading_symbols(path))


def sets_counts(path: str) -> bool:
    return any(name.startswith(_SETS_COUNTS) for name in _threading_symbols(path))


def constants(path: str) -> list[str]:
    if pe_files.is_dll(path):
        return pe_files.constants(path, _LARGEST_CONSTANTS).decode("latin-1").split("\0")
    return strings(path, ".rodata", _LARGEST_CONSTANTS)


def printed(path: str, message: str) -> bool:
    """Tell whether three words in a row of a message are among the object's constants."""
    words = message.split()
    phrases = [" ".join(words[start : start + 3]) for start in range(len(words) - 2)]
    text = "\n".join(constants(path))
    return any(phrase in text for phrase in phrases if len(phrase) > 14)


def _is_strong(symbol: Symbol) -> bool:
    return bool(symbol["st_info"]["bind"] == "STB_GLOBAL")


def exported(path: str) -> set[str]:
    """Return the strong symbols that an object defines, or none for a very large one."""
    with tolerant(), opened(path) as elf:
        table = elf.get_section_by_name(".dynsym")
        if not isinstance(table, SymbolTableSection) or table.num_symbols() > _MOST_SYMBOLS:
            return set()
        names = set()
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS") and _is_strong(symbol):
                names.add(symbol.name)
        return names - _BOILERPLATE
    return set()


def defined(path: str, names: Iterable[str], weak_too: bool = False) -> list[str]:
    """Return those of the names that an object defines, by default as strong symbols only."""
    with tolerant(), opened(path) as elf:
        table = elf.get_section_by_name(".gnu.hash") or elf.get_section_by_name(".hash")
        if not isinstance(table, (GNUHashSection, ELFHashSection)):
            return []
        found = []
        for symbol in map(table.get_symbol, names):
            if symbol and symbol["st_shndx"] != "SHN_UNDEF" and (weak_too or _is_strong(symbol)):
                found.append(symbol.name)
        return found
    return []
