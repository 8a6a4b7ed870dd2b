"""The doctor and its alternatives on known cases of real packages, once each."""

from __future__ import annotations

import shlex
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import msgspec

from interferencedoctor.model.findings import Finding
from interferencedoctor.model.report import Report
from interferencedoctor.rules.reproductions import shown_steps
from tests.fixtures.healthy import PROGRAMS

from . import stopwatch
from .alternatives import ALTERNATIVES
from .field_cases import FAULTS, NO_FAULTS, FieldCase
from .fresh_steps import fail_elsewhere
from .rig import DOCTOR, Rig
from .stage import Stage, staged
from .table import Row

_SHORTFALLS = {
    "cause": "Not the right mechanism and culprit",
    "cure": "The right cause, but no verified cure",
    "stopwatch": "A verified cure that the stopwatch does not bear out",
}


@dataclass(frozen=True)
class _Score:
    case: FieldCase
    shortfall: str  # a key of _SHORTFALLS, or nothing
    seconds: float
    steps_fail: bool | None  # in a new environment; null if the report has none, or it is slow


def _report(stage: Stage) -> Report:
    """Run the one command on a staged case, and return its report."""
    case = stage.case
    options = ["--format=json", "--no-redact", f"--python={stage.environment}"]
    if case.load:
        options.append(f"--load={shlex.join(stage.client)}")
    output = stage.output(DOCTOR, "run", "--verify", *options, "--", *case.command.split())
    report = msgspec.json.decode(output, type=Report)
    found = [
        (finding.id, [fix.status for fix in finding.fixes])
        for finding in report.findings
        if finding.severity != "note"
    ]
    print(f"{report.seconds:5.1f} s  {case.title}: {found}", file=sys.stderr)
    return report


def _names_the_cause(finding: Finding, case: FieldCase) -> bool:
    is_named = finding.mechanism != "unexplained" and finding.culprit
    return bool(is_named) and finding.severity != "note" and fnmatchcase(finding.id, case.answer)


def _shortfall(stage: Stage, report: Report) -> str:
    right = [finding for finding in report.findings if _names_the_cause(finding, stage.case)]
    if not right:
        return "cause"
    verified = [fix for fix in right[0].fixes if fix.status == "verified"]
    if not verified:
        return "cure"
    is_in_cure = report.cure and right[0].id in report.cure.cures
    fixes = report.cure.fixes if report.cure and is_in_cure else verified[:1]
    return "" if stopwatch.holds(stage, report, fixes) else "stopwatch"


def _steps_fail(stage: Stage, report: Report) -> bool | None:
    shown = [finding.id for finding in report.findings if shown_steps(report, finding.id)]
    if stage.case.symptom == "slow" or not shown:
        return None
    return fail_elsewhere(stage, stage.output(DOCTOR, "report", "--only", shown[0]))


def _score(rig: Rig, case: FieldCase) -> _Score:
    with staged(rig, case) as stage:
        report = _report(stage)
        score = _Score(case, _shortfall(stage, report), report.seconds, _steps_fail(stage, report))
    print(
        f"         lacks: {score.shortfall or 'nothing'}; steps: {score.steps_fail}",
        file=sys.stderr,
    )
    return score


def _named(titles: list[str]) -> str:
    return "; ".join(titles) or "none"


def _share(measure: str, total: int, missed: list[str]) -> Row:
    return Row(measure, f"{total - len(missed)} of {total}; missed: {_named(missed)}")


def field(rig: Rig) -> Iterator[Row]:
    scores = [_score(rig, case) for case in FAULTS]
    cured = sum(not score.shortfall for score in scores)
    measure = "Real faults that get the right cause and a cure that holds"
    yield Row(measure, f"**{cured} of {len(FAULTS)}, or {cured / len(FAULTS):.0%}**")
    for lack, measure in _SHORTFALLS.items():
        yield Row(measure, _named([one.case.title for one in scores if one.shortfall == lack]))
    seconds = [score.seconds for score in scores]
    times = f"{statistics.median(seconds):.0f} s, {max(seconds):.0f} s"
    yield Row("Time to the answer: median, and longest", times)
    failures = [score for score in scores if score.case.symptom != "slow"]
    missed = [score.case.title for score in failures if not score.steps_fail]
    row = _share("Failures whose steps fail in a new environment", len(failures), missed)
    yield Row(row.measure, row.result, "all", not missed)


def _is_right(rig: Rig, case: FieldCase) -> bool:
    """Run the doctor on a case without a fault. Return whether its answer is the right one."""
    with staged(rig, case) as stage:
        report = _report(stage)
    pattern = case.answer.removeprefix("!")
    is_there = any(fnmatchcase(finding.id, pattern) for finding in report.findings)
    if case.answer.startswith("!"):
        return not is_there
    return is_there and not report.failing("warning")


def look_alikes(rig: Rig) -> Iterator[Row]:
    wrong = [case.title for case in NO_FAULTS if not _is_right(rig, case)]
    yield _share(
        "Real look-alikes and false leads that get the right answer", len(NO_FAULTS), wrong
    )


def programs(rig: Rig) -> Iterator[Row]:
    """Run the one command on healthy programs."""
    accused: dict[str, str] = {}
    undecided = []
    for name, (environment, source) in PROGRAMS.items():
        with staged(rig, FieldCase(name, environment, source, "", "slow")) as stage:
            report = _report(stage)
            if report.failing():
                is_borne_out = report.cure and stopwatch.holds(stage, report, report.cure.fixes)
                accused[name] = "the stopwatch agrees" if is_borne_out else "wrongly"
        if report.exit_code() == 3:
            undecided.append(name)
    names = _named([f"{name} ({outcome})" for name, outcome in accused.items()])
    result = f"{len(accused)} of {len(PROGRAMS)}: {names}"
    yield Row("Healthy real programs that raise an error", result, "0", not accused)
    yield Row('"Could not tell" on them', f"{len(undecided)} of {len(PROGRAMS)}")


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
