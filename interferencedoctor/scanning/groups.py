"""Finds lasting slowdowns that no state gives away: screens whole groups, and bisects a slow one.

In the two load orders every library comes both before and after every other, so two processes
screen all pairs.
"""

import functools

from msgspec.structs import replace

from ..engine.minimiser import minimise
from ..engine.question import Question
from ..engine.thresholds import WELL_WITHIN
from ..model.findings import Experiment
from ..model.scenario import Recipe, Step, Workload
from .surveys import Surveys
from .timer import Suspicion, Timer


def victims(surveys: Surveys) -> list[str]:
    """Return the victims, spinners last: whoever comes next must wait for them."""
    return sorted(surveys.victims_of(), key=lambda name: surveys[name].spins)


def _trigger(
    surveys: Surveys, timer: Timer, recipe: Recipe, culprit: str, work: Workload
) -> tuple[Recipe, Step]:
    """Return the first of the culprit's steps that slows the victim, and a recipe ending there."""
    own = surveys[culprit].steps
    for index, last in enumerate(own[:-1]):
        later = own[index + 1 :]
        shorter = Recipe(tuple(step for step in recipe.steps if step not in later))
        suspicion = Suspicion(surveys.lasting(shorter, work, culprit), None)
        if timer.screen(suspicion).verdict != "clear":
            return shorter, last
    return recipe, own[-1]


def _confirm(
    surveys: Surveys, timer: Timer, recipe: Recipe, culprits: list[str], work: Workload
) -> None:
    survey = surveys[culprits[0]]
    recipe, step = _trigger(surveys, timer, recipe, survey.name, work)
    owner = next((change.owner for cause, change in survey.changes if cause == step), survey.name)
    label = survey.target.probe.label(step.kind)
    scenario = surveys.lasting(recipe, work, survey.name)
    experiment = timer.confirm(Suspicion(scenario, owner, label, suspect=True), first=2)
    timer.keep(replace(experiment, suspects=culprits if len(culprits) > 1 else []))


def _hunt(surveys: Surveys, timer: Timer, order: list[str], work: Workload) -> Experiment | None:
    """Find the culprits one after another, since one fault may hide the next.

    If there is none, return the screen that says so.
    """
    victim = work[0]

    def recipe_of(members: list[str]) -> Recipe:
        return surveys.together(
            [name for name in order if name == victim or name in members], again=False
        )

    @functools.cache
    def screen_of(*members: str) -> Experiment:
        suspicion = Suspicion(surveys.lasting(recipe_of(list(members)), work), None)
        screen = timer.screen(suspicion)
        return screen if screen.verdict == "clear" else timer.screen(suspicion, replica=1)

    lasting = [kept for kept in timer.kept if kept.pattern == "lasting" and kept.victim == victim]
    known = {kept.culprit for kept in lasting if kept.culprit and kept.verdict == "slower"}
    members = [
        name
        for name in order
        if name != victim and name not in known and not surveys.loads(name, victim)
    ]
    members = [name for name in members if not (known and surveys[name].pin)]
    if members and not known and screen_of(*members).verdict == "clear":
        return screen_of(*members)
    while members and screen_of(*members).verdict != "clear":
        culprits = minimise(members, lambda subset: screen_of(*subset).verdict != "clear")
        _confirm(surveys, timer, recipe_of(culprits), culprits, work)
        members.remove(culprits[0])
    return None


def _follow_up(
    surveys: Surveys, timer: Timer, order: list[str], suspicion: Suspicion, begun: Question
) -> None:
    """Screen a slow group again, and search it for culprits only if it stays slow.

    A search starts processes that hold every library, whereas a slow spell of the host soon passes.
    """
    assert suspicion.scenario.work
    screen = timer.screen(suspicion, begun=begun)
    for attempt in range(2):
        if screen.verdict != "clear" and (not attempt or screen.ratio < WELL_WITHIN):
            again = timer.screen(suspicion, length=2)
            if screen.blurred or not again.blurred:
                screen = again
    if screen.verdict != "clear":
        screen = _hunt(surveys, timer, order, suspicion.scenario.work) or screen
    timer.keep(replace(screen, suspects=[name for name in order if name != screen.victim][:20]))


def screen(surveys: Surveys, timer: Timer, victim: str) -> None:
    """Screen a victim in each group, two groups at a time; more might not fit in memory."""
    orders = [order for order in surveys.calm_groups() if victim in order]
    for work in surveys.works_of(victim):
        for start in range(0, len(orders), 2):
            some = orders[start : start + 2]
            scenarios = [surveys.lasting(surveys.together(order), work) for order in some]
            for order, scenario, begun in zip(some, scenarios, timer.begin_together(scenarios)):
                _follow_up(surveys, timer, order, Suspicion(scenario, None), begun)
