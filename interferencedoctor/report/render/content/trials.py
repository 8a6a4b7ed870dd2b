"""Whole runs of a program: what a cure gains, and the settings and packages that were tried."""

import statistics
from collections.abc import Iterator

from msgspec.structs import replace

from ....engine import clock
from ....interventions import ChangePackage, Variant
from ....interventions.variants import Key, describe, key_of
from ....model.metrics import Gain, Metric, Metrics, gain_in
from ....model.report import Report
from ....model.searches import Bisection
from ....model.trial import PROGRAM, Trial
from ....words import count, duration, listed, megabytes
from ..document import Block, Fact, Facts, Limits, Paragraph, table
from ..text import joined, line

_BEST_FEW = 5


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 100 else duration(1000 * seconds)


def _speed_label(metrics: Metrics, report: Report) -> str:
    if metrics.pace:
        return "Iteration"
    return "Client" if report.program and report.program.load else "Whole run"


def _costs(metrics: Metrics) -> dict[Metric, str]:
    """Write what some runs typically cost. Of a long job, the times are of one iteration."""
    pace = metrics.pace
    return {
        "figure": f"{metrics.figure:.4g}" if metrics.figure else "",
        "seconds": duration(1000 * pace.seconds) if pace else _seconds(metrics.seconds),
        "cpu": duration(1000 * pace.cpu) if pace else _seconds(metrics.cpu) if metrics.cpu else "",
        "memory": megabytes(metrics.memory_mb) if metrics.memory_mb else "",
    }


def _labels(metrics: Metrics, report: Report) -> list[str]:
    return ["Metric", _speed_label(metrics, report), "CPU time", "Memory"]


def whole_program(gain: Gain, report: Report) -> Facts:
    verdict = f"over {count(gain.pairs, 'pair')} of runs with no observer"
    if gain.ratio:
        verdict = f"{gain.ratio} {gain_in(gain.metric)} {verdict}"
    judged = "seconds" if gain.metric == "loop" else gain.metric
    before, after = _costs(gain.before), _costs(gain.after)
    facts = []
    for metric, label in zip(before, _labels(gain.before, report)):
        if before[metric] and after[metric]:
            change = f"{before[metric]} -> {after[metric]}"
            facts.append(Fact(label, joined(change, metric == judged and verdict)))
    return Facts(facts)


def _by_variant(report: Report, purpose: str) -> list[list[Trial]]:
    """Return the runs of the program as it is, and of each variant of one search.

    Watched runs count only where there are no others.
    """
    groups: dict[Key, list[Trial]] = {}
    for trial in report.trials:
        is_wanted = trial.purpose == purpose or not trial.interventions
        if trial.subject == PROGRAM and is_wanted:
            groups.setdefault(key_of(trial.interventions), []).append(trial)
    for key, trials in groups.items():
        groups[key] = [trial for trial in trials if trial.mode == "unobserved"] or trials
    return sorted(groups.values(), key=lambda trials: bool(trials[0].interventions))


def _result(trials: list[Trial]) -> str:
    if failure := next((trial.failure for trial in trials if trial.failure), None):
        return line(failure.first_line, 120)
    if all(trial.cut_short for trial in trials):
        return "stopped once it had lost"
    if (typical := clock.typical([trial.metrics for trial in trials])).pace:
        return _costs(typical)["seconds"]
    middle = statistics.median(trial.metrics.figure or trial.metrics.seconds for trial in trials)
    if not middle:
        return "no failure"
    return f"{middle:.4g}" if trials[0].metrics.figure else _seconds(middle)


def _named_settings(report: Report) -> Iterator[tuple[str, list[Trial]]]:
    """Yield the runs of each variant of a tuning. A guess is named only if it is among the best."""
    if not report.tuning:
        return
    best = key_of(report.tuning.best)
    for trials in _by_variant(report, "settings"):
        variant = trials[0].interventions
        named = tuple(one for one in variant if not one.guessed or one.key in best)
        if len(named) == len(variant):
            yield describe(variant), trials
        elif named:
            yield f"{describe(named)}, and {len(variant) - len(named)} more", trials


def settings_tried(report: Report, limits: Limits) -> list[Block]:
    rows = []
    for name, trials in _named_settings(report):
        rows.append((name, str(len(trials)), _result(trials)))
    return table(("Settings", ">Runs", "Median"), rows, 6 * limits.rows)


def best_few(report: Report) -> list[Block]:
    """Put the best settings of a tuning side by side, below the program as it is."""
    program = report.program
    if report.command != "tune" or not program or not program.objective:
        return []
    objective = program.objective
    if program.minimises != "time":
        objective = replace(objective, metric=program.minimises)
    measured = []
    for name, trials in _named_settings(report):
        runs = [trial.metrics for trial in trials if not trial.cut_short]
        costs = [clock.cost_of(run, objective) for run in runs]
        if costs and all(costs) and not any(trial.failure for trial in trials):
            is_changed = bool(trials[0].interventions)
            measured.append(((is_changed, statistics.median(costs)), name, runs))
    if len(measured) < 2:
        return []
    measured.sort(key=lambda row: row[0])
    rows = [
        (name, str(len(runs)), *_costs(clock.typical(runs)).values())
        for _, name, runs in measured[: 1 + _BEST_FEW]
    ]
    labels = _labels(clock.typical(measured[0][2]), report)
    blocks = table(("Settings", ">Runs", *(f">{label}" for label in labels)), rows, len(rows))
    return [*blocks, Paragraph("The figures of a setting with few runs are partly luck.", "quiet")]


def failed_settings(report: Report) -> list[str]:
    failed = []
    for name, trials in _named_settings(report):
        if len(trials[0].interventions) == 1 and any(trial.failure for trial in trials):
            failed.append(f"{name}: {_result(trials)}")
    return failed


def _environment(bisection: Bisection, variant: Variant) -> str:
    """Name a mix by the packages that are as on the bad side."""
    good = {move.name: move.good for move in bisection.moves}
    changes = [one for one in variant if isinstance(one, ChangePackage)]
    kept = [change.package for change in changes if change.version == good.get(change.package)]
    releases = [change.describe() for change in changes if change.package not in kept]
    moved = [name for name in good if name not in kept]
    if not kept or not moved:
        name = "the good side" if kept else "the bad side"
    elif len(kept) < len(moved):
        name = f"all but {listed(kept, 3)}"
    else:
        name = listed(moved, 3)
    return "; ".join([name, *releases])


def environments_tried(report: Report, limits: Limits) -> list[Block]:
    if not report.bisection:
        return []
    rows = []
    for trials in _by_variant(report, "packages"):
        name = _environment(report.bisection, trials[0].interventions)
        rows.append((name, str(len(trials)), _result(trials)))
    return table(("Moved to the bad side", ">Runs", "Result"), rows, 3 * limits.rows)
