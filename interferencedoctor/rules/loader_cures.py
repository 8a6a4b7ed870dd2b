"""The candidates that change which file the loader takes, or which file answers a symbol."""

import re
from collections.abc import Iterator
from typing import Literal

from ..interventions import AliasLibrary, DeepBind, EditList, LoadDll, Variant
from ..interventions.edit_list import DYLD_FALLBACK, LIBRARY_PATH, PRELOAD, TUNABLES, entries_of
from ..interventions.variants import marked, variables
from ..model.loading import LoadError
from ..model.observations import Binding
from ..model.record import Record
from . import load_errors
from .knobs import import_code

_MOST_COPIES = 2
_LEAST_TLS_RESERVE = 16384  # bytes; glibc's own is 512
# By kind of runtime, what stops it from loading its plug-ins past a preloaded allocator.
_SHARES_ALLOCATOR = {"tbb": {"TBB_ENABLE_SANITIZERS": "1"}}


def _edit(
    record: Record, variable: str, entry: str, to: Literal["front", "end"], number: int = 0
) -> Variant:
    given = record.environment.variables.get(variable, "")
    note = "your other entries stay" if given else ""
    return (EditList(variable=variable, given=given, entry=entry, to=to, number=number, note=note),)


def drops(variable: str, given: str) -> tuple[EditList, ...]:
    """Return one intervention for each entry of a variable, which drops it."""
    entries = list(dict.fromkeys(entries_of(variable, given)))
    found = []
    for number, entry in enumerate(entries):
        note = (
            f"this drops its entry {number + 1}, {entry or 'which is empty'}" if entries[1:] else ""
        )
        drop = EditList(
            variable=variable, given=given, entry=entry, to=None, number=number, note=note
        )
        found.append(drop)
    return tuple(found)


def preload(record: Record, path: str, number: int = 0) -> Variant:
    """The loader splits that variable at spaces, so a path with one cannot be preloaded."""
    return () if " " in path else _edit(record, PRELOAD, path, "end", number)


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _without_the_wrong_copy(record: Record, error: LoadError) -> Iterator[Variant]:
    """The loader's log gives a folder in full, and the variable may spell it otherwise."""
    if error.route not in ("variable", "preload"):
        return
    variable = LIBRARY_PATH if error.route == "variable" else PRELOAD
    every = drops(variable, record.environment.variables.get(variable, ""))
    own = [drop for drop in every if drop.entry.rstrip("/") == error.via]
    yield from ((drop,) for drop in own[:1] or every)


def _with_a_good_copy(record: Record, error: LoadError) -> Iterator[Variant]:
    folders = entries_of(LIBRARY_PATH, record.environment.variables.get(LIBRARY_PATH))
    for number, copy in enumerate(error.others[:_MOST_COPIES]):
        if error.problem == "missing":
            yield _edit(record, LIBRARY_PATH, _folder(copy.path), "end", number)
        elif _folder(copy.path) in folders:
            yield _edit(record, LIBRARY_PATH, _folder(copy.path), "front", number)
        yield preload(record, copy.path, number)


def _with_room(record: Record, error: LoadError) -> Iterator[Variant]:
    """The reserve is the narrower cure, but glibc has that setting only since 2.32."""
    reserve = max(_LEAST_TLS_RESERVE, 1 << (2 * error.tls_bytes).bit_length())
    yield _edit(record, TUNABLES, f"glibc.rtld.optional_static_tls={reserve}", "end")
    if error.chosen:
        yield preload(record, error.chosen.path)


def for_error(record: Record, error: LoadError | None) -> list[Variant]:
    """Return what a load error's facts point at. Between two wheels, another order comes first."""
    if not error:
        return []
    copies = list(enumerate(copy.path for copy in error.others[:_MOST_COPIES]))
    if load_errors.is_about_dll(error):  # this also proves that the DLL is the cause
        return [(LoadDll(path=path, number=number),) for number, path in copies]
    if error.name.endswith(".dylib"):
        return [_edit(record, DYLD_FALLBACK, _folder(path), "end", n) for n, path in copies]
    if load_errors.is_between_wheels(error):
        return []
    if error.problem == "tls":
        return list(filter(None, _with_room(record, error)))
    found = [*_without_the_wrong_copy(record, error), *_with_a_good_copy(record, error)]
    return list(filter(None, found))


def deep_binding(record: Record, bindings: list[Binding]) -> Variant:
    """Import the libraries whose symbols another answered so that they get their own."""
    borrowers = {binding.package for binding in bindings}
    libraries = [one for one in record.environment.libraries if one.package in borrowers]
    names = [library.name for library in libraries if library.module]
    note = "in place of those imports, before any other"
    return tuple(
        DeepBind(library=name, code=import_code(record, [name]), note=note) for name in names
    )


def one_openmp(record: Record) -> Iterator[Variant]:
    """Have one runtime answer every library's calls, so that no second one starts.

    Intel's and LLVM's can stand in for each other, and for GNU's.
    """
    environment = record.environment
    copies = [runtime for runtime in environment.runtimes if runtime.is_openmp]
    kept = next((copy for copy in copies if copy.kind == "kmp"), None)
    if not kept or len(copies) < 2 or not environment.prefixes:
        return
    if kept.file.endswith(".dylib"):  # dyld looks in these folders first, by the file's name alone
        yield _edit(record, "DYLD_LIBRARY_PATH", _folder(kept.path), "front")
    if ".so" not in kept.file:
        return
    given = environment.variables.get(LIBRARY_PATH, "")
    for number, other in enumerate([copy for copy in copies if copy != kept][:_MOST_COPIES], 1):
        name = re.sub(r"(\.so\.\d+)[\d.]+", r"\1", other.file)
        folder = f"{environment.prefixes[0]}/lib/one-openmp-{number}"
        note = "the process then has one OpenMP runtime"
        yield (AliasLibrary(name=name, path=kept.path, folder=folder, given=given, note=note),)
    yield preload(record, kept.path)


def keeping_allocator(record: Record) -> Iterator[Variant]:
    for kind in dict.fromkeys(runtime.kind for runtime in record.environment.runtimes):
        if kind in _SHARES_ALLOCATOR:
            yield marked(variables(_SHARES_ALLOCATOR[kind]), note="this keeps your allocator")
