"""Asks the user's index for other versions, and fetches them within the budget and a size."""

import os
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ...engine.budget import Budget
from ...errors import OutOfTime, UsageError
from ...interventions import ChangePackage
from ...inventory import owners
from ...inventory.packages import Packages
from ...model.coverage import Miss
from ...model.record import Record
from ...platforms import trees
from ...platforms.paths import is_within
from ...platforms.reaper import Reaper
from ...progress import Progress
from ...words import normalized
from ..interpreter import Interpreter
from ..program.journal import Python
from .installed import Contents, contents
from .uv import NoSolution, Refused, Uv

MOST_MB = 1000  # of all the packages of one command, unpacked
_MOST_SERIES = 3  # that are tried on each side of the installed version
_PATIENCE = 30  # seconds for the index to name a version
_ONLY_WHEELS = ("--no-deps", "--only-binary=:all:", "--prerelease=disallow")


def _series(version: str) -> str:
    """Return 1.26 for 1.26.4."""
    return ".".join(map(str, (*Version(version).release, 0)[:2]))


class Examined(Protocol):
    """The environment under examination. That of a program is known only after its first run."""

    @property
    def python(self) -> Interpreter | Python: ...

    @property
    def packages(self) -> Packages: ...


class Downloads:
    def __init__(
        self, examined: Examined, reaper: Reaper, record: Record, budget: Budget, progress: Progress
    ) -> None:
        self._examined, self._reaper, self._record = examined, reaper, record
        self._budget, self._progress = budget, progress
        self._is_offline = False

    @cached_property
    def installed(self) -> Contents:
        return contents(self._examined.python.path, self._examined.python.version)

    @cached_property
    def _cache(self) -> str:
        return self._reaper.another_folder(os.path.dirname(self._reaper.folder))

    @cached_property
    def _uv(self) -> Uv:
        self._progress.say(
            f"Downloading other versions of packages to try them, at most {MOST_MB} MB in all. "
            "They go to a temporary folder, and your environment stays as it is."
        )
        return Uv(self._examined.python.prefix, UV_CACHE_DIR=self._cache)

    def _check_limits(self) -> None:
        if self._budget.left <= 0:
            raise OutOfTime
        if sum(size for _, size, _ in trees.snapshot(self._cache).values()) > MOST_MB << 20:
            raise Refused(f"the downloads have reached their limit of {MOST_MB} MB")

    def _words(self) -> list[str]:
        python = self._examined.python.executable
        return ["--python", python, *_ONLY_WHEELS, *self._uv.index_options]

    def _resolved(self, package: str, specifier: SpecifierSet, lowest: bool = False) -> str | None:
        """Return the highest version that has a wheel, or the lowest. Raise Refused if offline."""
        deadline = time.monotonic() + _PATIENCE

        def check() -> None:
            self._check_limits()
            if time.monotonic() > deadline:
                raise Refused(f"the index did not answer in {_PATIENCE} s")

        words = ["pip", "compile", "-", *self._words(), "--no-header", "--no-annotate"]
        words.append(f"--resolution={'lowest' if lowest else 'highest'}")
        try:
            pin = self._uv.run(*words, lines=[f"{package}{specifier}"], check=check)
        except NoSolution:
            return None
        return pin.partition("==")[2].split()[0]

    def _allowed(self, lead: ChangePackage) -> SpecifierSet:
        """Return the lead's versions that the other packages accept, as they accept today's."""
        allowed, own = SpecifierSet(lead.specifier), self.installed.get(lead.package)
        for other in self.installed.values():
            for requirement in other.requires:
                is_about_it = own and normalized(requirement.name) == lead.package
                if own and is_about_it and requirement.specifier.contains(own.version, True):
                    allowed &= requirement.specifier
        return allowed

    def _downward(self, package: str, allowed: SpecifierSet) -> Iterator[str]:
        for _ in range(_MOST_SERIES):
            if not (version := self._resolved(package, allowed)):
                return
            yield version
            allowed &= f"<{_series(version)}"

    def _upward(self, package: str, allowed: SpecifierSet) -> Iterator[str]:
        """Yield the last release of each following series, and then the newest of all."""
        for _ in range(_MOST_SERIES):
            if not (first := self._resolved(package, allowed, lowest=True)):
                return
            last = self._resolved(package, allowed & f"=={_series(first)}.*") or first
            yield last
            allowed &= f">{last.partition('+')[0]}"
        yield from filter(None, [self._resolved(package, allowed)])

    def _obstacle(self, lead: ChangePackage) -> str:
        """Say why the lead is not to be tried, if it is not.

        A package of the user's own may share its name with a stranger's on a public index.
        """
        is_alternative = lead.replaces and lead.package not in lead.replaces
        name = lead.replaces[0] if is_alternative else lead.package
        package = self._examined.packages.named(name)
        if not package or owners.release_of(package).installer != "pip":
            return "it was not installed as a wheel from an index"
        if not all(is_within(path, package.home) for path in package.native):
            return "it installs libraries outside its folder, which a layer cannot replace"
        size = sum(os.path.getsize(path) for path in package.native if os.path.isfile(path))
        if size > MOST_MB << 20:
            return f"it is larger than the limit of {MOST_MB} MB"
        if not self._resolved(name, SpecifierSet(f"=={package.version.partition('+')[0]}")):
            return "the index lacks the installed version, so it may hold another package"
        return ""

    def _miss(self, lead: ChangePackage, reason: str) -> None:
        miss = Miss("versions", "unavailable", lead.package, reason)
        if miss not in self._record.coverage.missed:
            self._record.coverage.missed.append(miss)

    def versions(self, lead: ChangePackage) -> Iterator[str]:
        """Yield the versions that a lead stands for, nearest to the installed one first."""
        if self._is_offline:
            return
        try:
            if obstacle := self._obstacle(lead):
                self._miss(lead, obstacle)
                return
            walk = self._upward if lead.specifier.startswith(">") else self._downward
            yield from walk(lead.package, self._allowed(lead))
        except (InvalidVersion, InvalidSpecifier) as error:
            self._miss(lead, str(error))
        except (Refused, UsageError) as refusal:
            self._is_offline = True
            self._miss(lead, str(refusal))

    def install(self, pins: list[str], folder: Path) -> None:
        """Put these wheels, and nothing that they depend on, in a folder."""
        self._check_limits()
        words = ["pip", "install", *pins, "--target", str(folder), *self._words()]
        self._uv.run(*words, check=self._check_limits)
