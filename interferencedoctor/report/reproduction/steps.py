"""What all steps to reproduce have in common."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...model.findings import Finding, Fix
from ...model.host import Environment
from ...words import duration, normalized

MOST_LINES = 15
_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.+!-]+", re.ASCII)
# Expressions whose value changes with the state.
STATE_EXPRESSIONS = {
    "float": "[(one * 5e-324 > 0, one + 2**-54, -one - 2**-54, one + 3 * 2**-54) for one in [1.0]]",
    "mask": "os.sched_getaffinity(0)",
    "escape": (
        'set().union(*(os.sched_getaffinity(int(each)) for each in os.listdir("/proc/self/task")))'
    ),
}


@dataclass(frozen=True)
class Arm:
    """The steps, changed for a control or by a cure."""

    lines: list[str]
    variables: dict[str, str | None] = field(default_factory=dict)
    first: str = ""  # code for every Python to run as it starts
    copies: int = 1


@dataclass(kw_only=True)
class Steps:
    """The lines that reproduce a finding, with their controls and their cure.

    `kind` says how the fault shows: they fail, they print a time, or they take longer than with the
    cure.
    """

    kind: Literal["failure", "timing", "whole"]
    lines: list[str]
    variables: dict[str, str | None]
    expected: str
    actual: str
    pins: list[str]
    copies: int = 1  # processes that take them at once
    # These must work. For a timing, it is the one to compare with.
    controls: list[Arm] = field(default_factory=list)
    cured: Arm | None = None
    fix: Fix | None = None
    probed: list[str] = field(default_factory=list)  # libraries whose probe file the lines import
    folder: str = "."  # where the program's own modules are


def usable_fixes(finding: Finding) -> list[Fix]:
    return [
        fix
        for fix in finding.fixes
        if fix.status in ("verified", "partial", "inconclusive", "untested") and not fix.command
    ]


def valid_pins(pins: Iterable[str]) -> list[str]:
    """Keep the well-formed pins, since a report's text must not become one of pip's options."""
    return [pin for pin in dict.fromkeys(pins) if _PIN.fullmatch(pin)]


def pins(environment: Environment, names: Sequence[str], all_of_it: bool = False) -> list[str]:
    """Return the requirements that the named libraries need.

    The libraries come first; then the packages that bring their runtimes, and all that are no
    other library's.
    """
    libraries = [environment.library(name) for name in names]
    paths = {path for library in libraries for path in library.runtimes}
    wanted = {library.package for library in libraries}
    wanted |= {runtime.package for runtime in environment.runtimes if runtime.path in paths}
    others = set()
    for library in environment.libraries:
        if library.name not in ("numpy", "scipy") and library.package not in wanted:
            others.add(library.package)
    versions = {}
    for library in libraries:
        if library.package and library.version:
            versions[library.package] = library.version
    for name, version in environment.requirements.items():
        if all_of_it or name not in others:
            versions[name] = version
    return valid_pins(f"{normalized(name)}=={version}" for name, version in versions.items())


def outcomes(finding: Finding, message: str = "") -> tuple[str, str]:
    """Return a sentence for what is expected, and one for what happens."""
    if not finding.measurements:
        gist = (message or next(iter(finding.evidence), "")).partition("\n")[0]
        return "It runs to its end without an error.", f"{finding.title}. {gist}".strip()
    row = finding.measurements[0]
    what = row.workload or row.victim or "it"
    expected = f"No slowdown of {what}."
    if row.before_ms:
        expected = f"{what} takes {duration(row.before_ms)}."
    figures = []
    if row.after_ms:
        figures.append(duration(row.after_ms))
    if row.slowdown:
        figures.append(f"{row.slowdown} as long")
    return expected, f"{finding.title}: {', '.join(figures) or 'not timed'}."
