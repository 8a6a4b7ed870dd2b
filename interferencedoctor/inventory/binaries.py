"""What shared objects say about themselves, read from disk without loading them."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashSection, GNUHashSection
from elftools.elf.sections import Symbol, SymbolTableSection

from ..platforms import os_errors

_LARGEST_CONSTANTS = 8 << 20
_MOST_SYMBOLS = 20000
_BOILERPLATE = {"_init", "_fini", "_edata", "_end", "__bss_start"}
_KNOB_WORDS = "THREADS|BIND|AFFINITY|PIN|BLOCKTIME|BUSY|WAIT|PREALLOC|GROWTH"
_VARIABLE = re.compile(rf"(?=.*({_KNOB_WORDS}))[A-Z][A-Z0-9]*_[A-Z0-9_]{{2,40}}")
_OPENMP = ("GOMP_parallel", "__kmpc_fork_call")
_STARTS_THREADS = ("pthread_create", *_OPENMP, "_ZNSt6thread15_M_start_thread")
_SETS_MASKS = ("sched_setaffinity", "pthread_setaffinity_np", "kmp_set_affinity")
_SETS_COUNTS = ("omp_set_num_threads", "openblas_set_num_threads")
_SYSTEM = r"c|m|dl|rt|util|ffi|pthread|stdc\+\+|gcc_s|crypto|ssl|z|bz2|lzma|sqlite3|uuid"
_PLATFORM = re.compile(rf"lib-dynload|(^|/)(python[\d.]*|(libpython|ld-|lib({_SYSTEM})[-.])[^/]*)$")


def stem(path: str) -> str:
    """Return the name that versions and vendored copies share.

    That of libgomp-e985bcbb.so.1.0.0 is libgomp.
    """
    return re.sub(r"(-[0-9a-f]{8})+", "", os.path.basename(path)).partition(".")[0]


def is_platform_code(path: str) -> bool:
    """Tell whether a file is the interpreter, its standard library, or what those link to."""
    return bool(_PLATFORM.search(path))


@contextlib.contextmanager
def _tolerant() -> Iterator[None]:
    """End the block if a file cannot be read, or is no ELF file, as on other systems."""
    with os_errors.tolerated("binaries"), contextlib.suppress(ELFError):
        yield


def _strings(path: str, section_name: str, largest: float = float("inf")) -> list[str]:
    with _tolerant(), open(path, "rb") as file:
        section = ELFFile(file).get_section_by_name(section_name)
        if section and section.data_size <= largest:
            return section.data().decode("latin-1").split("\0")
    return []


@functools.cache
def _threading_symbols(path: str) -> list[str]:
    prefixes = _STARTS_THREADS + _SETS_MASKS + _SETS_COUNTS
    return [name for name in _strings(path, ".dynstr") if name.startswith(prefixes)]


def starts_threads(path: str) -> bool:
    return any(name.startswith(_STARTS_THREADS) for name in _threading_symbols(path))


def uses_openmp(path: str) -> bool:
    return any(name.startswith(_OPENMP) for name in _threading_symbols(path))


def sets_masks(path: str) -> bool:
    return any(name.startswith(_SETS_MASKS) for name in _threading_symbols(path))


def sets_counts(path: str) -> bool:
    return any(name.startswith(_SETS_COUNTS) for name in _threading_symbols(path))


def variable_names(paths: Iterable[str]) -> list[str]:
    """Return the constants that look like environment variables for threads or GPU memory."""
    names: list[str] = []
    for path in paths:
        constants = _strings(path, ".rodata", _LARGEST_CONSTANTS)
        names += filter(_VARIABLE.fullmatch, constants)
    return list(dict.fromkeys(names))[:20]


def printed(path: str, message: str) -> bool:
    """Tell whether three words in a row of a message are among the object's constants."""
    words = message.split()
    phrases = [" ".join(words[start : start + 3]) for start in range(len(words) - 2)]
    constants = "\n".join(_strings(path, ".rodata", _LARGEST_CONSTANTS))
    return any(phrase in constants for phrase in phrases if len(phrase) > 14)


def _is_strong(symbol: Symbol) -> bool:
    return bool(symbol["st_info"]["bind"] == "STB_GLOBAL")


def exported(path: str) -> set[str]:
    """Return the strong symbols that an object defines, or none for a very large one."""
    with _tolerant(), open(path, "rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        if not isinstance(table, SymbolTableSection) or table.num_symbols() > _MOST_SYMBOLS:
            return set()
        names = set()
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS") and _is_strong(symbol):
                names.add(symbol.name)
        return names - _BOILERPLATE
    return set()


def defined(path: str, names: Iterable[str]) -> list[str]:
    """Return those of the names that an object defines as strong symbols."""
    with _tolerant(), open(path, "rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".gnu.hash") or elf.get_section_by_name(".hash")
        if not isinstance(table, (GNUHashSection, ELFHashSection)):
            return []
        found = []
        for symbol in map(table.get_symbol, names):
            if symbol and symbol["st_shndx"] != "SHN_UNDEF" and _is_strong(symbol):
                found.append(symbol.name)
        return found
    return []
