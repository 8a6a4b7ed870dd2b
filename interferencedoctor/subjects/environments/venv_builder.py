"""Throwaway environments, built with uv."""

import logging
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from ...errors import UsageError
from ..interpreter import Interpreter, inspect, user_variables
from . import indexes
from .installed import Contents, contents
from .repacking import repack
from .sides import Side
from .sources import SourceCopies

_log = logging.getLogger(__name__)
_MOST_RELEASES = 300


class Refused(Exception):
    """In uv's words."""


def find_uv() -> str:
    found = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    if not found:
        raise UsageError(
            "bisect builds its environments with uv: install the doctor's `bisect` extra, or `pip install uv`"
        )
    return found


def find_python(version: str) -> str:
    """One of that minor version that is installed here; else nothing."""
    command = [
        find_uv(),
        "python",
        "find",
        "--system",
        "--no-project",
        ".".join(version.split(".")[:2]),
    ]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True
    ).stdout.strip()


def _remove_loose_bytecode(place: Path) -> None:
    """uv leaves that of modules outside any package, and Python may take it for that of their next version."""
    for folder in place.glob("lib/*/site-packages/__pycache__"):
        shutil.rmtree(folder)


class VenvBuilder:
    def __init__(self, folder: Path, python: Interpreter, index_options: list[str]) -> None:
        self._uv, self._python, self._index_options = find_uv(), python, index_options
        variables, self._options = indexes.for_uv(python.prefix)
        self._variables = (
            user_variables() | variables | {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
        )
        self.bad, self.mix = folder / "bad", folder / "mix"
        self._wheels, self._sources = folder / "wheels", SourceCopies(folder / "sources")

    def _run(self, *words: str | Path, lines: Iterable[str] = (), cwd: Path | None = None) -> str:
        command = [self._uv, "--quiet", *map(str, words)]
        _log.info("%s", command)
        done = subprocess.run(
            command,
            input="\n".join(lines),
            env=self._variables,
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise Refused(" ".join(re.sub(r"[^\x00-\x7e]|^error:", " ", done.stderr).split())[:400])
        return done.stdout

    def _pip(
        self, verb: str, place: Path, lines: Iterable[str], *options: str, cwd: Path | None = None
    ) -> str:
        if not place.exists():
            self._run("venv", "--no-project", "--python", self._python.executable, place)
        source = ["-r", "-"] if verb == "install" else ["-"]
        words = [
            "pip",
            verb,
            *source,
            "--python",
            str(place / "bin" / "python"),
            *self._options,
            *options,
        ]
        if verb != "compile":  # what a trial compiles is thrown away, so each would do it again
            words.append("--compile-bytecode")
            _remove_loose_bytecode(place)
        lines = self._sources.redirected(lines, cwd or Path.cwd())
        return self._run(*words, lines=[*self._index_options, *lines], cwd=cwd)

    def contents(self, place: Path) -> Contents:
        path = inspect(str(place / "bin" / "python"), "").path
        return contents(
            (entry for entry in path if entry.startswith(str(place))), self._python.version
        )

    def sync(self, place: Path, lines: list[str]) -> None:
        """Exactly these. A package that goes may take another's files with it, so then all are installed again."""
        removes = place.exists() and len(
            self.contents(place).keys() - {re.split("[= ]", line)[0] for line in lines}
        )
        self._pip(
            "sync", place, lines, "--allow-empty-requirements", *["--reinstall"] * bool(removes)
        )

    def add(self, place: Path, line: str) -> None:
        """With whatever it needs."""
        self._pip("install", place, [line])

    def _line_to_install(self, side: Side, line: str) -> str:
        """A package that the user built is taken as it is: another build would lack the options of theirs."""
        is_same_python = side.python.split(".")[:2] == self._python.version.split(".")[:2]
        if line in side.built_here and is_same_python:
            return repack(side.built_here[line], self._wheels) or line
        return line

    def build(self, place: Path, side: Side) -> list[str]:
        """Install a side. Return those packages of an environment that cannot be had."""
        lines = {line: self._line_to_install(side, line) for line in side.lines}
        try:
            if side.interpreter:
                self.sync(place, list(lines.values()))
            else:
                self._pip("install", place, side.lines, cwd=side.folder)
        except Refused:
            if (
                not side.interpreter
            ):  # a freeze of a real environment may break its packages' own rules
                self._pip("install", place, side.lines, "--no-deps", cwd=side.folder)
                return []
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
        """Those with a wheel from one version to the other. uv lists none, so it is asked for one at a time."""
        low, high = sorted([first, last], key=Version)
        found = [high]
        while len(found) < _MOST_RELEASES:
            options = "--no-deps", "--no-header", "--no-annotate", "--only-binary=:all:"
            try:
                pin = self._pip("compile", self.mix, [f"{name}>{low},<{found[-1]}"], *options)
            except Refused:
                break
            found.append(pin.partition("==")[2].split()[0])
        return [*found, low] if first == high else [low, *found[::-1]]
