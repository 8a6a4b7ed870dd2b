"""Reads a requirements file as pip would, and the lists that `pip freeze` and `pip list` print."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from ...errors import UsageError
from ...files import read_input
from ...report.storage import LIMIT_MB
from .indexes import Indexes

_INDEX_OPTION = re.compile(
    r"\s*(?:-[if]|--(?:index-url|pypi-url|extra-index-url|find-links|no-index|trusted-host|pre)\b)"
)
_OPTION_WITH_VALUE = re.compile(r"(-[if]|--[\w-]+)=?(.*)")
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[ =]*(?P<file>.+?)\s*(?:\s#.*)?")
_RELATIVE_CONSTRAINT = re.compile(r"^(\s*(?:-c|--constraint)[ =]+)(?!/|\w+://|\w:\\)")
_ARCHIVE = re.compile(
    r"(?![\w+]+://)(?P<path>[^-@#][^@;#=<>]*?\.(?:whl|tar\.gz|zip))(?P<rest>$|[\[; ].*)"
)
_TABLE_HEAD = re.compile(r"(?m)^\s*Package\s+Version.*\n[- ]+$")
# Conda builds a package in a folder with the time in its name, and pip records that folder.
_CONDA_BUILD = re.compile(r"(?P<name>[\w.-]+) @ file:\S*_\d{10,13}/work\b(?P<inside>\S*)")
_WHEEL_VERSION = re.compile(r"/\w+-(\d[^-/]*)-[^/]*\.whl")
_MOST_NESTED = 20


class _Listed(msgspec.Struct):
    name: str
    version: str
    editable_project_location: str = ""


def check_lines(path: Path, lines: list[str], options_allowed: bool = True) -> None:
    for number, line in enumerate(lines, 1):
        text = re.split(r"(^|\s)#|\s--", line)[0].strip(" \t\\")
        is_option_or_location = re.match(r"[-./]|[\w+]+://|[\w.-]+/", text) or _ARCHIVE.match(text)
        if not text or (options_allowed and is_option_or_location):
            continue
        try:
            Requirement(text)
        except InvalidRequirement:
            raise UsageError(
                f"line {number} of {path} is not a requirement: {text[:80]!r}"
            ) from None


def lines_of_json(path: Path, text: str) -> list[str]:
    """Read what `pip list --format json` prints. A notice of pip's may follow it."""
    try:
        packages = msgspec.json.decode(text.partition("\n[notice]")[0], type=list[_Listed])
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is not what `pip list --format json` prints: {error}") from None
    lines = []
    for package in packages:
        if os.path.isdir(package.editable_project_location):
            lines.append(f"-e {Path(package.editable_project_location).resolve().as_uri()}")
        else:
            lines.append(f"{package.name}=={package.version}")
    check_lines(path, lines)
    return lines


def lines_of_text(path: Path, text: str) -> list[str]:
    """Read a requirements file, with those that it includes, or the table of `pip list`."""
    head = _TABLE_HEAD.search(text)
    if head:
        text = re.sub(r"(?m)^(\S+) +(\d\S*).*$", r"\1==\2", text[head.end() :])
    check_lines(path, text.splitlines())
    return list(_flattened(text, path.resolve().parent, _MOST_NESTED))


def _flattened(text: str, folder: Path, depth: int) -> Iterator[str]:
    for line in re.sub(r"(?m)^([^#\n]*)\\\r?\n", r"\1", text).splitlines():
        include = _INCLUDE.fullmatch(line)
        archive = _ARCHIVE.fullmatch(line.strip())
        if include and depth and (folder / include["file"]).is_file():
            path = folder / include["file"]
            yield from _flattened(read_input(path, LIMIT_MB), path.parent, depth - 1)
        elif archive:
            yield f"{_located(os.path.expandvars(archive['path']), folder)}{archive['rest']}"
        else:
            yield _RELATIVE_CONSTRAINT.sub(lambda found: f"{found[1]}{folder}/", line)


def _located(place: str, folder: Path) -> str:
    """Return a path as a URL. It starts from the file's folder, or else from the working one."""
    if re.match(r"[\w+]+://|file:", place):
        return place
    path = folder / os.path.expanduser(place)
    if not path.exists() and os.path.exists(place):
        path = Path(place)
    return path.resolve().as_uri()


def _options(line: str) -> Iterator[tuple[str, str]]:
    expanded = re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1], found[0]), line)
    words = iter(shlex.split(re.sub(r"\s#.*", "", expanded).replace("\\", "/")))
    for word in words:
        option = _OPTION_WITH_VALUE.fullmatch(word)
        if word in ("--no-index", "--pre"):
            yield word, ""
        elif option:
            yield option[1], option[2] or next(words, "")


def split_indexes(lines: Iterable[str], folder: Path) -> tuple[list[str], Indexes]:
    """Return the other lines, and the index options. As for pip, `-i` forgets earlier indexes."""
    others = []
    found = Indexes()
    for line in lines:
        if not _INDEX_OPTION.match(line):
            others.append(line)
            continue
        try:
            options = list(_options(line))
        except ValueError:
            raise UsageError("an index option has a quotation mark that is not closed") from None
        for name, value in options:
            match name:
                case "-i" | "--index-url" | "--pypi-url":
                    found = replace(found, main=_located(value, folder), extra=())
                case "--extra-index-url":
                    found = replace(found, extra=(*found.extra, _located(value, folder)))
                case "-f" | "--find-links":
                    found = replace(found, links=(*found.links, _located(value, folder)))
                case "--trusted-host":
                    found = replace(found, trusted=(*found.trusted, value))
                case "--no-index":
                    found = replace(found, no_index=True)
                case "--pre":
                    found = replace(found, prereleases=True)
    return others, found


def without_conda_builds(lines: list[str]) -> tuple[list[str], dict[str, str]]:
    """Ask an index for each package that conda built, since its folder is on another machine.

    Return the lines, and the packages whose version they do not give, each with its former line.
    """
    asked = []
    unversioned = {}
    for line in lines:
        build = _CONDA_BUILD.match(line)
        if not build:
            asked.append(line)
        elif wheel := _WHEEL_VERSION.search(build["inside"]):
            asked.append(f"{build['name']}=={wheel[1]}")
        else:
            asked.append(build["name"])
            unversioned[build["name"]] = line
    return asked, unversioned
