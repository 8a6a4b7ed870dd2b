"""Reads what --good and --bad name, and changes none of it.

Each is an environment, a requirements file, a list of packages, a lock file, or a saved report.
"""

import os
import re
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from pathlib import Path

from ...errors import UsageError
from ...files import read_input
from ...report import storage
from ..interpreter import Interpreter, choose
from . import installed, lock_files, requirement_files
from .indexes import Indexes

_CONDA_EXPORT = re.compile(r"(?m)^(dependencies:|# platform:|@EXPLICIT|# packages in environment)")


@dataclass(frozen=True)
class Side:
    lines: list[str]  # as in a requirements file
    interpreter: Interpreter | None = None  # if it is an environment, whose lines are then complete
    python: str = ""  # the version
    folder: Path = Path()  # that relative paths in the lines start from
    indexes: Indexes = field(default_factory=Indexes)
    is_whole: bool = False  # it lists all that was installed, some of which no index may have
    unversioned: dict[str, str] = field(default_factory=dict)  # conda's builds, with their lines
    is_partial: bool = False  # a report lists only what was loaded
    conda_only: dict[str, str] = field(default_factory=dict)
    # The packages that were built from a local folder, by their lines.
    built_here: dict[str, Distribution] = field(default_factory=dict)


def _of_environment(given: str) -> Side:
    interpreter = choose(given)
    python_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    inherited = {os.path.abspath(entry) for entry in python_path if entry}
    own_path = [entry for entry in interpreter.path if entry not in inherited]
    found = installed.contents(own_path, interpreter.version)
    conda_only = {}
    for package in interpreter.packages.all:
        if not package.info and package.name not in (*found, "python", "pip"):
            conda_only[package.name] = package.version
    lines = [package.line for package in found.values()]
    built_here = {
        package.line: package.distribution for package in found.values() if package.is_built_here
    }
    return Side(
        lines, interpreter, interpreter.version, conda_only=conda_only, built_here=built_here
    )


def _of_report(path: Path) -> Side:
    environment = storage.load(path).environment
    lines = [f"{name}=={version}" for name, version in environment.requirements.items()]
    if not lines:
        raise UsageError(f"{path} records no package's version")
    requirement_files.check_lines(path, lines, options_allowed=False)
    return Side(lines, python=environment.version, is_partial=True)


def _of_lines(path: Path, lines: list[str], is_whole: bool = False) -> Side:
    folder = path.resolve().parent
    lines, indexes = requirement_files.split_indexes(lines, folder)
    if not any(line.strip() and not line.lstrip().startswith("#") for line in lines):
        raise UsageError(f"{path} names no package")
    asked, unversioned = requirement_files.without_conda_builds(lines)
    is_whole = is_whole or asked != lines
    return Side(asked, folder=folder, indexes=indexes, is_whole=is_whole, unversioned=unversioned)


def read_side(given: str) -> Side:
    path = Path(given).expanduser()
    if not given or not path.exists():
        raise UsageError(f"there is no environment, list of packages or report at {given!r}")
    if path.is_dir() or re.fullmatch(r"(python|pypy)[\d.]*t?(\.exe)?", path.name):
        return _of_environment(given)
    saved = read_input(path, storage.LIMIT_MB).lstrip("\ufeff")
    # What a post or a mail adds around the text is removed.
    text = re.sub(r"(?m)^[> \t]+|^(```|~~~).*$", "", saved.replace("\xa0", " "))
    if lock_files.SIGN.search(text):
        return _of_lines(path, lock_files.lines_of_lock(path, text))
    if text.lstrip().startswith("["):
        return _of_lines(path, requirement_files.lines_of_json(path, text), is_whole=True)
    if '"schema_version"' in text or path.suffix == ".json":
        return _of_report(path)
    if _CONDA_EXPORT.search(text):
        raise UsageError(
            f"{path} lists conda packages; give that environment's folder, "
            "or what `pip list --format json` prints in it"
        )
    return _of_lines(path, requirement_files.lines_of_text(path, text))
