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
LOOKS = {
    "float": "[(one * 5e-324 > 0, one + 2**-54, -one - 2**-54, one + 3 * 2**-54) for one in [1.0]]",
    "mask": "os.sched_getaffinity(0)",
    "escape": 'set().union(*(os.sched_getaffinity(int(each)) for each in os.listdir("/proc/self/task")))',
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
    """`kind` says how the fault shows: they fail, they print a time, or they take longer than with the cure."""

    kind: Literal["failure", "timing", "whole"]
    lines: list[str]
    variables: dict[str, str | None]
    expected: str
    actual: str
    pins: list[str]
    copies: int = 1  # processes that take them at once
    controls: list[Arm] = field(
        default_factory=list
    )  # these must work; for a timing, the one to compare with
    cured: Arm | None = None
    fix: Fix | None = None
    probed: list[str] = field(default_factory=list)  # libraries whose probe file the lines import
    folder: str = "."  # where the program's own modules are


def usable_fixes(finding: Finding) -> list[Fix]:
    return [
        fix
        for fix in finding.fixes
        if fix.status in ("verified", "partial", "untested") and not fix.command
    ]


def valid_pins(pins: Iterable[str]) -> list[str]:
    """A report's text must not become one of pip's options."""
    return [pin for pin in dict.fromkeys(pins) if _PIN.fullmatch(pin)]


def pins(environment: Environment, names: Sequence[str], all_of_it: bool = False) -> list[str]:
    """The libraries first; then the packages that bring their runtimes, and all that are no other library's."""
    libraries = [environment.library(name) for name in names]
    paths = {path for library in libraries for path in library.runtimes}
    wanted = {each.package for each in libraries} | {
        each.package for each in environment.runtimes if each.path in paths
    }
    others = {
        each.package for each in environment.libraries if each.name not in ("numpy", "scipy")
    } - wanted
    versions = {each.package: each.version for each in libraries if each.package and each.version}
    versions |= {
        name: version
        for name, version in environment.requirements.items()
        if all_of_it or name not in others
    }
    return valid_pins(f"{normalized(name)}=={version}" for name, version in versions.items())


def outcomes(finding: Finding, message: str = "") -> tuple[str, str]:
    """What is expected, and what happens."""
    if not finding.measurements:
        gist = (message or next(iter(finding.evidence), "")).partition("\n")[0]
        return "It runs to its end without an error.", f"{finding.title}. {gist}".strip()
    row = finding.measurements[0]
    what = row.workload or row.victim or "it"
    expected = (
        f"{what} takes {duration(row.before_ms)}" if row.before_ms else f"No slowdown of {what}"
    )
    figures = [
        duration(row.after_ms) if row.after_ms else "",
        f"{row.slowdown} as long" if row.slowdown else "",
    ]
    return f"{expected}.", f"{finding.title}: {', '.join(filter(None, figures)) or 'not timed'}."
