"""The doctor and its alternatives on every known case of real packages, once each."""

from __future__ import annotations

import shlex
import statistics
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase

import msgspec

from interferencedoctor.model.report import Report

from .alternatives import ALTERNATIVES
from .field_cases import FAULTS, NO_FAULTS
from .rig import DOCTOR, Rig
from .stage import Stage, staged
from .table import Row


def _report(stage: Stage) -> Report:
    """Run the doctor on a staged case, and return its report."""
    case = stage.case
    command, *options = case.doctor.format(environment=stage.environment).split()
    options += ["--format=json", f"--python={stage.environment}"]
    if command != "scan":
        if case.load:
            options.append(f"--load={shlex.join(stage.client)}")
        options += ["--", *case.command.split()]
    report = msgspec.json.decode(stage.output(DOCTOR, command, *options), type=Report)
    found = [
        (finding.id, [fix.status for fix in finding.fixes])
        for finding in report.findings
        if finding.severity != "note"
    ]
    print(f"{report.seconds:5.1f} s  {case.title}: {found}", file=sys.stderr)
    return report


def _shortfall(stage: Stage, report: Report) -> str:
    """Return what the report lacks: the right "cause", a verified "cure", or nothing."""
    right = [
        finding
        for finding in report.findings
        if fnmatchcase(finding.id, stage.case.answer) and finding.severity != "note"
    ]
    if not right:
        return "cause"
    fixes = [fix for finding in right for fix in finding.fixes]
    return "" if any(fix.status == "verified" for fix in fixes) else "cure"


def _is_right(stage: Stage) -> bool:
    """Run the doctor on a case without a fault. Return whether its answer is the right one."""
    report = _report(stage)
    answer = stage.case.answer
    is_there = any(fnmatchcase(finding.id, answer.removeprefix("!")) for finding in report.findings)
    if answer.startswith("!"):
        return not is_there
    return is_there and not report.failing("warning")


def _named(titles: list[str]) -> str:
    return "; ".join(titles) or "none"


def field(rig: Rig) -> Iterator[Row]:
    shortfalls = {}
    seconds = []
    for case in FAULTS:
        with staged(rig, case) as stage:
            report = _report(stage)
            shortfalls[case.title] = _shortfall(stage, report)
            seconds.append(report.seconds)
    cured = list(shortfalls.values()).count("")
    measure = "Real faults that get the right cause and a verified cure"
    yield Row(measure, f"**{cured} of {len(FAULTS)}, or {cured / len(FAULTS):.0%}**")
    for lack, measure in {
        "cure": "The right cause, but no verified cure",
        "cause": "Not the right cause",
    }.items():
        titles = [title for title, shortfall in shortfalls.items() if shortfall == lack]
        yield Row(measure, _named(titles))
    yield Row(
        "Time to the answer: median, and longest",
        f"{statistics.median(seconds):.0f} s, {max(seconds):.0f} s",
    )
    wrong = []
    for case in NO_FAULTS:
        with staged(rig, case) as stage:
            if not _is_right(stage):
                wrong.append(case.title)
    result = f"{len(NO_FAULTS) - len(wrong)} of {len(NO_FAULTS)}; missed: {_named(wrong)}"
    yield Row("Real look-alikes and false leads that get the right answer", result)


def alternatives(rig: Rig) -> Iterator[Row]:
    helped: dict[str, list[str]] = {name: [] for name in ALTERNATIVES}
    for case in FAULTS:
        with staged(rig, case) as stage:
            names = [name for name, helps in ALTERNATIVES.items() if helps(stage)]
        print(f"{case.title}: {names}", file=sys.stderr)
        for name in names:
            helped[name].append(case.title)
    for name, titles in helped.items():
        yield Row(name, f"{len(titles)} of {len(FAULTS)}: {_named(titles)}")
