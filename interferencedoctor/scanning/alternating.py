"""Calls in alternation: the culprit's pool is still spinning when the victim's call begins."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..engine.thresholds import PLAIN
from ..model.findings import Experiment
from ..model.scenario import Recipe, Scenario
from ..rules.experiments import is_worth_confirming
from .surveys import Survey, Surveys
from .timer import CONFIRMING, Suspicion, Timer

_SLOW_CALL_MS = 4  # a turn holds three calls or more


def culprits(surveys: Surveys, timer: Timer) -> Iterator[str]:
    for name in surveys.accusable(timer.blamed, "alternating"):
        owners = surveys[name].pool_owners
        borrows_blamed_pool = owners and owners <= set(timer.blamed("alternating"))
        if not surveys[name].restless and not borrows_blamed_pool:
            yield name


def _suspicion(culprit: Survey, victim: Survey, treatment: Recipe, control: Recipe) -> Suspicion:
    assert culprit.work
    scenario = Scenario(
        kind="alternating",
        treatment=treatment,
        control=control,
        work=victim.work,
        culprit_work=culprit.work,
    )
    trigger = f"{culprit.target.probe.workloads[culprit.work[1]]} before each call"
    return Suspicion(scenario, culprit.name, trigger, culprit.spins, culprit.burn_after_call)


def _in_pair(
    surveys: Surveys, timer: Timer, culprit: Survey, victim: Survey, replicas: Sequence[int]
) -> Suspicion:
    """The control is the victim alone, unless merely being loaded beside the culprit slows it already."""
    pair = surveys.in_company([culprit.name, victim.name], again=False)
    keys = [(recipe, replica) for recipe in (pair, victim.alone) for replica in replicas]
    if victim.pin or not timer.sampler.start(keys)[0]:
        pair = surveys.in_company([victim.name, culprit.name], again=False)
    doubts = [
        (each.culprit, each.victim)
        for each in timer.kept
        if each.pattern == "lasting" and each.verdict != "clear"
    ]
    slowed = (culprit.name, victim.name) in doubts and not culprit.pin
    return _suspicion(culprit, victim, pair, pair if slowed or victim.pin else victim.alone)


def _of_two(surveys: Surveys, culprit: Survey, victim: Survey) -> Scenario:
    pair = surveys.in_company([culprit.name, victim.name], again=False)
    return _suspicion(culprit, victim, pair, pair if victim.pin else victim.alone).scenario


def _in_group(
    surveys: Surveys, timer: Timer, culprit: Survey, victim: Survey, turn: int
) -> Suspicion:
    """In the two group workers by turns: one's pools come to rest while the other is timed."""
    orders = [order for order in surveys.calm_groups() if {culprit.name, victim.name} <= set(order)]
    if not orders:
        return _in_pair(surveys, timer, culprit, victim, [0])
    group = surveys.in_company(orders[turn % len(orders)])
    slowed = any(
        (each.culprit, each.victim, each.verdict) == (None, victim.name, "slower")
        for each in timer.kept
    )
    return _suspicion(culprit, victim, group, group if slowed else victim.alone)


def _confirm(surveys: Surveys, timer: Timer, culprit: Survey, victim: Survey) -> Experiment:
    if (
        culprit.name not in surveys.victims_of()[:1]
    ):  # that one's replicas are the controls of most confirmations
        timer.sampler.spare(culprit.alone, CONFIRMING)
    suspicion = _in_pair(surveys, timer, culprit, victim, CONFIRMING)
    experiment = timer.confirm(suspicion)
    if suspicion.scenario.treatment not in map(surveys.in_company, surveys.groups):
        timer.sampler.end(
            suspicion.scenario.treatment, but=CONFIRMING[0]
        )  # that one serves the trials of fixes
    return experiment


def _cost_to_prove(victim: Survey, screen: Experiment) -> tuple[bool, bool, bool, bool, float]:
    """A small effect takes many pairs. A victim that spins too slows the culprit back, which muddles every cure."""
    return (
        screen.ratio < PLAIN,
        victim.slow_to_start,
        victim.spins,
        victim.call_ms > _SLOW_CALL_MS,
        -screen.ratio,
    )


def _victims(surveys: Surveys, name: str) -> list[str]:
    return [
        each
        for each in surveys.victims_of(name)
        if not surveys[each].restless and not surveys.clash(name, each)
    ]


def screen_spinner(surveys: Surveys, timer: Timer, name: str) -> None:
    """Beside the likeliest victim. The harm can depend on the order of loading, so the other order gets a turn too."""
    culprit, victims = surveys[name], [surveys[victim] for victim in _victims(surveys, name)]
    if not victims:
        return
    victim = min(
        victims, key=lambda each: (not each.helpers, each.spins)
    )  # a spinner would slow the culprit back
    screens = []
    for turn in range(2):
        screens.append(
            timer.settle(_in_group(surveys, timer, culprit, victim, len(timer.kept) + turn))
        )
        if screens[-1].accuses:  # its script needs only these two
            timer.keep(replace(screens[-1], scenario=_of_two(surveys, culprit, victim)))
            return
    timer.keep(max(screens, key=lambda each: (each.verdict != "clear", each.ratio)))


def try_culprit(surveys: Surveys, timer: Timer, name: str) -> None:
    """A spinner meets every victim; the others only the likeliest, since they show nothing that could hurt."""
    culprit, victims = surveys[name], _victims(surveys, name)
    suspicions: dict[str, Suspicion] = {}
    results: dict[str, Experiment] = {}
    glanced = []
    for turn, victim in enumerate(victims if culprit.spins else victims[:1], len(timer.kept)):
        suspicions[victim] = _in_group(surveys, timer, culprit, surveys[victim], turn)
        if any(result.ratio >= PLAIN for result in results.values()):
            glanced.append(victim)
        results[victim] = (timer.glance if victim in glanced else timer.screen)(suspicions[victim])
    if (
        victims and culprit.spins and results[victims[0]].ratio < PLAIN
    ):  # a slow spell can hide harm, and has passed
        results[victims[0]] = timer.screen(suspicions[victims[0]], length=2)
    failed = False
    for victim in sorted(
        results, key=lambda victim: _cost_to_prove(surveys[victim], results[victim])
    ):
        # Beside a confirmation that failed, a glance clears nobody, and a plain screen may be a slow spell.
        if failed and (victim in glanced or results[victim].ratio >= PLAIN):
            results[victim] = timer.screen(suspicions[victim], length=2)
        if is_worth_confirming(results[victim]) and (not failed or results[victim].ratio >= PLAIN):
            results[victim] = _confirm(surveys, timer, culprit, surveys[victim])
            if results[victim].proved:
                break
            failed = True
    for experiment in results.values():
        timer.keep(experiment)
