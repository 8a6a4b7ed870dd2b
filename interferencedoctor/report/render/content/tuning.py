"""Whole runs of a program: what a cure gains, and the settings that were tried."""

import statistics

from ....model.report import Report
from ....model.tuning import Gain, Reading, Run, Yardstick
from ....words import count, duration
from ..document import Block, Fact, Facts, Limits, table
from ..text import joined


def _yardstick(report: Report) -> Yardstick:
    return (report.program.yardstick if report.program else None) or Yardstick()


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 100 else duration(1000 * seconds)


def whole_program(gain: Gain, report: Report) -> Facts:
    yardstick, before, after = _yardstick(report), gain.before, gain.after
    ratio = gain.ratio and f"{gain.ratio} as {'good' if yardstick.metric else 'fast'}"
    verdict = joined(ratio, f"over {count(gain.pairs, 'pair')} of runs", by=" ")
    times = f"{_seconds(before.seconds)} -> {_seconds(after.seconds)}"
    facts = [
        Fact(
            "Client" if yardstick.client else "Whole run",
            joined(times, not yardstick.metric and verdict),
        )
    ]
    if before.figure and after.figure:
        facts.insert(0, Fact("Metric", f"{before.figure:.4g} -> {after.figure:.4g}, {verdict}"))
    if before.cpu:
        facts.append(Fact("CPU time", f"{_seconds(before.cpu)} -> {_seconds(after.cpu)}"))
    return Facts(facts)


def _figure(reading: Reading) -> float:
    return reading.figure or reading.seconds


def _result(runs: list[Run]) -> str:
    if all(run.cut_short for run in runs):
        return "stopped once it had lost"
    middle = statistics.median(_figure(run.reading) for run in runs)
    failure = next((run.failure for run in runs if run.failure), "")
    return failure or (f"{middle:.4g}" if runs[0].reading.figure else _seconds(middle))


def settings_tried(report: Report, limits: Limits) -> list[Block]:
    if not (tuning := report.tuning):
        return []
    by_choice: dict[tuple[int, ...], list[Run]] = {}
    for run in tuning.runs:
        by_choice.setdefault(run.settings, []).append(run)
    names = dict(enumerate(setting.remedy.name for setting in tuning.settings))
    rows = [
        (
            ", ".join(names.get(index, "?") for index in choice) or "as it is",
            str(len(runs)),
            _result(runs),
        )
        for choice, runs in by_choice.items()
    ]
    return table(("Settings", ">Runs", "Median"), rows, 6 * limits.rows)


def failed_settings(report: Report) -> list[str]:
    if not (tuning := report.tuning):
        return []
    alone = {
        run.settings[0]: run.failure
        for run in tuning.runs
        if run.failure and len(run.settings) == 1
    }
    return [
        f"{each.remedy.name}: {alone[index]}"
        for index, each in enumerate(tuning.settings)
        if index in alone
    ]
