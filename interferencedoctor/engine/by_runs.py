"""Compares whole runs of a program by time, by the user's figure, or by the cost of a line."""

import math
import statistics
from dataclasses import replace

from ..model.base import Interval
from ..model.findings import Runs
from ..model.metrics import Metric, gain_in
from ..model.timing import Block, Pair
from ..model.trial import Mode, Trial
from ..words import count
from . import clock, line_costs, stats
from .arms import Arms, TrialPair, foreign_allowance, in_mode
from .comparison import Comparison
from .line_costs import Costs
from .question import Question, Round
from .thresholds import CONTROL_EVERY, IN_DOUBT, LOST, SLOWER, SPARE_PAIRS


def _median_cost(trials: list[Trial], question: Question) -> float:
    costs = [clock.cost_of(trial.metrics, question.objective) for trial in trials]
    return statistics.median(costs)


def _screening_round(arms: Arms, controls: list[Trial], treated: list[Trial]) -> Round:
    question = arms.question
    cutoff = None
    if controls and question.objective.metric == "seconds":
        cutoff = LOST * _median_cost(controls, question)
    since = [trial for trial in arms.everything if controls and trial.round > controls[-1].round]
    is_stale = not question.control and len(since) + 1 >= CONTROL_EVERY
    if is_stale or len(controls) <= len(treated):
        return Round((question.control, arms.variant), "unobserved")
    return Round((arms.variant,), "unobserved", cutoff=cutoff)


def screen(arms: Arms) -> Comparison:
    """Give a search its lead: better means nearer to the least effect than to none."""
    question, effort = arms.question, arms.question.effort
    controls = in_mode(arms.control, "unobserved")
    treated = in_mode(arms.treatment, "unobserved")
    if treated and all(trial.cut_short for trial in treated):
        at_most = Interval(1 / LOST, 0, 1 / LOST)
        return Comparison("worse", "it was stopped once it had lost", effect=at_most)
    more = _screening_round(arms, controls, treated)
    if not controls or len(treated) < effort.repeats:
        return Comparison("unknown", next_round=more)
    before, after = _median_cost(controls, question), _median_cost(treated, question)
    if not before or not after:
        return Comparison("unknown", clock.why_no_cost(question.objective))
    if question.objective.saves and clock.is_plainly_slower(controls, treated, question.objective):
        return Comparison("worse", "it is slower")
    ratio, bar = before / after, math.sqrt(question.objective.least_effect)
    effect = Interval(ratio, ratio, ratio)
    if ratio < bar:
        return Comparison("worse" if ratio * bar < 1 else "same", effect=effect)
    is_in_doubt = ratio < IN_DOUBT * bar and len(treated) < effort.most_rounds
    return Comparison("better", effect=effect, next_round=more if is_in_doubt else None)


def _costs(pair: TrialPair, question: Question) -> Costs | None:
    objective = question.objective
    if objective.metric == "line":
        return line_costs.of_line(*pair, objective.location)
    before, after = (clock.cost_of(trial.metrics, objective) for trial in pair)
    return (before, after) if before and after else None


def _is_hopeless(arms: Arms) -> bool:
    """Tell whether the cause remains, and no watched run was clearly quicker either."""
    costs = [_costs(pair, arms.question) for pair in arms.pairs(arms.question.mode)]
    return arms.fault_remains and all(not cost or cost[0] < SLOWER * cost[1] for cost in costs)


def _culprit_cost(pairs: list[TrialPair], culprit: str | None) -> float | None:
    costs = [line_costs.of_library(*pair, culprit) for pair in pairs if culprit]
    ratios = [cost[1] / cost[0] for cost in costs if cost]
    return round(statistics.median(ratios), 2) if ratios else None


def _shows_no_gain(arms: Arms, pairs: list[TrialPair], measured: Comparison) -> Comparison:
    """Only quiet runs, whose work could be counted, show that a cause did no harm."""
    if measured.is_noisy and not measured.fault_remains:
        return replace(measured, reason=f"{measured.reason}, while other processes were busy")
    is_line = arms.question.objective.metric == "line"
    if is_line and not any(line_costs.has_timed_hits(trial) for _, trial in pairs):
        return measured
    return replace(measured, verdict="same")


def _runs(pairs: list[TrialPair], costs: list[Costs], metric: Metric) -> Runs:
    if metric == "figure":  # a rate's cost is its inverse
        costs = [
            (control.metrics.figure or 0, other.metrics.figure or 0) for control, other in pairs
        ]
    factor = 1000 if metric in ("seconds", "loop", "cpu") else 1
    before, after = ([round(factor * cost[side], 4) for cost in costs] for side in (0, 1))
    return Runs(metric=metric, before=before, after=after)


def _at_a_look(arms: Arms, pairs: list[TrialPair], costs: list[Costs], more: Round) -> Comparison:
    question, least = arms.question, arms.question.objective.least_effect
    before, after = ([cost[side] for cost in costs] for side in (0, 1))
    estimate = stats.of_runs(before, after)
    effect = estimate.interval
    foreign = max(trial.metrics.foreign for pair in pairs for trial in pair)
    quality = gain_in(question.objective.metric)
    measured = Comparison(
        "unknown",
        f"{effect} {quality} over {count(len(pairs), 'pair')} of runs",
        effect=effect,
        fault_remains=arms.fault_remains,
        culprit_cost=_culprit_cost(pairs, question.culprit),
        runs=_runs(pairs, costs, question.objective.metric),
        is_noisy=foreign > foreign_allowance(question.cpus),
        pairs=[Pair([Block([cost[1]])], [Block([cost[0]])]) for cost in costs],
    )
    if question.objective.metric != "line":
        measured = replace(measured, whole=clock.whole_gain(pairs, question.objective))
    # A change that leaves the cause is never called a cure, so it needs no more than the interval.
    is_shown = estimate.is_proved or (measured.fault_remains and effect.low > 1)
    if effect.ratio >= least and is_shown:
        better = replace(measured, verdict="better")
        is_guarded = (
            question.objective.metric not in ("seconds", "loop") and not measured.fault_remains
        )
        return clock.guarded(arms, better) if is_guarded else better
    if effect.high < 1 and effect.ratio * least <= 1:
        return replace(measured, verdict="worse")
    if estimate.hopeful_ratio < least and effect.high < SLOWER:
        return _shows_no_gain(arms, pairs, measured)
    most = question.effort.most_rounds
    may_be_proved = estimate.hopeful_ratio >= max(least, estimate.least_provable(most))
    is_open = (may_be_proved or len(pairs) == stats.FIRST_LOOK) and len(pairs) < most
    if effect.low <= 1 < effect.ratio:
        seen = f"{effect.ratio:.2f}x {quality} over {count(len(pairs), 'pair')} of runs"
        measured = replace(measured, reason=f"{seen}, which differ too much to prove a gain")
    return replace(measured, next_round=more if is_open and not measured.fault_remains else None)


def _lost_early(costs: list[Costs], question: Question) -> Comparison | None:
    """Two pairs never show a gain, but may drop a guess. One may, if it is far from any gain."""
    least = question.objective.least_effect
    for pairs, bar in (1, least / SLOWER), (2, math.sqrt(least)):
        if len(costs) < pairs:
            break
        ratio = statistics.geometric_mean(before / after for before, after in costs[:pairs])
        if ratio < bar:
            gain = f"{ratio:.2f}x {gain_in(question.objective.metric)}"
            return Comparison("same", f"{gain} over {count(pairs, 'pair')} of runs")
    return None


def confirm(arms: Arms) -> Comparison:
    """Runs cannot take turns, so one pair never shows a gain. Verdicts come only at the looks."""
    question = arms.question
    if question.shows_fault and not any(trial.is_watched for trial in arms.treatment):
        return Comparison("unknown", "too few runs", arms.next_pair(question.mode))
    if question.shows_fault and _is_hopeless(arms):
        return Comparison("same", "the cause remains, and it is no faster", fault_remains=True)
    mode: Mode = question.mode if question.objective.metric == "line" else "unobserved"
    made, more = arms.pairs(mode), arms.next_pair(mode)
    if question.is_best_of_many:
        made = [pair for pair in made if pair[1].phase == "confirm"]
        more = Round((question.control, arms.variant), mode)
    pairs = clock.fair_pairs(arms, made)
    costs = [cost for pair in pairs if (cost := _costs(pair, question))]
    if len(costs) < len(pairs):
        return Comparison("unknown", clock.why_no_cost(question.objective))
    if question.effort.gives_up_early and (lost := _lost_early(costs, question)):
        return lost
    looks = [look for look in stats.RUN_LOOKS if look <= len(pairs)]
    comparison = Comparison("unknown", "too few runs", more)
    if looks:
        comparison = _at_a_look(arms, pairs[: looks[-1]], costs[: looks[-1]], more)
    if comparison.next_round == more and len(made) - len(pairs) > max(SPARE_PAIRS, len(pairs)):
        reason = "other processes, or failures that come and go, made its runs too unlike"
        return replace(comparison, reason=reason, next_round=None, is_noisy=True)
    return comparison
