"""Reads what --good and --bad name, and changes none of it.

Each is an environment, a requirements or freeze file, or a saved report.
"""

import os
import re
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ...errors import UsageError
from ...files import read_input
from ...report import storage
from ..interpreter import Interpreter, choose
from . import installed

_INDEX_OPTION = re.compile(
    r"(?m)^\s*(?:-i|-f|--index-url|--extra-index-url|--find-links|--no-index)\b.*$"
)
_TABLE_HEAD = re.compile(r"(?m)^\s*Package\s+Version.*\n[- ]+$")
_CONDA_EXPORT = re.compile(r"(?m)^(dependencies:|# platform:|@EXPLICIT|# packages in environment)")


@dataclass(frozen=True)
class Side:
    lines: list[str]  # as in a requirements file
    interpreter: Interpreter | None = None  # if it is an environment, whose lines are then complete
    python: str = ""  # the version
    folder: Path = Path()  # that relative paths in the lines start from
    index_options: list[str] = field(default_factory=list)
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
        package.line: package.built_here for package in found.values() if package.built_here
    }
    return Side(
        lines, interpreter, interpreter.version, conda_only=conda_only, built_here=built_here
    )


def _of_report(path: Path) -> Side:
    environment = storage.load(path).environment
    lines = [f"{name}=={version}" for name, version in environment.requirements.items()]
    if not lines:
        raise UsageError(f"{path} records no package's version")
    _check_lines(path, lines, options_allowed=False)
    return Side(lines, python=environment.version, is_partial=True)


def _check_lines(path: Path, lines: list[str], options_allowed: bool = True) -> None:
    for number, line in enumerate(lines, 1):
        text = re.split(r"(^|\s)#|\s--", line)[0].strip(" \t\\")
        is_option_or_location = re.match(r"[-./]|[\w+]+://", text)
        if not text or (options_allowed and is_option_or_location):
            continue
        try:
            Requirement(text)
        except InvalidRequirement:
            raise UsageError(
                f"line {number} of {path} is not a requirement: {text[:80]!r}"
            ) from None


def _of_requirements(path: Path, text: str) -> Side:
    """Read a requirements file or the table of `pip list`, also as pasted from a post."""
    if _CONDA_EXPORT.search(text):
        raise UsageError(
            f"{path} lists conda packages; give that environment's folder, or its `pip freeze`"
        )
    text = re.sub(r"(?m)^[> \t]+|^(```|~~~).*$", "", text.replace("\xa0", " "))
    head = _TABLE_HEAD.search(text)
    if head:
        text = re.sub(r"(?m)^(\S+) +(\d\S*).*$", r"\1==\2", text[head.end() :])
    lines = text.splitlines()
    _check_lines(path, lines)
    if not any(line.strip() and not line.startswith("#") for line in lines):
        raise UsageError(f"{path} names no package")
    folder = path.resolve().parent
    relative = r"^((?:-f|--find-links)[ =]+)(?![\w+]+://|/|\w:\\)"
    options = [
        re.sub(relative, lambda found: f"{found[1]}{folder}/", line)
        for line in _INDEX_OPTION.findall(text)
    ]
    return Side(lines, folder=folder, index_options=options)


def read_side(given: str) -> Side:
    path = Path(given).expanduser()
    if not given or not path.exists():
        raise UsageError(f"there is no environment, requirements file or report at {given!r}")
    if path.is_dir() or re.fullmatch(r"(python|pypy)[\d.]*t?(\.exe)?", path.name):
        return _of_environment(given)
    text = read_input(path, storage.LIMIT_MB).lstrip("\ufeff")
    if '"schema_version"' in text or path.suffix == ".json":
        return _of_report(path)
    return _of_requirements(path, text)
