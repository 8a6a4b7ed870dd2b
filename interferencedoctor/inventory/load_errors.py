"""Explains a refusal of the loader: which file needed what, which copy it took, and why."""

import difflib
import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ..model.loading import Binary, LoadError
from ..platforms.current import system
from ..platforms.readings import Lookup
from ..symbols import short_symbol
from ..words import stem
from . import linking, owners
from .packages import Packages
from .refusals import Refusal

_MOST_COPIES = 4
_NEIGHBOURS = 5  # symbols with names like the missing one, which tell whose it should have been
_UNLISTED_FOLDERS = ("/usr/local/lib", "/usr/local/lib64", "/usr/local/*/lib*", "/opt/*/lib*")


@dataclass(frozen=True)
class Process:
    """What decides how the loader answers in one process."""

    program: str  # its executable
    variables: Mapping[str, str]  # as it started
    loaded: Mapping[str, str | None]  # its shared objects, each with the library that loaded it
    prefixes: tuple[str, ...]
    packages: Packages
    folders: tuple[str, ...] = ()  # that it has added to the search for DLLs

    def lookups(self, file: str = "") -> list[Lookup]:
        """Return what the loader takes for the executable, its preloads, and perhaps a file."""
        loader = linking.header(self.program).loader
        return system.lookups(loader, self.program, file, self.variables)

    @cached_property
    def at_start(self) -> list[Lookup]:
        return self.lookups()

    def entries(self, variable: str) -> list[str]:
        return list(filter(None, re.split("[: ]", self.variables.get(variable, ""))))

    def starter_of(self, path: str) -> str | None:
        """Name the preload or the executable that brings a file in before Python starts."""
        if _is_same(path, self.program):
            return os.path.basename(self.program)
        by_path = {os.path.realpath(lookup.path): lookup for lookup in self.at_start if lookup.path}
        lookup = by_path.get(os.path.realpath(path))
        while lookup and lookup.name not in self.entries("LD_PRELOAD"):
            if os.path.realpath(lookup.needer) not in by_path:
                return os.path.basename(self.program)
            lookup = by_path.pop(os.path.realpath(lookup.needer))
        return stem(lookup.path) if lookup else None


def _is_same(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _is_called(path: str, name: str) -> bool:
    """Tell whether the loader takes a file that it has loaded for the library of that name."""
    if stem(path) != stem(name):
        return False
    return name in (os.path.basename(path), linking.header(path).soname)


def _files_named(process: Process, name: str, beside: str) -> Iterator[str]:
    """Yield the files of that name on this machine, those of the environment first."""
    folders = [os.path.dirname(beside), *(f"{prefix}/lib" for prefix in process.prefixes)]
    yield from (os.path.join(folder, name) for folder in folders if folder)
    for package in process.packages.all:
        yield from (path for path in package.native if os.path.basename(path) == name)
    for folder in process.variables.get("LD_LIBRARY_PATH", "").split(":"):
        yield os.path.abspath(os.path.join(folder, name))
    yield from (path for path in system.cached_libraries() if os.path.basename(path) == name)
    for pattern in [*_UNLISTED_FOLDERS, *system.library_folders()]:
        yield from glob.glob(os.path.join(pattern, glob.escape(name)))


class _Inquiry:
    def __init__(self, refusal: Refusal, process: Process) -> None:
        self._refusal, self._process = refusal, process
        self._lookups: list[Lookup] = []
        for file in (refusal.root, refusal.needer, refusal.file):
            if file and (os.path.isfile(file) or os.sep not in file) and not self._lookups:
                self._lookups = process.lookups(file)

    def _binary(self, path: str) -> Binary | None:
        return owners.describe(path, self._process.packages) if os.path.isfile(path) else None

    def _lookup(self, name: str) -> Lookup | None:
        """Return how the loader finds a library if nothing else has been loaded."""
        for lookup in self._lookups:
            if lookup.name == name or (lookup.path and _is_called(lookup.path, name)):
                return lookup
        return None

    def _taken(self, name: str) -> str:
        """Return the copy that the process got. The loader keeps the first one of each name."""
        loaded = [path for path in self._process.loaded if _is_called(path, name)]
        lookup = self._lookup(name)
        if lookup and lookup.path and any(_is_same(lookup.path, path) for path in loaded):
            return lookup.path
        return next(iter(loaded), lookup.path if lookup else "")

    def _needer(self, name: str) -> str:
        """Return the file that needs a library, unless Python asked for that itself."""
        root = self._refusal.root
        needers = [lookup.needer for lookup in self._lookups if lookup.name == name]
        if needers and not _is_same(needers[0], self._process.program):
            return needers[0]
        return root if os.path.isfile(root) and not _is_called(root, name) else ""

    def _copies(self, name: str, chosen: str, would_do: Callable[[str], bool]) -> list[str]:
        lookup, machine = self._lookup(name), linking.header(self._process.program).machine
        paths = [lookup.path] if lookup else []
        paths += _files_named(self._process, name, self._refusal.root or self._refusal.needer)
        copies: dict[str, str] = {}
        for path in filter(os.path.isfile, paths):
            is_other = not chosen or not _is_same(path, chosen)
            if is_other and linking.header(path).machine == machine and would_do(path):
                copies.setdefault(os.path.realpath(path), path)
        return list(copies.values())[:_MOST_COPIES]

    def _with_route(self, error: LoadError, chosen: str) -> LoadError:
        process, lookup = self._process, self._lookup(error.name)
        if lookup and lookup.path and _is_same(lookup.path, chosen):
            if lookup.name in process.entries("LD_PRELOAD"):
                return replace(error, route="preload", via=lookup.name)
            starter = process.starter_of(chosen)
            return replace(error, route=lookup.route, via=lookup.via, loaded_by=starter)
        if loader := process.loaded.get(os.path.realpath(chosen)):
            own = [copy for copy in error.others if lookup and _is_same(copy.path, lookup.path)]
            return replace(error, loaded_by=loader, own=next(iter(own), None))
        for folder in process.variables.get("LD_LIBRARY_PATH", "").split(":"):
            if folder and _is_same(folder, os.path.dirname(chosen)):
                return replace(error, route="variable", via=os.path.abspath(folder))
        return error

    def _error(self, name: str, needer: str, chosen: str, copies: list[str]) -> LoadError:
        refusal = self._refusal
        error = LoadError(
            problem=refusal.problem,
            name=name,
            wanted=short_symbol(refusal.symbol) or refusal.version or refusal.why,
            needer=self._binary(needer),
            chosen=self._binary(chosen),
            others=list(filter(None, map(self._binary, copies))),
        )
        return self._with_route(error, chosen) if error.chosen else error

    def _has_what_is_wanted(self, path: str) -> bool:
        symbol, version = self._refusal.symbol, self._refusal.version
        if symbol and not linking.defines(path, [symbol]):
            return False
        return not version or linking.defines_version(path, version)

    def _of_missing(self) -> LoadError:
        name = os.path.basename(self._refusal.file)
        error = self._error(name, self._needer(name), "", self._copies(name, "", bool))
        lacking = [lookup.name for lookup in self._lookups if not lookup.path]
        absent = [other for other in lacking if other != name and not self._taken(other)]
        return replace(error, also_missing=list(dict.fromkeys(absent)))

    def _of_named_copy(self) -> LoadError:
        """Explain a message that starts with the copy that was taken."""
        chosen = self._refusal.file
        name = os.path.basename(chosen)
        if os.path.isfile(chosen):
            name = linking.header(chosen).soname or name
        needer = self._refusal.needer or self._needer(name)
        if self._refusal.problem == "tls":
            error = self._error(name, needer, chosen, [])
            return replace(error, tls_bytes=linking.header(chosen).tls_bytes)
        copies = self._copies(name, chosen, self._has_what_is_wanted)
        return self._error(name, needer, chosen, copies)

    def _likeliest_supplier(self, needer: str, names: list[str]) -> str:
        """Return the library that gives the needer the symbols most like the missing one."""
        symbol = self._refusal.symbol
        others = linking.names(needer) - {symbol}
        alike = [other for other in others if other[:4] == symbol[:4]]
        alike.sort(key=lambda other: (-len(os.path.commonprefix([other, symbol])), other))
        for neighbour in difflib.get_close_matches(symbol, alike[:200], _NEIGHBOURS, 0.3):
            for name in names:
                if self._taken(name) and linking.defines(self._taken(name), [neighbour]):
                    return name
        return ""

    def _of_symbol(self) -> LoadError:
        """Explain a message that starts with the file that needs the symbol."""
        needer = self._refusal.file
        if not os.path.isfile(needer):
            return self._error("", "", "", [])
        names = list(linking.header(needer).needed)
        names += [os.path.basename(lookup.name) for lookup in self._lookups]
        names = [name for name in dict.fromkeys(names) if not _is_called(needer, name)]
        for name in names:
            if copies := self._copies(name, self._taken(name), self._has_what_is_wanted):
                return self._error(name, needer, self._taken(name), copies)
        name = self._likeliest_supplier(needer, names)
        beside = glob.glob(os.path.join(glob.escape(os.path.dirname(needer)), "lib*.so*"))
        suppliers = {os.path.realpath(path) for path in beside if self._has_what_is_wanted(path)}
        return self._error(name, needer, name and self._taken(name), sorted(suppliers))

    def answer(self) -> LoadError:
        if self._refusal.problem == "missing":
            return self._of_missing()
        if self._refusal.problem == "symbol" and not self._refusal.is_lookup:
            return self._of_symbol()
        return self._of_named_copy()


def explain(refusal: Refusal, process: Process) -> LoadError | None:
    """Return None for a name that no copy of a library has: that may be a slip of the pen."""
    error = _Inquiry(refusal, process).answer()
    return None if refusal.is_lookup and not error.others else error
