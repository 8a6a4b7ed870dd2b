"""Throwaway environments, built with uv."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from ... import toml
from ...platforms.current import system
from ..interpreter import Interpreter, inspect
from .indexes import Indexes
from .installed import Contents, Installed, contents
from .lock_files import url_of
from .repacking import repack
from .sides import Side
from .sources import SourceCopies
from .uv import NoSolution, Refused, Unreachable, Uv, find_uv

_MOST_RELEASES = 300
_ONE_PIN = "--no-deps", "--no-header", "--no-annotate"


def _minor(version: str) -> str:
    """Return 3.12 for 3.12.4."""
    return ".".join(version.split(".")[:2])


def find_python(version: str) -> str:
    """Return an installed Python of the same minor version, or nothing."""
    command = [find_uv(), "python", "find", "--system", "--no-project", _minor(version)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout.strip()


def _remove_loose_bytecode(place: Path) -> None:
    """Remove the bytecode of modules outside any package.

    uv leaves it, and Python may take it for that of their next version.
    """
    for site in ("lib/*/site-packages", "Lib/site-packages"):
        for folder in place.glob(f"{site}/__pycache__"):
            shutil.rmtree(folder)


def _exactly(line: str, installed: dict[str, str]) -> str:
    """Return a pin that excludes local versions, if one of them was installed for it."""
    name, _, version = line.partition("==")
    return f"{name}==={version}" if installed.get(name, "").startswith(f"{version}+") else line


class VenvBuilder:
    """`indexes` are those of both sides. A side by itself is built from its own if it can be."""

    def __init__(self, folder: Path, python: Interpreter, indexes: Indexes) -> None:
        self.bad = folder / "bad"
        self.mix = folder / "mix"
        self._uv = Uv(python.prefix)
        self._python = python
        self._indexes = indexes
        self._wheels = folder / "wheels"
        self._repacked: dict[str, str] = {}  # by the line of a wheel, that of its origin
        self._sources = SourceCopies(folder / "sources")

    def _pip(
        self, verb: str, place: Path, lines: Iterable[str], *options: str, side: Side | None = None
    ) -> str:
        if not place.exists():
            self._uv.run("venv", "--no-project", "--python", self._python.executable, place)
        indexes = side.indexes if side else self._indexes
        source = ["-r", "-"] if verb == "install" else ["-"]
        python = str(place / system.python_in_environment)
        words = ["pip", verb, *source, "--python", python, *options]
        words += dict.fromkeys([*self._uv.index_options, *indexes.options])
        if verb != "compile":  # what a trial compiles is thrown away, so each would do it again
            words.append("--compile-bytecode")
            _remove_loose_bytecode(place)
        folder = side.folder.resolve() if side else Path.cwd()
        lines = self._sources.redirected(lines, folder)
        return self._uv.run(*words, lines=lines, cwd=folder, side=indexes)

    def contents(self, place: Path) -> Contents:
        path = inspect(str(place / system.python_in_environment), "").path
        own_path = [entry for entry in path if entry.startswith(str(place))]
        return contents(own_path, self._python.version)

    def sync(self, place: Path, lines: list[str]) -> None:
        """Make an environment hold exactly these packages."""
        options = ["--allow-empty-requirements"]
        wanted = {re.split("[= ]", line)[0] for line in lines}
        # A package that goes may take another's files with it, so then all are installed again.
        if place.exists() and self.contents(place).keys() - wanted:
            options.append("--reinstall")
        self._pip("sync", place, lines, *options)
        # To an installer, 2.1.0+cpu is a build of 2.1.0, and the better one.
        versions = {name: package.version for name, package in self.contents(place).items()}
        exact = [_exactly(line, versions) for line in lines]
        if exact != lines:
            self._pip("sync", place, exact, *options)

    def add(self, place: Path, line: str) -> None:
        """Install a package, with whatever it needs."""
        self._pip("install", place, [line])

    def _line_to_install(self, side: Side, line: str) -> str:
        """Return the line that installs a side's package.

        One that the user built is taken as it is, since another build would lack their options.
        """
        is_same_python = _minor(side.python) == _minor(self._python.version)
        if line in side.built_here and is_same_python:
            wheel = repack(side.built_here[line], self._wheels) or line
            self._repacked[wheel] = line
            return wheel
        return line

    def origin(self, line: str) -> str:
        """Return a line as the user would write it, without the doctor's temporary copies."""
        return self._sources.original(self._repacked.get(line, line))

    def _install(self, place: Path, side: Side, lines: list[str]) -> None:
        if side.interpreter:
            self.sync(place, lines)
            return
        try:
            self._pip("install", place, lines, side=side)
        except Refused:  # a freeze of a real environment may break its packages' own rules
            self._pip("install", place, lines, "--no-deps", side=side)

    def build(self, place: Path, side: Side) -> list[str]:
        """Install a side. Return those packages of a whole environment that cannot be had."""
        lines = {line: self._line_to_install(side, line) for line in side.lines}
        try:
            self._install(place, side, list(lines.values()))
        except Refused:
            if side.indexes != self._indexes:  # a freeze does not record the indexes that it needs
                return self.build(place, replace(side, indexes=self._indexes))
            if not side.interpreter and not side.is_whole:
                raise
            missing = [line for line in side.lines if not self._is_available(place, lines[line])]
            self._install(place, side, [lines[line] for line in side.lines if line not in missing])
            return missing
        return []

    def _is_available(self, place: Path, line: str) -> bool:
        try:
            self._pip("install", place, [line], "--no-deps", "--dry-run")
        except Refused as refusal:
            if isinstance(refusal, Unreachable) and "://" not in line:
                raise
            return False
        return True

    def file_of(self, name: str, package: Installed, side: Side) -> str:
        """Return the line that names the very file which a side's indexes give for a package."""
        if not package.is_from_index:
            return package.line
        pin = f"{name}==={package.version}"
        lock = self._pip("compile", self.mix, [pin], *_ONE_PIN, "--format=pylock.toml", side=side)
        (locked,) = toml.loads(lock)["packages"]
        files = locked.get("wheels") or [locked["sdist"]]
        urls = [url_of(file, side.folder) for file in files]
        fitting = [url for url in urls if package.platform() in url]
        return f"{name} @ {(fitting or urls)[0]}"

    def _highest(self, requirement: str) -> Version | None:
        try:
            pin = self._pip("compile", self.mix, [requirement], *_ONE_PIN, "--only-binary=:all:")
        except NoSolution:
            return None
        return Version(pin.partition("==")[2].split()[0])

    def releases(self, name: str, first: str, last: str) -> list[str]:
        """Return the releases that have a wheel, in order from `first` to `last`, or raise Refused.

        uv lists none, so it is asked for one at a time. Each is of the two sides' build, such as
        +cpu, where it has one.
        """
        low, high = sorted([Version(first), Version(last)])
        found: list[Version] = []
        upper = high
        while newer := self._highest(f"{name}>={low.public},<{upper.public}"):
            if Version(newer.public) == Version(low.public):
                break
            if len(found) >= _MOST_RELEASES:
                raise Refused(f"there are more than {_MOST_RELEASES} between the two")
            if low.local == high.local != newer.local:
                alike = f"{newer.public}+{low.local}" if low.local else newer.public
                newer = self._highest(f"{name}==={alike}") or newer
            found.append(upper := newer)
        if not newer and not found and not self._highest(name):
            raise Refused("no index has a wheel of it")
        between = [str(version) for version in found]
        return [first, *(between if Version(first) == high else between[::-1]), last]
