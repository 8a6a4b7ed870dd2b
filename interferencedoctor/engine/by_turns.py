"""Compares a scan's workers by the time of their calls, which they make in turns."""

import statistics
from dataclasses import replace

from ..interventions import Variant
from ..interventions.variants import key_of, unique
from ..model.base import Interval
from ..model.findings import NOTICEABLE_COST, Verdict
from ..model.scenario import USAGE_PATTERNS
from ..model.timing import Block, Pair
from ..model.trial import Mode, Trial
from . import stats
from .arms import Arms, foreign_allowance, in_mode
from .comparison import Comparison
from .question import Question, Round
from .thresholds import (
    NEGLIGIBLE,
    PLAIN,
    SLOWER,
    STEADY,
    WAITING_SHARE,
    WELL_WITHIN,
    WORTH_CONFIRMING,
)

_COST_LENGTHS = (1, 3)  # the cost to the culprit ranks the cures, so a slow spell is timed again


def verdict_of(slowdown: Interval) -> Verdict:
    if slowdown.ratio >= SLOWER and slowdown.low > NEGLIGIBLE:
        return "slower"
    return "clear" if slowdown.high < SLOWER else "inconclusive"


def is_noisy(pair: Pair, cpus: int) -> bool:
    """Tell whether other load kept even the control's best turns waiting. That hides a pin."""
    waiting = statistics.fmean(block.waiting for block in stats.faster_half(pair.control))
    is_crowded = pair.foreign > foreign_allowance(cpus)
    return is_crowded and waiting > WAITING_SHARE * max(2, pair.demand)


def _pair(rounds: list[tuple[Trial, Trial]]) -> Pair:
    control = rounds[-1][0]
    return Pair(
        control=[block for trial, _ in rounds for block in trial.blocks],
        treatment=[block for _, trial in rounds for block in trial.blocks],
        foreign=min(trial.metrics.foreign for trial, _ in rounds),
        demand=control.conditions.demand if control.conditions else 0,
        retimed=len(rounds) > 1,
    )


def pairs_by_replica(first: list[Trial], second: list[Trial], mode: Mode) -> dict[int, Pair]:
    """Join the rounds that two arms took together. Each pair of processes is one observation."""
    by_round = {trial.round: trial for trial in in_mode(first, mode)}
    replicas: dict[int, list[tuple[Trial, Trial]]] = {}
    for trial in in_mode(second, mode):
        if trial.round in by_round:
            replicas.setdefault(trial.replica, []).append((by_round[trial.round], trial))
    return {replica: _pair(rounds) for replica, rounds in replicas.items()}


def _looks(question: Question) -> list[int]:
    return list(stats.looks(crowd=question.pattern == "workers"))


def _estimate(pairs: list[Pair], question: Question) -> Interval:
    return stats.estimate(pairs, crowd=question.pattern == "workers")


def _round(arms: Arms, replicas: range | list[int], length: float) -> Round:
    question = arms.question
    variants: list[Variant] = [question.control, arms.variant]
    if question.healthy is not None:
        variants.append(question.healthy)
    return Round(tuple(unique(variants)), "victim", tuple(replicas), length)


def _harm(pairs: list[Pair], question: Question) -> Comparison:
    """The treatment is the healthy twin, so what it gains is the slowdown."""
    if not pairs or not all(map(stats.is_whole, pairs)):
        return Comparison("unknown", pairs=pairs)
    slowdown = _estimate(pairs, question)
    noisy = any(is_noisy(pair, question.cpus) for pair in pairs)
    comparison = Comparison("unknown", effect=slowdown, is_noisy=noisy, pairs=pairs)
    if verdict_of(slowdown) == "inconclusive":
        return comparison
    return replace(comparison, verdict="better" if verdict_of(slowdown) == "slower" else "same")


def screen_harm(arms: Arms) -> Comparison:
    """Time one pair, and give it more turns while it is neither clear nor plainly slower."""
    effort = arms.question.effort
    pairs = list(pairs_by_replica(arms.treatment, arms.control, "victim").values())
    comparison = _harm(pairs, arms.question)
    slowdown = comparison.effect
    is_plain = slowdown and slowdown.ratio >= PLAIN and slowdown.low > SLOWER
    taken = len({trial.round for trial in arms.treatment} & {trial.round for trial in arms.control})
    is_decided = comparison.verdict == "same" or (is_plain and not comparison.is_noisy)
    if is_decided or taken >= len(effort.lengths):
        return comparison
    more = _round(arms, [effort.first_replica], effort.lengths[taken])
    return replace(comparison, next_round=more)


def _lagging(pairs: dict[int, Pair], slowdown: Interval) -> list[int]:
    """Return the replicas to time further, which is cheaper than new processes.

    They are those in which an arm is slower than at its best, as it is in a slow spell of the host.
    """
    is_decided = slowdown.low > WORTH_CONFIRMING or slowdown.high < WELL_WITHIN
    if is_decided or stats.scatter(list(pairs.values())) <= STEADY:
        return []
    latencies = {replica: stats.latencies([pair]) for replica, pair in pairs.items()}
    lagging = set()
    for side in (0, 1):
        bar = min(both[side] for both in latencies.values()) * (1 + STEADY / 2)
        lagging |= {replica for replica, both in latencies.items() if both[side] > bar}
    return sorted(lagging)


def confirm_harm(arms: Arms) -> Comparison:
    """Giving up leaves a doubt, never a verdict."""
    question, effort, pattern = arms.question, arms.question.effort, arms.question.pattern
    pairs = pairs_by_replica(arms.treatment, arms.control, "victim")
    comparison = _harm(list(pairs.values()), question)
    looks = [look for look in _looks(question) if look > len(pairs)]
    more = None
    if looks and (not pairs or looks[0] <= effort.most_rounds):
        replicas = range(effort.first_replica + len(pairs), effort.first_replica + looks[0])
        more = _round(arms, replicas, effort.lengths[0])
    if len(pairs) < _looks(question)[0]:
        return replace(comparison, verdict="unknown", next_round=more)
    if not (slowdown := comparison.effect):
        return comparison
    was_retimed = pairs[arms.treatment[-1].replica].retimed
    lagging = _lagging(pairs, slowdown) if pattern in ("lasting", "alternating") else []
    if lagging and not was_retimed:
        return replace(comparison, next_round=_round(arms, lagging, effort.lengths[0]))
    worth = WORTH_CONFIRMING if pattern == "workers" else PLAIN
    is_futile = pattern in USAGE_PATTERNS and slowdown.ratio < worth
    is_all_noise = all(is_noisy(pair, question.cpus) for pair in pairs.values())
    if comparison.verdict != "unknown" or is_futile or is_all_noise:
        return comparison
    return replace(comparison, next_round=more)


def _is_decisive(remaining: Pair, gain: Pair | None) -> bool:
    """Tell whether the fixed arm is plainly as quick as the twin, or as slow as the unfixed arm."""
    harm = stats.estimate([remaining])
    is_unchanged = not gain or 1 / WELL_WITHIN < stats.ratio(gain) < WELL_WITHIN
    return harm.high <= WELL_WITHIN or (harm.ratio >= PLAIN and is_unchanged)


def _culprits_work(arms: Arms, gains: dict[int, Pair]) -> dict[int, Pair]:
    """Return the culprit's own work with the fix, against without."""
    if arms.question.pattern != "alternating":
        return pairs_by_replica(arms.treatment, arms.control, "culprit")

    def between(blocks: list[Block]) -> list[Block]:
        return [Block(block.between) for block in blocks]

    return {
        replica: Pair(between(pair.control), between(pair.treatment))
        for replica, pair in gains.items()
    }


def _rest_of_replica(arms: Arms, remaining: Pair, gain: Pair | None) -> Round | None:
    """Return what the latest processes still have to do. More turns are cheaper than new ones."""
    question, replica = arms.question, arms.treatment[-1].replica
    own = [trial for trial in arms.treatment if trial.replica == replica]
    taken, costed = len(in_mode(own, "victim")), len(in_mode(own, "culprit"))
    if taken < len(question.effort.lengths) and not _is_decisive(remaining, gain):
        return _round(arms, [replica], question.effort.lengths[taken])
    scenario = question.scenario
    has_own_work = scenario and scenario.kind != "alternating" and scenario.culprit_work
    if not has_own_work or not gain or stats.ratio(gain) < NEGLIGIBLE:
        return None
    cost = pairs_by_replica(arms.control, own, "culprit").get(replica)
    if costed < len(_COST_LENGTHS) and (not cost or stats.ratio(cost) >= NOTICEABLE_COST):
        variants = question.control, arms.variant
        return Round(variants, "culprit", (replica,), _COST_LENGTHS[costed])
    return None


def _whole(gain: Pair, culprit: Pair | None) -> Pair:
    """Return all the work without the fix, against with it."""

    def plus(blocks: list[Block], extra: float) -> list[Block]:
        return [Block([ms + extra for ms in block.calls]) for block in blocks]

    fixed, unfixed = stats.latencies([culprit]) if culprit else (0, 0)
    return Pair(plus(gain.treatment, unfixed), plus(gain.control, fixed))


def _of_fix(arms: Arms, harm: Interval, gains: dict[int, Pair]) -> Comparison:
    question = arms.question
    is_gone, remains = verdict_of(harm) == "clear", verdict_of(harm) == "slower"
    culprit = _culprits_work(arms, gains)
    costs = [1 / stats.ratio(pair) for pair in culprit.values()]
    gain = _estimate(list(gains.values()), question)
    whole = _estimate([_whole(pair, culprit.get(key)) for key, pair in gains.items()], question)
    measured = Comparison(
        "unknown",
        f"{gain} as fast",
        effect=gain,
        remaining=harm,
        culprit_cost=round(statistics.median(costs), 2) if costs else None,
        pairs=list(gains.values()),
    )
    if verdict_of(whole) == "slower":
        reason = f"{harm.ratio:.2f}x, and the work as a whole takes {whole.ratio:.1f}x as long"
        return replace(measured, verdict="worse", reason=reason)
    is_gain = gain.ratio >= question.objective.least_effect and gain.low > 1
    if is_gone and is_gain and whole.ratio <= 1 and verdict_of(whole) == "clear":
        is_budget = question.pattern in ("workers", "threads", "quota")
        reason = measured.reason if is_budget else f"back to {harm}"
        return replace(measured, verdict="better", reason=reason)
    still = replace(measured, reason=f"still {harm}", fault_remains=not is_gone, may_cost=is_gone)
    if verdict_of(gain) == "slower":
        return replace(still, verdict="better")
    return replace(still, verdict="same") if remains and gain.ratio < SLOWER else measured


def _of_combination(harm: Interval) -> Comparison:
    """Its parts have shown their gains, so it only has to leave the victim as quick as its twin."""
    comparison = Comparison("unknown", str(harm), remaining=harm)
    if verdict_of(harm) == "clear":
        return replace(comparison, verdict="better")
    if verdict_of(harm) == "slower":
        return replace(comparison, verdict="same", fault_remains=True)
    return comparison


def _lifts_the_pin(arms: Arms, healthy: Variant) -> bool:
    """Tell whether the fix gives the victim the mask of its twin, which it otherwise lacks."""

    def masks(trials: list[Trial]) -> set[str]:
        return {trial.conditions.mask for trial in in_mode(trials, "victim") if trial.conditions}

    return masks(arms.treatment) == masks(arms.of(healthy)) != masks(arms.control)


def confirm_fix(arms: Arms, healthy: Variant) -> Comparison:
    """The fault is gone if the victim is as quick as its twin, which has no fix."""
    question, effort = arms.question, arms.question.effort
    remaining = pairs_by_replica(arms.of(healthy), arms.treatment, "victim")
    is_combination = key_of(question.control) == key_of(healthy)
    gains = {} if is_combination else pairs_by_replica(arms.treatment, arms.control, "victim")
    fresh = _round(arms, [effort.first_replica + len(remaining)], effort.lengths[0])
    if not remaining:
        return Comparison("unknown", "too few turns", fresh)
    pairs = list(remaining.values())
    if not all(map(stats.is_whole, [*pairs, *gains.values()])):
        return Comparison("unknown", "a worker has no timings of the work that suffers")
    latest = max(remaining)
    rest = _rest_of_replica(arms, remaining[latest], gains.get(latest))
    harm = _estimate(pairs, question)
    if any(is_noisy(pair, question.cpus) for pair in pairs):
        reason = "other processes kept the CPUs too busy"
        return Comparison("unknown", reason, remaining=harm, is_noisy=True)
    comparison = _of_fix(arms, harm, gains) if gains else _of_combination(harm)
    looks = _looks(question)
    if rest or len(pairs) not in (1, *looks):
        return Comparison("unknown", "too few turns", rest or fresh, remaining=harm)
    if len(pairs) == 1 and not comparison.is_cure and _lifts_the_pin(arms, healthy):
        # The scheduler may have left this one worker's threads on one CPU.
        return Comparison("unknown", "one pair of workers is too few", fresh, remaining=harm)
    is_hopeless = verdict_of(harm) == "slower" or (len(pairs) > 1 and harm.ratio > WELL_WITHIN)
    later = [look for look in looks if len(pairs) < look <= max(effort.most_rounds, looks[0])]
    if comparison.is_cure or comparison.verdict == "worse" or is_hopeless or not later:
        return comparison
    return replace(comparison, next_round=fresh)
