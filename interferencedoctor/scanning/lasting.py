"""Slowdowns that last: a culprit takes its steps once, and the victim is slower from then on."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from ..model.evidence import Change
from ..model.scenario import Recipe, Scenario, Step
from ..words import listed
from .context import Scan, Survey
from .experiment import Question
from .narrowing import smallest


def _scenario(scan: Scan, treatment: Recipe, victim: str, workload: str | None, culprit: str | None) -> Scenario:
    work = (victim, workload) if workload else scan.surveys[victim].work
    culprit_work = scan.surveys[culprit].work if culprit and Step("use", culprit) in treatment.steps else None
    return Scenario(
        kind="lasting", treatment=treatment, control=scan.alone(victim), work=work, culprit_work=culprit_work
    )


def _state_suspects(scan: Scan) -> list[tuple[Survey, Step, Change]]:
    """Libraries that pin the caller or never rest, each once: not also the wrapper that imports it."""
    suspects: list[tuple[Survey, Step, Change]] = []
    for survey in scan.culprits():
        for step, change in survey.changes:
            own = change.owner == survey.name or change.owner not in scan.surveys
            blamed = [each.name for each, _, seen in suspects if seen.kind == change.kind]
            if change.kind in ("mask", "restless") and own and survey.name not in blamed:
                if scan.covered(survey.name, blamed):
                    scan.record.changes = [each for each in scan.record.changes if each is not change]
                else:
                    suspects.append((survey, step, change))
    return suspects


def _victims_of(scan: Scan, survey: Survey) -> list[str]:
    return [name for name in scan.victims() if name != survey.name and not scan.loads(survey.name, name)]


def _question(scan: Scan, suspect: tuple[Survey, Step, Change], after: Recipe, victim: str, workload: str) -> Question:
    survey, step, change = suspect
    treatment = Recipe(survey.steps_through(step) + after.steps)
    return Question(scan, _scenario(scan, treatment, victim, workload, survey.name), change.owner, change.step, True)


def _confirm_suspect(scan: Scan, suspect: tuple[Survey, Step, Change], victim: str, first: int) -> bool:
    workloads = scan.probes[victim].workloads
    lead = next(iter(workloads))
    return scan.keep(_question(scan, suspect, scan.alone(victim), victim, lead).confirm(first)).verdict == "slower"


def _failing_together(scan: Scan, *names: str) -> bool:
    return any(set(each.libraries) <= set(names) for each in scan.record.failures if each.context == "together")


def try_state_suspects(scan: Scan) -> None:
    """The state was the screen, so the likeliest victim goes straight to confirmation."""
    for suspect in _state_suspects(scan):
        survey, step, change = suspect
        if change.kind == "mask" and not _victims_of(scan, survey):
            scan.skip(f"the harm of {scan.title(survey.name)}'s pin", "no other library has a workload; name one too")
        for victim in _victims_of(scan, survey)[:1]:
            recipe = Recipe(survey.steps_through(step) + scan.alone(victim).steps)
            if not scan.lab.workers([(recipe, replica) for replica in range(3)], together=False)[0].failure:
                check = f"timing {scan.title(victim)} after {scan.lab.setup.label(step)}"
                scan.attempt(check, functools.partial(_confirm_suspect, scan, suspect, victim, 0))


def _screen_other_steps(scan: Scan, suspect: tuple[Survey, Step, Change], victim: str) -> None:
    """The steps before the trigger, and the other order."""
    survey, step, change = suspect
    earlier, alone, label = survey.steps_through(step)[:-1], scan.alone(victim).steps, scan.lab.setup.label
    trials = {listed([label(each) for each in earlier]): earlier + alone} if earlier else {}
    trials[f"{change.step} once {scan.title(victim)} has run"] = (*earlier, *alone, step)
    for trigger, steps in trials.items():
        scan.lab.grow(Recipe(steps[:-1] if steps[-1] == step else earlier), Recipe(steps))
        scenario = _scenario(scan, Recipe(steps), victim, None, survey.name)
        screen = Question(scan, scenario, change.owner, trigger, suspect=True).screen()
        if screen.verdict == "clear":
            scan.record.ruled_out.append(f"{trigger}: {screen.workload} is not slower, {screen.slowdown}")
        if screen.verdict != "slower":
            scan.record.experiments.append(screen)


def _screen_other_victims(scan: Scan, suspect: tuple[Survey, Step, Change]) -> None:
    survey, trigger, change = suspect
    own = [each for each in scan.record.experiments if (each.culprit, each.trigger) == (change.owner, change.step)]
    done = {each.scenario.work for each in own if each.scenario}
    victims = [name for name in _victims_of(scan, survey) if not _failing_together(scan, survey.name, name)]
    pending = [name for name in victims if (name, next(iter(scan.probes[name].workloads))) not in done]
    calm = [name for name in pending if not scan.surveys[name].pin and not scan.surveys[name].restless]
    company = Recipe(tuple(step for name in calm for step in scan.alone(name).steps))
    crowded = Recipe(survey.steps_through(trigger) + company.steps)
    if calm and trigger == survey.steps[-1] and survey.steps != survey.victim_steps:
        scan.lab.grow(Recipe(survey.steps), crowded)
    if calm and scan.lab.worker(crowded).failure:
        calm = []
    guilty = any(each.verdict == "slower" for each in own)
    for victim in victims:
        for workload in scan.probes[victim].workloads:
            if (victim, workload) in done:
                continue
            after = company if victim in calm else scan.alone(victim)
            question = _question(scan, suspect, scan.alone(victim), victim, workload)
            screening = _question(scan, suspect, after, victim, workload)
            experiment = screening.glance() if guilty and victim in pending else screening.screen()
            if not guilty and experiment.verdict != "clear":
                experiment = question.confirm()
            elif guilty and victim not in pending and experiment.verdict != "clear":
                experiment = question.confirm(first=0, briefly=True)  # on the processes that are there already
            guilty = guilty or (experiment.verdict, experiment.stage) == ("slower", "confirm")
            scan.keep(experiment)


def finish_state_suspects(scan: Scan) -> None:
    for suspect in _state_suspects(scan):
        check = f"timing the other libraries after {suspect[2].step}"
        scan.attempt(check, functools.partial(_screen_other_victims, scan, suspect))


def rule_out_other_steps(scan: Scan) -> None:
    """Late, because it uses up the suspect's own control."""
    for suspect in _state_suspects(scan):
        for victim in _victims_of(scan, suspect[0])[:1]:
            if not _failing_together(scan, suspect[0].name, victim):
                check = f"timing the other steps of {scan.title(suspect[0].name)}"
                scan.attempt(check, functools.partial(_screen_other_steps, scan, suspect, victim), "note")


def _with_victim(scan: Scan, order: list[str], victim: str, members: list[str]) -> Recipe:
    return scan.in_company([name for name in order if name == victim or name in members], again=False)


def _trigger(scan: Scan, recipe: Recipe, culprit: str, work: tuple[str, str]) -> tuple[Recipe, Step]:
    """The first of the culprit's steps after which the victim is slow."""
    own = scan.surveys[culprit].steps
    for index, step in enumerate(own[:-1]):
        shorter = Recipe(tuple(each for each in recipe.steps if each not in own[index + 1 :]))
        if Question(scan, _scenario(scan, shorter, *work, culprit), None).screen().verdict != "clear":
            return shorter, step
    return recipe, own[-1]


def _hunt(scan: Scan, order: list[str], work: tuple[str, str]) -> None:
    """Finds the culprits in a group, one after another: one fault may hide the next."""
    victim = work[0]

    @functools.cache
    def slow(members: tuple[str, ...]) -> bool:
        scenario = _scenario(scan, _with_victim(scan, order, victim, list(members)), *work, None)
        return all(Question(scan, scenario, None).screen(replica).verdict != "clear" for replica in (0, 1))

    seen = [each for each in scan.record.experiments if each.pattern == "lasting" and each.culprit]
    judged = {each.culprit for each in seen if each.victim == victim and each.verdict == "slower"}
    members = [name for name in order if name != victim and name not in judged and not scan.loads(name, victim)]
    members = [name for name in members if not scan.surveys[name].pin or not judged]
    while members and slow(tuple(members)):
        culprits = smallest(members, lambda subset: slow(tuple(subset)))
        recipe, step = _trigger(scan, _with_victim(scan, order, victim, culprits), culprits[0], work)
        changes = scan.surveys[culprits[0]].changes
        owner = next((change.owner for each, change in changes if each == step and change.owner), culprits[0])
        scenario = _scenario(scan, recipe, *work, culprits[0])
        experiment = Question(scan, scenario, owner, scan.lab.setup.label(step)).confirm(2)
        scan.keep(replace(experiment, suspects=culprits if len(culprits) > 1 else []))
        members = [name for name in members if name != culprits[0]]


def _screen_in_group(scan: Scan, order: list[str], work: tuple[str, str]) -> None:
    screen = Question(scan, _scenario(scan, scan.in_company(order), *work, None), None).screen()
    scan.record.experiments.append(replace(screen, suspects=[name for name in order if name != work[0]][:20]))
    if screen.verdict != "clear":
        _hunt(scan, order, work)


def timing_groups(scan: Scan) -> list[list[str]]:
    """A library that never rests would slow everyone; it has been tried by itself."""
    calm = ([name for name in order if not scan.surveys[name].restless] for order in scan.groups)
    return [order for order in calm if len(order) > 1]


def screen_groups(scan: Scan) -> None:
    """In the two orders every library comes both before and after every other, so two processes screen all pairs."""
    for victim in scan.victims():
        for workload in scan.probes[victim].workloads:
            for order in timing_groups(scan):
                if victim in order:
                    check = f"timing {scan.probes[victim].workloads[workload]} beside the other libraries"
                    scan.attempt(check, functools.partial(_screen_in_group, scan, order, (victim, workload)))
