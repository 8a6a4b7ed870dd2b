"""What a shared object needs from others and offers them, read from its file."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection
from elftools.elf.segments import InterpSegment

from . import binaries


class Header(NamedTuple):
    machine: str = ""  # with its word size; empty for a file that is no ELF file
    soname: str = ""
    needed: tuple[str, ...] = ()
    loader: str = ""  # of an executable
    tls_bytes: int = 0


def _tags(elf: ELFFile, kind: str) -> list[str]:
    section = elf.get_section_by_name(".dynamic")
    if not isinstance(section, DynamicSection):
        return []
    return [getattr(tag, kind) for tag in section.iter_tags(f"DT_{kind.upper()}")]


@functools.cache
def header(path: str) -> Header:
    with binaries.tolerant(), binaries.opened(path) as elf:
        segments = [*elf.iter_segments("PT_INTERP"), *elf.iter_segments("PT_TLS")]
        loaders = [one.get_interp_name() for one in segments if isinstance(one, InterpSegment)]
        return Header(
            machine=f"{elf['e_machine']}/{elf.elfclass}",
            soname="".join(_tags(elf, "soname")),
            needed=tuple(_tags(elf, "needed")),
            loader="".join(loaders),
            tls_bytes=sum(one["p_memsz"] for one in segments if one["p_type"] == "PT_TLS"),
        )
    return Header()


def defines_version(path: str, version: str) -> bool:
    with binaries.tolerant(), binaries.opened(path) as elf:
        section = elf.get_section_by_name(".gnu.version_d")
        if isinstance(section, GNUVerDefSection):
            return any(next(names).name == version for _, names in section.iter_versions())
    return False


def defines(path: str, symbols: Iterable[str]) -> bool:
    return bool(binaries.defined(path, symbols, weak_too=True))


def offers(path: str, name: str) -> bool:
    """Tell whether a file defines a symbol or a version of that name."""
    return defines(path, [name]) or defines_version(path, name)


@functools.lru_cache(maxsize=16)
def names(path: str) -> set[str]:
    """Return the symbols, versions and libraries that a file names, defined there or not."""
    return set(binaries.strings(path, ".dynstr"))
