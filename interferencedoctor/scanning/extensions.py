"""Checks that every extension module of a package can be loaded after each other package.

Loading them all would take long, so the files are read first, and only a suspect is loaded.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..engine.engine import Engine
from ..inventory import linking
from ..inventory.packages import Packages
from ..model.scenario import Step
from ..subjects.workers.pool import WorkerPool
from . import submodules
from .single_library import Surveyor
from .surveys import Survey, Surveys

_MOST_MODULES = 3  # of one package, that are loaded after one other


class _Rival(NamedTuple):
    """A copy that one library loads, in the way of another copy of the same shared library."""

    library: str
    taken: str
    displaced: str


def _bare_name(path: str) -> str:
    """Return a file's name without its version. A wheel's hash stays, since it is in the soname."""
    return os.path.basename(path).partition(".so")[0]


def _copies_by_name(surveys: Surveys, packages: Packages) -> dict[str, set[str]]:
    paths = [path for survey in surveys.values() for path in survey.objects]
    paths += [path for package in packages.all for path in package.native]
    copies = defaultdict(set)
    for path in paths:
        if os.path.basename(path).startswith("lib"):
            copies[_bare_name(path)].add(path)
    return copies


def _rivals(survey: Survey, copies: dict[str, set[str]]) -> Iterator[_Rival]:
    for taken in survey.objects:
        others = {os.path.realpath(path) for path in copies.get(_bare_name(taken), ())} - {taken}
        for other in sorted(others):
            soname = linking.header(other).soname
            if soname and soname == linking.header(taken).soname:
                yield _Rival(survey.name, taken, other)


def _lacks_something(needed: set[str], rival: _Rival) -> bool:
    """Tell whether a file names a symbol or a version that only the displaced copy has."""
    if linking.header(rival.taken).soname not in needed:
        return False
    doubtful = (needed & linking.names(rival.displaced)) - linking.names(rival.taken)
    return any(
        linking.offers(rival.displaced, name) and not linking.offers(rival.taken, name)
        for name in doubtful
    )


def _suspects(victim: Survey, rivals: list[_Rival]) -> dict[str, list[str]]:
    """Return, by the library that comes first, the victim's files that may then fail to load."""
    rivals = [
        one for one in rivals if one.library != victim.name and one.taken not in victim.objects
    ]
    suspects = defaultdict(list)
    for path in victim.target.package.native if victim.target.package and rivals else ():
        needed = linking.names(path)
        for library in {rival.library for rival in rivals if _lacks_something(needed, rival)}:
            suspects[library].append(path)
    return suspects


def _steps(victim: Survey, files: list[str]) -> list[Step]:
    """Return the imports that load those files. Any submodule may need a bundled library."""
    steps = submodules.importing(victim, files)[:_MOST_MODULES]
    return steps or submodules.of_package(victim)


def load(
    engine: Engine, pool: WorkerPool, surveyor: Surveyor, surveys: Surveys, packages: Packages
) -> None:
    copies = _copies_by_name(surveys, packages)
    rivals = [rival for survey in surveys.values() for rival in _rivals(survey, copies)]
    for victim in surveys.values():
        for first, files in _suspects(victim, rivals).items():
            if not surveys.clash(first, victim.name):
                order, steps = [first, victim.name], _steps(victim, files)
                submodules.try_orders(engine, pool, surveyor, surveys, [order], steps)
