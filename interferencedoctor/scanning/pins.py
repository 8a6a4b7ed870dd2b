"""Times the victims of each library that is seen to pin the caller, or never to rest."""

import dataclasses
from functools import partial

from ..engine.thresholds import SLOWER
from ..model.observations import Change
from ..model.scenario import Recipe, Step, Workload
from ..words import listed
from .surveys import Survey, Surveys
from .timer import Suspicion, Timer

_RETAKES = 2  # of a look whose control was held up


def _trigger(surveys: Surveys, survey: Survey) -> tuple[Step, Change] | None:
    """Return the step at which a library pins the caller or becomes restless.

    A wrapper has none if its import only brings a library that is examined itself.
    """
    for step, change in survey.changes:
        is_its_own = change.owner == survey.name or change.owner not in surveys
        if change.kind in ("mask", "restless") and is_its_own:
            return step, change
    return None


def suspects(surveys: Surveys) -> list[str]:
    found: dict[str, str] = {}
    for survey in surveys.culprits():
        if trigger := _trigger(surveys, survey):
            kind = trigger[1].kind
            if not surveys.covered(survey.name, [name for name in found if found[name] == kind]):
                found[survey.name] = kind
    return list(found)


class _Suspect:
    def __init__(self, surveys: Surveys, name: str) -> None:
        trigger = _trigger(surveys, surveys[name])
        assert trigger
        self.step, self.change = trigger
        self.steps = surveys[name].steps_through(self.step)
        self.victims = [
            victim for victim in surveys.victims_of(name) if not surveys.clash(name, victim)
        ]
        self._surveys = surveys

    def before(self, later: Recipe) -> Recipe:
        return Recipe(self.steps + later.steps)

    def suspicion(self, treatment: Recipe, work: Workload, trigger: str = "") -> Suspicion:
        scenario = self._surveys.lasting(treatment, work, self.step.library)
        return Suspicion(scenario, self.change.owner, trigger or self.change.step, suspect=True)


def confirm_first_victim(surveys: Surveys, timer: Timer, name: str) -> None:
    """Confirm the harm to the likeliest victim. The state has served as the screen."""
    suspect, survey = _Suspect(surveys, name), surveys[name]
    if survey.steps != survey.alone.steps:  # its surveyed workers are pinned, and so no controls
        timer.sampler.spare(Recipe(survey.steps), (0, 1))
    if not suspect.victims:
        return
    victim = suspect.victims[0]
    control = surveys[victim].alone
    treatment = suspect.before(control)
    keys = [(recipe, replica) for recipe in (treatment, control) for replica in range(3)]
    if survey.work:
        keys.append((survey.alone, 0))  # its own control, for later
    if timer.sampler.start(keys)[0]:
        suspicion = suspect.suspicion(treatment, surveys.works_of(victim)[0])
        timer.keep(timer.confirm(suspicion, first=0))


def _time_workloads(
    surveys: Surveys, timer: Timer, suspect: _Suspect, victim: str, loaded: Recipe
) -> None:
    """Time the victim's remaining workloads, in a worker that took `loaded` after the trigger."""
    trigger = suspect.change.owner, suspect.change.step
    for work in surveys.works_of(victim):
        own = [kept for kept in timer.kept if (kept.culprit, kept.trigger) == trigger]
        confirmed = [kept.scenario.work for kept in own if kept.scenario]
        if work in confirmed:
            continue
        guilty = any(kept.proved for kept in own)
        has_replicas = surveys[victim].work in confirmed
        screen = timer.glance if guilty and not has_replicas else timer.screen
        experiment = screen(suspect.suspicion(suspect.before(loaded), work))
        suspicion = suspect.suspicion(suspect.before(surveys[victim].alone), work)
        if experiment.verdict != "clear" and not guilty:
            experiment = timer.confirm(suspicion)
        elif experiment.verdict != "clear" and has_replicas:
            experiment = timer.confirm(suspicion, first=0, briefly=True)
        timer.keep(experiment)


def _glance_at_workloads(
    surveys: Surveys, timer: Timer, suspect: _Suspect, victim: str, loaded: Recipe
) -> None:
    """Give short screens to a further victim of a guilty library. They can clear nobody."""
    timed = [
        kept.scenario.work
        for kept in timer.kept
        if kept.scenario and kept.culprit == suspect.change.owner
    ]
    works = surveys.works_of(victim)[: 2 if victim == suspect.victims[0] else 1]
    for work in dict.fromkeys(works + surveys[victim].decodings):
        if work in timed:
            continue
        suspicion = suspect.suspicion(suspect.before(loaded), work)
        suspicion = dataclasses.replace(suspicion, suspect=False)
        glance = timer.glance(suspicion)
        if glance.slowdown and glance.slowdown.low < SLOWER <= glance.ratio:
            glance = timer.screen(suspicion, length=2)
        for _ in range(_RETAKES):
            if timer.hides_a_loss(glance):
                glance = timer.screen(suspicion, length=2)
        if glance.verdict == "slower" or glance.decodes or timer.hides_a_loss(glance):
            timer.keep(glance)


def time_other_victims(surveys: Surveys, timer: Timer, thorough: bool, name: str) -> None:
    """Time the rest of a suspect's victims.

    Those that neither pin nor spin share one process, which goes on from one of the first victim's.
    """
    suspect = _Suspect(surveys, name)
    if not suspect.victims:
        return
    first, *others = suspect.victims
    is_settled = suspect.change.owner in timer.blamed("lasting") and not thorough
    method = _glance_at_workloads if is_settled else _time_workloads
    time_victim = partial(method, surveys, timer, suspect)
    time_victim(first, surveys[first].alone)
    timer.sampler.spare(suspect.before(surveys[first].alone), (0, 2))
    if is_settled:
        others = [one for one in others if surveys[one].decodings or not surveys[one].slow_to_start]
    calm = [
        victim
        for victim in (first, *others)
        if not surveys[victim].pin and not surveys[victim].restless
    ]
    loaded = Recipe(tuple(step for victim in calm for step in surveys[victim].alone.steps))
    if set(calm) & set(others) and not timer.sampler.start([(suspect.before(loaded), 0)])[0]:
        calm = []
    for victim in others:
        time_victim(victim, loaded if victim in calm else surveys[victim].alone)


def time_other_steps(surveys: Surveys, timer: Timer, name: str) -> None:
    """Time the steps before a guilty trigger, and the other load order.

    This comes late, because it uses up the suspect's own control.
    """
    suspect = _Suspect(surveys, name)
    if not suspect.victims or suspect.change.owner not in timer.blamed("lasting"):
        return
    victim, earlier = surveys[suspect.victims[0]], suspect.steps[:-1]
    work = surveys.works_of(victim.name)[0]
    if earlier:
        timer.sampler.spare(Recipe(earlier))
        trigger = listed([surveys[name].target.probe.label(step.kind) for step in earlier])
        treatment = Recipe(earlier + victim.alone.steps)
        timer.keep(timer.screen(suspect.suspicion(treatment, work, trigger)))
    timer.sampler.spare(Recipe(earlier + victim.alone.steps))
    trigger = f"{suspect.change.step} once {victim.target.probe.title} has run"
    treatment = Recipe((*earlier, *victim.alone.steps, suspect.step))
    timer.keep(timer.screen(suspect.suspicion(treatment, work, trigger)))
