"""Steps from lines of the program: its imports, or what is left of its script."""

from ...model.failure import Failure
from ...model.findings import Finding
from ...model.report import Report
from ...model.steps import Arm, Steps
from ...rules.outcomes import program_failure
from .cutting import Script
from .steps import STATE_EXPRESSIONS, first_fix, involved, pins

STATES = {"float-mode": "float", "affinity": "mask"}


def _with_state_check(lines: list[str], finding: Finding) -> list[str]:
    """Surround the lines with a check that they leave alone the state that the finding is about."""
    if finding.fails or finding.mechanism not in STATES:
        return lines
    state = STATE_EXPRESSIONS[STATES[finding.mechanism]]
    imports = ["import os"] if "os." in state else []
    return [*imports, f"before = {state}", *lines, f"assert {state} == before"]


def lines_before(finding: Finding) -> int:
    """Return how many lines the steps have before the script's first."""
    return _with_state_check([""], finding).index("")


def failure_to_show(report: Report) -> Failure | None:
    """Return the program's failure without its place, since the steps have other lines."""
    failure = program_failure(report.record)
    return failure and Failure(kind=failure.kind, message=failure.first_line, load=failure.load)


def _without(script: Script, packages: list[str]) -> list[str]:
    """Return the lines without the imports of some packages, or none if other lines need those."""
    kept = script.without_imports_of(packages).lines()
    dropped = [line.strip() for line in script.lines() if line not in kept]
    is_safe = all(line.startswith(("import ", "from ")) and "," not in line for line in dropped)
    return kept if dropped and is_safe else []


def _cured(script: Script, finding: Finding) -> Arm | None:
    fix = first_fix(finding)
    if not fix or fix.dropped or fix.edits:
        return None
    lines = _without(script, fix.postponed) if fix.postponed else script.lines()
    if fix.then:
        lines = script.with_code_after(fix.after_line, fix.then) if fix.after_line else []
    if not lines:
        return None
    return Arm(_with_state_check([*fix.first.splitlines(), *lines], finding), fix.env)


def of_script(report: Report, finding: Finding, script: Script) -> Steps | None:
    """There are none for a slowdown with no cure to hold them against."""
    cured, fix = _cured(script, finding), first_fix(finding)
    is_failure = finding.fails or finding.mechanism in STATES
    if not script.statements or not (is_failure or (cured and finding.measurements)):
        return None
    return Steps(
        id=finding.id,
        kind="failure" if is_failure else "whole",
        lines=_with_state_check(script.lines(), finding),
        variables=dict(report.environment.variables),
        pins=pins(report.environment, involved(finding), all_of_it=True),
        failure=failure_to_show(report) if finding.fails else None,
        cured=cured,
        is_cure_verified=bool(cured and fix and fix.status == "verified"),
    )
