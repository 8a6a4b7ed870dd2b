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
    case = stage.case
    command, *options = case.doctor.format(environment=stage.environment).split()
    options += ["--format=json", f"--python={stage.environment}"]
    if command != "scan":
        options += [f"--load={shlex.join(stage.client)}"] * bool(case.load) + [
            "--",
            *case.command.split(),
        ]
    report = msgspec.json.decode(stage.output(DOCTOR, command, *options), type=Report)
    found = [
        (each.id, [fix.status for fix in each.fixes])
        for each in report.findings
        if each.severity != "note"
    ]
    print(f"{report.seconds:5.1f} s  {case.title}: {found}", file=sys.stderr)
    return report


def _shortfall(stage: Stage, report: Report) -> str:
    right = [
        each
        for each in report.findings
        if fnmatchcase(each.id, stage.case.answer) and each.severity != "note"
    ]
    if not right:
        return "cause"
    return "" if any(fix.status == "verified" for each in right for fix in each.fixes) else "cure"


def _is_right(stage: Stage) -> bool:
    report, answer = _report(stage), stage.case.answer
    is_there = any(fnmatchcase(each.id, answer.removeprefix("!")) for each in report.findings)
    return not is_there if answer.startswith("!") else is_there and not report.failing("warning")


def _named(titles: list[str]) -> str:
    return "; ".join(titles) or "none"


def field(rig: Rig) -> Iterator[Row]:
    shortfalls, seconds, wrong = {}, [], []
    for case in FAULTS:
        with staged(rig, case) as stage:
            report = _report(stage)
            shortfalls[case.title] = _shortfall(stage, report)
            seconds.append(report.seconds)
    cured = sum(not each for each in shortfalls.values())
    measure = "Real faults that get the right cause and a verified cure"
    yield Row(measure, f"**{cured} of {len(FAULTS)}, or {cured / len(FAULTS):.0%}**")
    for lack, measure in {
        "cure": "The right cause, but no verified cure",
        "cause": "Not the right cause",
    }.items():
        yield Row(measure, _named([title for title, each in shortfalls.items() if each == lack]))
    yield Row(
        "Time to the answer: median, and longest",
        f"{statistics.median(seconds):.0f} s, {max(seconds):.0f} s",
    )
    for case in NO_FAULTS:
        with staged(rig, case) as stage:
            wrong += [] if _is_right(stage) else [case.title]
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
