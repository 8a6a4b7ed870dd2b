"""What all steps to reproduce have in common."""

import re
from collections.abc import Iterable, Sequence

from ...model.findings import Finding, Fix
from ...model.host import Environment
from ...model.report import Report
from ...model.steps import MOST_LINES
from ...model.trial import PROGRAM
from ...words import duration, normalized, unwrapped

_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.+!-]+", re.ASCII)
# Expressions whose value changes with the state.
STATE_EXPRESSIONS = {
    "float": "[(one * 5e-324 > 0, one + 2**-54, -one - 2**-54, one + 3 * 2**-54) for one in [1.0]]",
    "mask": "os.sched_getaffinity(0)",
    "escape": (
        'set().union(*(os.sched_getaffinity(int(each)) for each in os.listdir("/proc/self/task")))'
    ),
}


def first_fix(finding: Finding) -> Fix | None:
    """Return the best fix that has not failed, and that is no command."""
    statuses = ("verified", "partial", "inconclusive", "untested")
    return next((fix for fix in finding.fixes if fix.status in statuses and not fix.command), None)


def involved(finding: Finding) -> list[str]:
    return list(dict.fromkeys(filter(None, [finding.culprit, *finding.victims, *finding.suspects])))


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
        gist = unwrapped(message or next(iter(finding.evidence), "")).partition("\n")[0]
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


def why_no_steps(report: Report) -> str:
    """Say why a finding has no steps that reproduce it, and how to get some."""
    if report.command == "attach":
        return "A live process is not run again. `run --verify` looks for steps."
    was_verified = any(trial.subject == PROGRAM for trial in report.trials)
    if report.command == "tune" or (report.command == "run" and not was_verified):
        return "`run --verify` looks for steps in the program itself."
    if any(miss.check == "steps" for miss in report.coverage.missed):
        return "The search for steps ran out of time. With --repro it may use all of --budget."
    if report.command == "scan" and not report.thorough:
        return "None were run. `scan --thorough` tries steps for warnings too."
    return f"No steps of {MOST_LINES} lines showed the fault without your files and variables."
