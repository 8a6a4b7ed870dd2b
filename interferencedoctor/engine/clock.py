"""The guard that a cure leaves the whole program no slower, by the clock and with no observer."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace

from ..model.metrics import Gain, Metrics, Objective, Pace
from ..model.trial import Trial
from . import line_costs, stats
from .arms import Arms, TrialPair, foreign_allowance
from .comparison import Comparison
from .thresholds import (
    CLOCK_JITTER,
    LEAST_LOOP_HITS,
    NEGLIGIBLE,
    SLOWER,
    SPARE_PAIRS,
    WORTH_A_SETTING,
)

_OF_WHOLE_RUNS = ("figure", "loop", "cpu", "memory")  # the other metrics are of parts, or no costs


def _of_figure(metrics: Metrics, objective: Objective) -> float:
    if not metrics.figure:
        return 0
    return 1 / metrics.figure if objective.higher_is_better else metrics.figure


def _an_iteration(metrics: Metrics, seconds: Callable[[Pace], float]) -> float:
    pace = metrics.pace or Pace()
    return seconds(pace) / pace.iterations if pace.iterations >= LEAST_LOOP_HITS else 0


def cost_of(metrics: Metrics, objective: Objective) -> float:
    """Return what a run costs: lower is better. It is 0 with no figure, or too few iterations."""
    match objective.metric:
        case "figure":
            return _of_figure(metrics, objective)
        case "loop":
            return _an_iteration(metrics, lambda pace: pace.seconds)
        case "cpu":
            return _an_iteration(metrics, lambda pace: pace.cpu) if metrics.pace else metrics.cpu
        case "memory":
            return metrics.memory_mb
    return max(metrics.seconds, 1e-4)


def why_no_cost(objective: Objective) -> str:
    if objective.metric == "figure":
        return "--metric finds no number in its output"
    if objective.metric == "line":
        return "a run has too few timings of the work that suffers"
    return f"its loop made fewer than {LEAST_LOOP_HITS} iterations in a run"


def _slowness(metrics: Metrics, objective: Objective) -> float:
    """Return the cost that no cure may raise, whatever else it gains."""
    if objective.pattern and objective.saves:
        return _of_figure(metrics, objective)
    return cost_of(metrics, Objective("loop" if metrics.pace else "seconds"))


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


def _typical_pace(runs: list[Metrics]) -> Pace | None:
    paces = [run.pace for run in runs if run.pace and run.pace.iterations]
    if not paces:
        return None
    seconds = statistics.geometric_mean(pace.seconds / pace.iterations for pace in paces)
    return Pace(1, seconds, statistics.median(pace.cpu / pace.iterations for pace in paces))


def typical(runs: list[Metrics]) -> Metrics:
    """Take geometric means, as the ratio is one, so that the figures agree with it."""
    figures = [run.figure for run in runs if run.figure]
    return Metrics(
        seconds=round(statistics.geometric_mean(max(run.seconds, 1e-4) for run in runs), 4),
        cpu=round(statistics.median(run.cpu for run in runs), 3),
        figure=round(statistics.geometric_mean(figures), 9) if figures else None,
        memory_mb=round(statistics.median(run.memory_mb for run in runs), 1),
        kernel=round(statistics.median(run.kernel for run in runs), 3),
        faults=round(statistics.median(run.faults for run in runs)),
        pace=_typical_pace(runs),
    )


def whole_gain(pairs: list[TrialPair], objective: Objective) -> Gain | None:
    controls = [control.metrics for control, _ in pairs]
    treated = [treatment.metrics for _, treatment in pairs]
    before = [cost_of(run, objective) for run in controls]
    after = [cost_of(run, objective) for run in treated]
    if not pairs or not all(before + after):
        return None
    ratio = stats.of_runs(before, after).interval if len(pairs) >= stats.FIRST_LOOK else None
    metric = objective.metric if objective.metric in _OF_WHOLE_RUNS else "seconds"
    return Gain(
        before=typical(controls),
        after=typical(treated),
        ratio=ratio,
        pairs=len(pairs),
        metric=metric,
    )


def _log_gains(pairs: list[TrialPair], objective: Objective, jitter: float = 0) -> list[float]:
    """`jitter` is allowed for only in a time that holds the start of a process."""
    gains = []
    for control, treatment in pairs:
        before, after = (_slowness(trial.metrics, objective) for trial in (control, treatment))
        if before and after:
            allowance = jitter if before == control.metrics.seconds else 0
            gains.append(math.log((before + allowance) / after))
    return gains


def is_plainly_slower(controls: list[Trial], treated: list[Trial], objective: Objective) -> bool:
    """Tell whether a variant that saves something else has lost too much speed to be pursued."""
    before, after = (
        statistics.median(_slowness(trial.metrics, objective) for trial in trials)
        for trials in (controls, treated)
    )
    return after > SLOWER * before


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
    """A cure of a slow line must show a gain, and a saving about the same speed.

    Any other fix may be lost in the clock's noise.
    """
    gain = statistics.fmean(unobserved)
    if arms.question.objective.saves:
        is_bounded = stats.bounds(unobserved)[0] >= -math.log(SLOWER)
        return is_bounded and gain >= -math.log(WORTH_A_SETTING)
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
    objective = question.objective
    if not question.ends_by_itself and not objective.saves:
        return _guarded_by_loop(arms, better)
    pairs = fair_pairs(arms, made)
    is_timed_line = objective.metric == "line"
    unobserved = _log_gains(
        pairs, objective, 0 if is_timed_line or objective.saves else CLOCK_JITTER
    )
    watched_pairs = fair_pairs(arms, arms.pairs(question.mode)) if is_timed_line else []
    watched = _log_gains(watched_pairs, objective)
    if unobserved and _is_no_slower(arms, unobserved, watched):
        return replace(better, whole=better.whole or whole_gain(pairs, objective))
    if (
        unobserved
        and statistics.fmean(unobserved) < 0
        and stats.bounds(unobserved + watched)[1] < 0
    ):
        return _slower(better, _log_gains(pairs, objective))
    doubt = "the program as a whole is not shown to be no slower"
    most = question.effort.most_rounds
    if len(pairs) >= most or len(made) >= most + SPARE_PAIRS:
        return replace(better, may_cost=True, reason=f"{better.reason}, but {doubt}")
    return Comparison("unknown", doubt, arms.next_pair("unobserved"), effect=better.effect)
