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
    """Set up the alternation in a process with only these two libraries.

    The control is the victim alone, unless merely being loaded beside the culprit slows it.
    """
    pair = surveys.together([culprit.name, victim.name], again=False)
    keys = [(recipe, replica) for recipe in (pair, victim.alone) for replica in replicas]
    if victim.pin or not timer.sampler.start(keys)[0]:
        pair = surveys.together([victim.name, culprit.name], again=False)
    lasting = [kept for kept in timer.kept if kept.pattern == "lasting"]
    doubts = [(kept.culprit, kept.victim) for kept in lasting if kept.verdict != "clear"]
    is_slowed = (culprit.name, victim.name) in doubts and not culprit.pin
    control = pair if is_slowed or victim.pin else victim.alone
    return _suspicion(culprit, victim, pair, control)


def _of_two(surveys: Surveys, culprit: Survey, victim: Survey) -> Scenario:
    pair = surveys.together([culprit.name, victim.name], again=False)
    return _suspicion(culprit, victim, pair, pair if victim.pin else victim.alone).scenario


def _in_group(
    surveys: Surveys, timer: Timer, culprit: Survey, victim: Survey, turn: int
) -> Suspicion:
    """Set up the alternation in a worker that holds a whole group.

    Successive turns use different workers, so that one's threads come to rest while the other is
    timed.
    """
    orders = [order for order in surveys.calm_groups() if {culprit.name, victim.name} <= set(order)]
    if not orders:
        return _in_pair(surveys, timer, culprit, victim, [0])
    group = surveys.together(orders[turn % len(orders)])
    slowed = any(
        (kept.culprit, kept.victim, kept.verdict) == (None, victim.name, "slower")
        for kept in timer.kept
    )
    return _suspicion(culprit, victim, group, group if slowed else victim.alone)


def _confirm(surveys: Surveys, timer: Timer, culprit: Survey, victim: Survey) -> Experiment:
    # The first victim's replicas are the controls of most confirmations.
    if culprit.name not in surveys.victims_of()[:1]:
        timer.sampler.spare(culprit.alone, CONFIRMING)
    suspicion = _in_pair(surveys, timer, culprit, victim, CONFIRMING)
    experiment = timer.confirm(suspicion)
    treatment = suspicion.scenario.treatment
    if treatment not in map(surveys.together, surveys.groups):
        timer.sampler.end(treatment, but=CONFIRMING[0])  # that one serves the trials of fixes
    return experiment


def _cost_to_prove(victim: Survey, screen: Experiment) -> tuple[bool, bool, bool, bool, float]:
    """Rank a victim by the work that a confirmation would take.

    A small effect takes many pairs. A victim that spins too slows the culprit back, which muddles
    every cure.
    """
    return (
        screen.ratio < PLAIN,
        victim.slow_to_start,
        victim.spins,
        victim.call_ms > _SLOW_CALL_MS,
        -screen.ratio,
    )


def _victims(surveys: Surveys, name: str) -> list[str]:
    calm = [victim for victim in surveys.victims_of(name) if not surveys[victim].restless]
    return [victim for victim in calm if not surveys.clash(name, victim)]


def screen_spinner(surveys: Surveys, timer: Timer, name: str) -> None:
    """Screen a library whose threads spin beside its likeliest victim.

    The harm can depend on the load order, so the other order gets a turn too.
    """
    culprit = surveys[name]
    victims = [surveys[victim] for victim in _victims(surveys, name)]
    if not victims:
        return
    # A victim that spins would slow the culprit back.
    victim = min(victims, key=lambda survey: (not survey.helpers, survey.spins))
    screens = []
    for turn in range(2):
        suspicion = _in_group(surveys, timer, culprit, victim, len(timer.kept) + turn)
        screen = timer.settle(suspicion)
        if screen.accuses:  # its script needs only these two
            timer.keep(replace(screen, scenario=_of_two(surveys, culprit, victim)))
            return
        screens.append(screen)
    timer.keep(max(screens, key=lambda screen: (screen.verdict != "clear", screen.ratio)))


def try_culprit(surveys: Surveys, timer: Timer, name: str) -> None:
    """Screen a culprit's victims, and confirm the one that is cheapest to prove.

    A spinner meets every victim. Others show nothing that could hurt, and meet only the likeliest.
    """
    culprit = surveys[name]
    victims = _victims(surveys, name)
    if not culprit.spins:
        victims = victims[:1]
    suspicions: dict[str, Suspicion] = {}
    results: dict[str, Experiment] = {}
    glanced = []
    for turn, victim in enumerate(victims, len(timer.kept)):
        suspicions[victim] = _in_group(surveys, timer, culprit, surveys[victim], turn)
        if any(result.ratio >= PLAIN for result in results.values()):
            glanced.append(victim)
            results[victim] = timer.glance(suspicions[victim])
        else:
            results[victim] = timer.screen(suspicions[victim])
    if victims and culprit.spins and results[victims[0]].ratio < PLAIN:
        # A slow spell can hide harm, and has passed by now.
        results[victims[0]] = timer.screen(suspicions[victims[0]], length=2)
    costs = {victim: _cost_to_prove(surveys[victim], results[victim]) for victim in results}
    failed = False
    for victim in sorted(costs, key=costs.__getitem__):
        # Once a confirmation has failed, a short screen clears nobody,
        # and a plain slowdown may be a slow spell.
        if failed and (victim in glanced or results[victim].ratio >= PLAIN):
            results[victim] = timer.screen(suspicions[victim], length=2)
        if is_worth_confirming(results[victim]) and (not failed or results[victim].ratio >= PLAIN):
            results[victim] = _confirm(surveys, timer, culprit, surveys[victim])
            if results[victim].proved:
                break
            failed = True
    for experiment in results.values():
        timer.keep(experiment)
