"""The guard that a cure leaves the whole program no slower, by the clock and with no observer."""

import math
import statistics
from dataclasses import replace

from ..model.metrics import Gain, Metrics, Objective
from . import line_costs, stats
from .arms import Arms, TrialPair, foreign_allowance
from .comparison import Comparison
from .thresholds import CLOCK_JITTER, NEGLIGIBLE, SLOWER, SPARE_PAIRS


def cost_of(metrics: Metrics, objective: Objective) -> float:
    """Return what a whole run costs: lower is better. It is 0 if the run printed no figure."""
    if objective.metric != "figure":
        return max(metrics.seconds, 1e-4)
    if not metrics.figure:
        return 0
    return 1 / metrics.figure if objective.higher_is_better else metrics.figure


def fair_pairs(arms: Arms, pairs: list[TrialPair]) -> list[TrialPair]:
    """Leave out the pairs in which only one run failed, was cut short, or met other load."""
    allowance = foreign_allowance(arms.question.cpus)
    fair = []
    for control, treatment in pairs:
        is_even = abs(control.metrics.foreign - treatment.metrics.foreign) <= allowance
        end_alike = bool(control.failure) == bool(treatment.failure)
        if is_even and end_alike and not (control.cut_short or treatment.cut_short):
            fair.append((control, treatment))
    return fair


def _typical(runs: list[Metrics]) -> Metrics:
    """Take geometric means, as the ratio is one, so that the figures agree with it."""
    figures = [run.figure for run in runs if run.figure]
    return Metrics(
        seconds=round(statistics.geometric_mean(max(run.seconds, 1e-4) for run in runs), 4),
        cpu=round(statistics.median(run.cpu for run in runs), 3),
        figure=round(statistics.geometric_mean(figures), 9) if figures else None,
        memory_mb=round(statistics.median(run.memory_mb for run in runs), 1),
    )


def whole_gain(pairs: list[TrialPair], objective: Objective) -> Gain | None:
    controls = [control.metrics for control, _ in pairs]
    treated = [treatment.metrics for _, treatment in pairs]
    before = [cost_of(run, objective) for run in controls]
    after = [cost_of(run, objective) for run in treated]
    if not pairs or not all(before + after):
        return None
    ratio = stats.of_runs(before, after).interval if len(pairs) >= stats.FIRST_LOOK else None
    return Gain(before=_typical(controls), after=_typical(treated), ratio=ratio, pairs=len(pairs))


def _log_gains(pairs: list[TrialPair], jitter: float = 0) -> list[float]:
    gains = []
    for control, treatment in pairs:
        before, after = control.metrics.seconds + jitter, treatment.metrics.seconds
        gains.append(math.log(max(before, 1e-4) / max(after, 1e-4)))
    return gains


def _slower(better: Comparison, log_gains: list[float]) -> Comparison:
    ratio = math.exp(-statistics.fmean(log_gains))
    reason = f"the program as a whole takes {ratio:.2f}x as long"
    return replace(better, verdict="worse", reason=reason, whole=None)


def _guarded_by_loop(arms: Arms, better: Comparison) -> Comparison:
    """A program that is stopped by the clock shows its speed only in its repeated lines."""
    pairs = fair_pairs(arms, arms.pairs(arms.question.mode))
    costs = [line_costs.of_loop(*pair) for pair in pairs]
    gains = [math.log(cost[0] / cost[1]) for cost in costs if cost]
    if arms.question.objective.metric != "line" or not gains or statistics.fmean(gains) >= 0:
        return better
    if stats.bounds(gains)[1] < 0:
        return _slower(better, gains)
    return replace(better, may_cost=True, reason=f"{better.reason}, but the loop is no faster")


def _is_no_slower(arms: Arms, unobserved: list[float], watched: list[float]) -> bool:
    """A cure of a slow line must show a gain. Any other fix may be lost in the clock's noise."""
    gain = statistics.fmean(unobserved)
    if arms.question.objective.metric != "line":
        return gain >= -math.log(NEGLIGIBLE)
    watched_gain = statistics.fmean(watched or [0])
    if watched_gain >= math.log(SLOWER) and gain < watched_gain / 3:
        return False  # it may gain only under the observer
    return gain >= 0 and stats.bounds(unobserved + watched)[0] >= -math.log(NEGLIGIBLE)


def guarded(arms: Arms, better: Comparison) -> Comparison:
    """Return the comparison as it stands once unobserved runs have had their say."""
    question = arms.question
    made = arms.pairs("unobserved")
    if not made:
        reason = "it was not yet run without the observer"
        return Comparison("unknown", reason, arms.next_pair("unobserved"), effect=better.effect)
    if not question.ends_by_itself:
        return _guarded_by_loop(arms, better)
    pairs = fair_pairs(arms, made)
    is_timed_line = question.objective.metric == "line"
    unobserved = _log_gains(pairs, 0 if is_timed_line else CLOCK_JITTER)
    watched = _log_gains(fair_pairs(arms, arms.pairs(question.mode))) if is_timed_line else []
    if pairs and _is_no_slower(arms, unobserved, watched):
        return replace(better, whole=better.whole or whole_gain(pairs, question.objective))
    if pairs and statistics.fmean(unobserved) < 0 and stats.bounds(unobserved + watched)[1] < 0:
        return _slower(better, _log_gains(pairs))
    doubt = "the program as a whole is not shown to be no slower"
    most = question.effort.most_rounds
    if len(pairs) >= most or len(made) >= most + SPARE_PAIRS:
        return replace(better, may_cost=True, reason=f"{better.reason}, but {doubt}")
    return Comparison("unknown", doubt, arms.next_pair("unobserved"), effect=better.effect)
