"""Throwaway environments, built with uv."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from ...platforms.current import system
from ..interpreter import Interpreter, inspect
from .installed import Contents, contents
from .repacking import repack
from .sides import Side
from .sources import SourceCopies
from .uv import Refused, Uv, find_uv

_MOST_RELEASES = 300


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


class VenvBuilder:
    def __init__(self, folder: Path, python: Interpreter, index_options: list[str]) -> None:
        self.bad = folder / "bad"
        self.mix = folder / "mix"
        self._uv = Uv(python.prefix)
        self._python = python
        self._index_options = index_options
        self._wheels = folder / "wheels"
        self._sources = SourceCopies(folder / "sources")

    def _pip(
        self, verb: str, place: Path, lines: Iterable[str], *options: str, cwd: Path | None = None
    ) -> str:
        if not place.exists():
            self._uv.run("venv", "--no-project", "--python", self._python.executable, place)
        source = ["-r", "-"] if verb == "install" else ["-"]
        python = str(place / system.python_in_environment)
        words = ["pip", verb, *source, "--python", python, *self._uv.index_options, *options]
        if verb != "compile":  # what a trial compiles is thrown away, so each would do it again
            words.append("--compile-bytecode")
            _remove_loose_bytecode(place)
        lines = self._sources.redirected(lines, cwd or Path.cwd())
        return self._uv.run(*words, lines=[*self._index_options, *lines], cwd=cwd)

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

    def add(self, place: Path, line: str) -> None:
        """Install a package, with whatever it needs."""
        self._pip("install", place, [line])

    def _line_to_install(self, side: Side, line: str) -> str:
        """Return the line that installs a side's package.

        One that the user built is taken as it is, since another build would lack their options.
        """
        is_same_python = _minor(side.python) == _minor(self._python.version)
        if line in side.built_here and is_same_python:
            return repack(side.built_here[line], self._wheels) or line
        return line

    def build(self, place: Path, side: Side) -> list[str]:
        """Install a side. Return those packages of an environment that cannot be had."""
        if not side.interpreter:
            try:
                self._pip("install", place, side.lines, cwd=side.folder)
            except Refused:  # a freeze of a real environment may break its packages' own rules
                self._pip("install", place, side.lines, "--no-deps", cwd=side.folder)
            return []
        lines = {line: self._line_to_install(side, line) for line in side.lines}
        try:
            self.sync(place, list(lines.values()))
        except Refused:
            missing = [line for line in side.lines if not self._is_available(place, lines[line])]
            self.sync(place, [lines[line] for line in side.lines if line not in missing])
            return missing
        return []

    def _is_available(self, place: Path, line: str) -> bool:
        try:
            self._pip("install", place, [line], "--no-deps", "--dry-run")
        except Refused:
            return False
        return True

    def releases(self, name: str, first: str, last: str) -> list[str]:
        """Return the releases that have a wheel, in order from `first` to `last`.

        uv lists none, so it is asked for one at a time.
        """
        low, high = sorted([first, last], key=Version)
        found = [high]
        while len(found) < _MOST_RELEASES:
            options = "--no-deps", "--no-header", "--no-annotate", "--only-binary=:all:"
            try:
                pin = self._pip("compile", self.mix, [f"{name}>{low},<{found[-1]}"], *options)
            except Refused:
                break
            found.append(pin.partition("==")[2].split()[0])
        newest_first = [*found, low]
        return newest_first if first == high else newest_first[::-1]
