"""Explains why Windows could not load a DLL, since its message names only the first of the chain.

Its loader cannot be asked, so its search is followed through the files' tables of imports.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..model.loading import LoadError, Problem, Route
from ..platforms.current import system
from . import owners, pe_files
from .load_errors import Process
from .refusals import Cause

_MOST_COPIES = 4
_REFUSED = re.compile(
    r"DLL load failed|or one of its dependencies|WinError (126|127|182|193|998|1114)\b"
)
_QUOTED_FILE = re.compile(r"""(?i)["']([a-z]:\\[^"'*?\n]+\.(?:dll|pyd))["']""")
_WAS_FOUND = re.compile(r"WinError (127|998|1114)\b|procedure|initialization|access to memory")


class _Need(NamedTuple):
    needer: str
    name: str
    entry_points: list[str]
    taken: str  # a real path, as all here are; empty if the loader finds no file
    route: Route | None  # null if that was loaded already
    own: str  # what it would find if no other package had loaded a copy or added a folder


def _lacking(need: _Need, path: str) -> list[str]:
    offered = pe_files.exports(path)
    return [] if offered is None else [name for name in need.entry_points if name not in offered]


class _Search:
    """How the loader finds what one file needs, in the way that Python asks since 3.8."""

    def __init__(self, root: str, process: Process) -> None:
        self._root, self._process = root, process
        self._loaded: dict[str, str] = {}  # the first of each name answers for it
        for path in process.loaded:
            self._loaded.setdefault(os.path.basename(path).lower(), path)
        condas = [one for one in process.prefixes if os.path.isdir(os.path.join(one, "conda-meta"))]
        added = [*process.folders, *(os.path.join(one, "Library", "bin") for one in condas)]
        self._folders: list[tuple[str, Route]] = [
            (os.path.dirname(root), "beside"),
            (os.path.dirname(process.program), "python"),
        ]
        self._folders += [(folder, "added") for folder in added]
        self._folders += [(folder, "system") for folder in system.library_folders()]
        self._needs = list(self._follow_imports())

    def _found(self, name: str) -> dict[str, Route]:
        """Return the files of that name in the searched folders, in the loader's order."""
        found: dict[str, Route] = {}
        for folder, route in self._folders:
            if os.path.isfile(os.path.join(folder, name)):
                found.setdefault(os.path.realpath(os.path.join(folder, name)), route)
        return found

    def _is_anothers(self, path: str) -> bool:
        packages = self._process.packages
        return packages.owning(path) not in (None, packages.owning(self._root))

    def _follow_imports(self) -> Iterator[_Need]:
        """A DLL that is loaded has all that it needs, and Windows' own are taken to have it."""
        files = [self._root]
        for needer in files:
            for name, entry_points in pe_files.imports(needer).items():
                if system.has_library(name):
                    continue
                found, loaded = self._found(name), self._loaded.get(name.lower())
                taken = loaded or next(iter(found), "")
                own = min(found, key=self._is_anothers, default="")
                route = None if loaded else found.get(taken)
                yield _Need(needer, name, entry_points, taken, route, own)
                if route not in (None, "system") and taken not in files:
                    files.append(taken)

    def _copies(self, need: _Need) -> list[str]:
        """Return the other files of that name that have what is needed, its own first."""
        process, name = self._process, need.name.lower()
        paths = [need.own, *(path for package in process.packages.all for path in package.native)]
        folders = [*system.library_folders(), *os.environ.get("PATH", "").split(os.pathsep)]
        paths += [os.path.join(folder, need.name) for folder in folders if os.path.isabs(folder)]
        named = [path for path in paths if os.path.basename(path).lower() == name]
        copies = dict.fromkeys(os.path.realpath(path) for path in named if os.path.isfile(path))
        machine = pe_files.machine(process.program)
        fitting = [path for path in copies if pe_files.machine(path) == machine]
        others = [path for path in fitting if path != need.taken]
        return [path for path in others if not _lacking(need, path)][:_MOST_COPIES]

    def _error(self, problem: Problem, need: _Need, wanted: str = "") -> LoadError:
        packages, copies = self._process.packages, self._copies(need)
        if problem == "older":
            copies = [path for path in copies if _is_newer(path, need.taken)]
        error = LoadError(
            problem=problem,
            name=need.name,
            wanted=wanted,
            needer=owners.describe(need.needer, packages),
            chosen=owners.describe(need.taken, packages) if need.taken else None,
            route=need.route,
            loaded_by=self._process.loaded.get(need.taken),
            others=[owners.describe(path, packages) for path in copies],
        )
        return replace(error, own=error.others[0]) if need.own in copies else error

    def missing(self) -> LoadError | None:
        """One that is nowhere comes first: native code may have added a folder unseen."""
        absent = [need for need in self._needs if not need.taken]
        absent.sort(key=lambda need: bool(self._copies(need)))
        if not absent:
            return None
        others = dict.fromkeys(need.name for need in absent if need.name != absent[0].name)
        return replace(self._error("missing", absent[0]), also_missing=list(others))

    def unfit(self) -> LoadError | None:
        machine = pe_files.machine(self._process.program)
        for need in self._needs:
            if need.taken and pe_files.machine(need.taken) != machine:
                why = "wrong machine" if pe_files.machine(need.taken) else "no PE header"
                return self._error("unusable", need, why)
            if need.taken and (lacking := _lacking(need, need.taken)):
                return self._error("symbol", need, lacking[0])
        return None

    def older(self) -> LoadError | None:
        """Find a DLL of which another package brings an older copy than the file would get."""
        for need in self._needs:
            if need.own and self._is_anothers(need.taken) and _is_newer(need.own, need.taken):
                return self._error("older", need)
        return None


def _is_newer(path: str, other: str) -> bool:
    return pe_files.version(path) > pe_files.version(other) > ()


def _refused_file(causes: Iterable[Cause]) -> tuple[str, str]:
    """Return the file that Windows would not load, and its message."""
    for _, message, file in causes:
        files = [file, *_QUOTED_FILE.findall(message)] if _REFUSED.search(message) else []
        for path in filter(os.path.isfile, files):
            return os.path.realpath(path), message
    return "", ""


def of_refusal(causes: Iterable[Cause], process: Process) -> LoadError | None:
    root, message = _refused_file(causes)
    if not root:
        return None
    search = _Search(root, process)
    missing = None if _WAS_FOUND.search(message) else search.missing()
    return missing or search.unfit() or search.older()


def of_crash(module: str, process: Process) -> LoadError | None:
    """Look for what may have made the import of a module crash. Only a trial can confirm it."""
    for package in process.packages.providing(module):
        for path in filter(pe_files.is_dll, package.native):
            if error := _Search(os.path.realpath(path), process).older():
                return error
    return None
