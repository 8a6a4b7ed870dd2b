"""Reads the message with which glibc's loader or macOS's refuses a file."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..model.loading import Problem

Cause = tuple[str, str, str]  # as probes/causes.py gives it: type, message, file being loaded
_WORDINGS: list[tuple[Problem, str]] = [
    ("missing", r"cannot open shared object file: No such file"),
    (
        "version",
        r"version [`'](?P<version>[^'\s]+)' not found \(required by (?P<needer>.+?)\)(?!\S)",
    ),
    ("symbol", r"undefined symbol: (?P<symbol>[\w$.]*[\w$])(, version (?P<version>[\w.]+))?"),
    ("symbol", r"symbol (?P<symbol>[\w$.]+),? version (?P<version>[\w.]+) not defined in file"),
    ("tls", r"cannot allocate memory in static TLS block"),
    ("unusable", r"(?P<why>wrong ELF class|invalid ELF header|file too short)"),
    ("unusable", r"(?P<why>cannot enable executable stack)"),
]
_PATTERNS = [(problem, re.compile(f": {wording}")) for problem, wording in _WORDINGS]
_OF_DYLD = re.compile(
    r"Library not loaded: '?(?P<file>.+?\.dylib)'?\s+"
    r"Referenced from: (<[\w -]+> )?'?(?P<needer>.+?\.(dylib|so))'?\s+Reason: (?P<reason>.*)"
)
_DYLD_FOUND_NONE = re.compile(r"image not found|tried: (?!.*' \((?!no such file))")
# The lines of output that tell of an end. A library may print the same words and go on.
_FATAL_LINE = re.compile(
    r"(?m)^(?:E\s+(?:ImportError|OSError): .*"
    r"|.*: (?:symbol lookup error|relocation error|error while loading shared libraries): .*"
    r"|\S+: \S+: version `\S+' not found \(required by .*\))$"
)


class Refusal(NamedTuple):
    problem: Problem
    file: str  # the one that the message starts with: a path, or a bare name
    root: str = ""  # the file that Python was loading, if known
    symbol: str = ""
    version: str = ""
    needer: str = ""
    why: str = ""
    is_lookup: bool = False  # the symbol was asked for by name, in a file that did load


def _file_at_end(text: str) -> str:
    """Return the file that a text ends with. Its path may hold spaces."""
    line = text.rpartition("\n")[2]
    for start in re.finditer(r"(?<![\w./-])/", line):
        if os.path.isfile(line[start.start() :]):
            return line[start.start() :]
    return re.split(r"""[\s'"(]""", line)[-1]


def _in_message(kind: str, message: str, root: str) -> Refusal | None:
    if (found := _OF_DYLD.search(message)) and _DYLD_FOUND_NONE.match(found["reason"]):
        return Refusal("missing", found["file"], root=found["needer"])
    for problem, pattern in _PATTERNS:
        if found := pattern.search(message):
            file = _file_at_end(message[: found.start()])
            details = found.groupdict("")
            return Refusal(problem, file, root, is_lookup=kind == "AttributeError", **details)
    return None


def refusal_in(causes: Iterable[Cause]) -> Refusal | None:
    """Return the first refusal. A wrapper may quote it, so one that knows its file goes first."""
    refusals = filter(None, (_in_message(*cause) for cause in causes))
    return min(refusals, key=lambda refusal: not refusal.root, default=None)


def fatal_line(output: str) -> str:
    """Return the line in which the loader ends a process, or in which pytest tells of that."""
    lines = [line for line in _FATAL_LINE.findall(output) if _in_message("", line, "")]
    return re.sub(r"^E\s+", "", lines[0]) if lines else ""
