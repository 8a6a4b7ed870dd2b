"""Builds the bad side of `bisect`, and any mix of it with the good side."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from ...interventions import Setup
from ...model.searches import Bisection, PackageDifference
from ...platforms.reaper import Reaper
from ...progress import Progress
from ..interpreter import Interpreter, choose
from ..program.options import RunOptions
from ..program.target import Target, find_target
from .installed import Contents, differing, ties
from .sides import Side
from .uv import Refused
from .venv_builder import VenvBuilder, find_python

Versions = Mapping[str, str | None]  # null uninstalls


@dataclass(frozen=True)
class BisectOptions:
    good: str
    bad: str
    releases: bool = False


def _python(given: str | None, sides: Sequence[Side]) -> Interpreter:
    own = next((side.interpreter for side in sides if side.interpreter), None)
    if given is not None:
        return choose(given)
    if own:
        return own
    recorded = next((side.python for side in sides if side.python), "")
    return choose((recorded and find_python(recorded)) or None)


def _untried(good: Side, bad: Side, python: Interpreter) -> list[str]:
    found = []
    for name in sorted(good.conda_only | bad.conda_only):
        move = PackageDifference(name, good.conda_only.get(name), bad.conda_only.get(name))
        if move.good != move.bad:
            found.append(f"{move}, which only conda has")
    for name in sorted(good.unversioned | bad.unversioned):
        if good.unversioned.get(name) != bad.unversioned.get(name):
            found.append(
                f"{name}, which conda built: `pip freeze` gives no version for it, "
                "and `pip list --format json` does"
            )
    for version in dict.fromkeys([good.python, bad.python]):
        if version not in ("", python.version):
            found.append(f"Python {version}: every mix runs on {python.version}")
    return found


def _version(side: Contents, name: str) -> str | None:
    return side[name].version if name in side else None


class Mixes:
    """Keeps one environment as the bad side, and turns another into each mix."""

    def __init__(self, good: Side, bad: Side, options: RunOptions, reaper: Reaper) -> None:
        self._sides, self._options = (good, bad), options
        python = _python(options.python, [bad, good])
        # Not in the scratch folder, which trials share: what they write here must not last.
        folder = Path(reaper.another_folder(os.path.dirname(reaper.folder)))
        self._builder = VenvBuilder(folder, python, bad.indexes | good.indexes)
        self._has_two_indexes = good.indexes != bad.indexes
        self.bisection = Bisection(untried=_untried(good, bad, python))
        self.bad_folder = str(self._builder.bad)
        self.needs: Mapping[str, set[str]] = {}  # by package, those that must move with it
        self._good: Contents = {}
        self._bad: Contents = {}
        self._built: tuple[Versions, Target] | None = None

    def _build_side(self, name: str, side: Side, place: Path, progress: Progress) -> Contents:
        progress.status(f"Installing the {name} side in a throwaway environment")
        try:
            missing = self._builder.build(place, side)
        except Refused as refusal:
            raise UsageError(f"cannot install the {name} side: {refusal}") from None
        for line in missing:
            self.bisection.untried.append(f"{line}, of the {name} side, which no index has")
        return self._builder.contents(place)

    def _tell_builds_apart(self) -> None:
        """Name a package by its file, where the sides have two builds of one version."""
        for name in self._good.keys() & self._bad.keys():
            good, bad = self._good[name], self._bad[name]
            has_other_source = good.line != bad.line or self._has_two_indexes
            if good.version != bad.version or not has_other_source or good.files() == bad.files():
                continue
            for contents, side in zip((self._good, self._bad), self._sides):
                try:
                    line = self._builder.file_of(name, contents[name], side)
                except Refused as refusal:
                    raise UsageError(f"cannot tell two builds of {name} apart: {refusal}") from None
                contents[name] = dataclasses.replace(contents[name], line=line)

    def _good_build(self, name: str) -> str:
        """Return the requirement for the good side's package, if its version does not name it."""
        good, bad = self._good.get(name), self._bad.get(name)
        if not good:
            return ""
        if good.is_from_index:
            is_also_bad = bad and bad.version.startswith(f"{good.version}+")
            return f"{name}==={good.version}" if is_also_bad else ""
        origin = self._builder.origin(good.line)
        is_same_version = bad and bad.version == good.version
        if origin != good.line and not is_same_version:
            return ""  # a local folder holds whichever version is checked out
        build = re.sub("^-e ", f"{name} @ ", origin)
        if bad and origin == self._builder.origin(bad.line):
            build += "  # as this folder was when the good side was built"
        return build

    def build_sides(self, progress: Progress) -> None:
        """What a report does not list is taken to be as on the other side."""
        (good, bad), builder = self._sides, self._builder
        self._good = self._build_side("good", good, builder.mix, progress)
        self._bad = self._build_side("bad", bad, builder.bad, progress)
        if good.is_partial:
            self._good = self._bad | self._good
        if bad.is_partial:
            self._bad = self._good | self._bad
            builder.sync(builder.bad, [package.line for package in self._bad.values()])
        self._tell_builds_apart()
        for name in differing(self._good, self._bad):
            versions = _version(self._good, name), _version(self._bad, name)
            self.bisection.moves.append(PackageDifference(name, *versions, self._good_build(name)))
        self.needs = ties(self._good, self._bad)

    def requirement_counts(self) -> dict[str, int]:
        """Return how many other packages each one of the bad side asks for."""
        return {name: len(package.requires) for name, package in self._bad.items()}

    def releases(self, move: PackageDifference) -> list[str]:
        """Raise Refused if they cannot be listed."""
        if not move.good or not move.bad or move.good == move.bad:
            return []
        return self._builder.releases(move.name, move.good, move.bad)

    def _target(self, place: Path) -> Target:
        target = find_target(self._options.command, str(place))
        return dataclasses.replace(target, env=target.env | {"VIRTUAL_ENV": str(place)})

    def bad_side(self) -> Target:
        return self._target(self._builder.bad)

    def build(self, setup: Setup) -> Target:
        """Return the bad side with its versions. Raise Refused or UsageError if it cannot be."""
        versions = setup.packages
        if self._built and self._built[0] == versions:
            return self._built[1]
        self._built = None
        chosen = {name: package for name, package in self._bad.items() if name not in versions}
        chosen |= {name: package for name, package in self._good.items() if name in versions}
        self._builder.sync(self._builder.mix, [package.line for package in chosen.values()])
        for name, version in versions.items():
            if version != _version(self._good, name):
                self._builder.add(self._builder.mix, f"{name}==={version}")
        self._built = versions, self._target(self._builder.mix)
        return self._built[1]
