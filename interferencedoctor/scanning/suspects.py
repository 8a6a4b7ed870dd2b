"""Times the victims of each library whose state already gives it away: it pins the caller, or never rests."""

from __future__ import annotations

import functools

from ..model.evidence import Change, Experiment
from ..model.scenario import Recipe, Step
from ..words import listed
from .context import Scan, Survey
from .experiment import Question
from .lasting import lasting_scenario

Suspect = tuple[Survey, Step, Change]


def _state_suspects(scan: Scan) -> list[Suspect]:
    """Libraries that pin the caller or never rest, each once: not also the wrapper that imports it."""
    suspects: list[Suspect] = []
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


def _question(scan: Scan, suspect: Suspect, after: Recipe, victim: str, workload: str) -> Question:
    survey, step, change = suspect
    treatment = Recipe(survey.steps_through(step) + after.steps)
    return Question(
        scan, lasting_scenario(scan, treatment, victim, workload, survey.name), change.owner, change.step, True
    )


def _confirm_suspect(scan: Scan, suspect: Suspect, victim: str) -> None:
    lead = next(iter(scan.probes[victim].workloads))
    scan.keep(_question(scan, suspect, scan.alone(victim), victim, lead).confirm(first=0))


def _failing_together(scan: Scan, *names: str) -> bool:
    return any(set(each.libraries) <= set(names) for each in scan.record.failures if each.context == "together")


def try_state_suspects(scan: Scan) -> None:
    """The state was the screen, so the likeliest victim goes straight to confirmation."""
    for suspect in _state_suspects(scan):
        survey, step, change = suspect
        if change.kind == "mask" and not _victims_of(scan, survey):
            scan.skip(f"the harm of {scan.title(survey.name)}'s pin", "no other library has a workload; name one too")
        if survey.steps != survey.victim_steps:  # its surveyed workers are pinned, and so no controls
            scan.lab.spare(Recipe(survey.steps), (0, 1))
        for victim in _victims_of(scan, survey)[:1]:
            recipe = Recipe(survey.steps_through(step) + scan.alone(victim).steps)
            keys = [(each, replica) for each in (recipe, scan.alone(victim)) for replica in range(3)]
            keys += [(scan.alone(survey.name), 0)] if survey.work else []  # its own control, for later
            if not scan.lab.workers(keys, together=False)[0].failure:
                check = f"timing {scan.title(victim)} after {scan.lab.setup.label(step)}"
                scan.attempt(check, functools.partial(_confirm_suspect, scan, suspect, victim))


def _screen_other_steps(scan: Scan, suspect: Suspect, victim: str) -> None:
    """The steps before the trigger, and the other order."""
    survey, step, change = suspect
    earlier, alone, label = survey.steps_through(step)[:-1], scan.alone(victim).steps, scan.lab.setup.label
    trials = {listed([label(each) for each in earlier]): earlier + alone} if earlier else {}
    trials[f"{change.step} once {scan.title(victim)} has run"] = (*earlier, *alone, step)
    for trigger, steps in trials.items():
        scan.lab.spare(Recipe(steps[:-1] if steps[-1] == step else earlier))
        scenario = lasting_scenario(scan, Recipe(steps), victim, None, survey.name)
        screen = Question(scan, scenario, change.owner, trigger, suspect=True).screen()
        if screen.verdict == "clear":
            scan.record.ruled_out.append(f"{trigger}: {screen.workload} is not slower, {screen.slowdown}")
        if screen.verdict != "slower":
            scan.record.experiments.append(screen)


def _own_experiments(scan: Scan, change: Change) -> list[Experiment]:
    return [each for each in scan.record.experiments if (each.culprit, each.trigger) == (change.owner, change.step)]


def _time_workloads(scan: Scan, suspect: Suspect, victim: str, after: Recipe) -> None:
    """Those not timed yet, in a process that has taken the steps `after` since the trigger."""
    done = {each.scenario.work for each in _own_experiments(scan, suspect[2]) if each.scenario}
    has_replicas = (victim, next(iter(scan.probes[victim].workloads))) in done
    for workload in (each for each in scan.probes[victim].workloads if (victim, each) not in done):
        guilty = any((each.verdict, each.stage) == ("slower", "confirm") for each in _own_experiments(scan, suspect[2]))
        question = _question(scan, suspect, scan.alone(victim), victim, workload)
        screening = _question(scan, suspect, after, victim, workload)
        experiment = screening.glance() if guilty and not has_replicas else screening.screen()
        if not guilty and experiment.verdict != "clear":
            experiment = question.confirm()
        elif has_replicas and experiment.verdict != "clear":
            experiment = question.confirm(first=0, briefly=True)
        scan.keep(experiment)


def _screen_other_victims(scan: Scan, suspect: Suspect) -> None:
    """The victims that neither pin nor spin share one process, which goes on from one of the first victim's."""
    survey, trigger, _ = suspect
    victims = [name for name in _victims_of(scan, survey) if not _failing_together(scan, survey.name, name)]
    for first in victims[:1]:
        _time_workloads(scan, suspect, first, scan.alone(first))
        scan.lab.spare(Recipe(survey.steps_through(trigger) + scan.alone(first).steps), (0, 2))
    calm = [name for name in victims if not scan.surveys[name].pin and not scan.surveys[name].restless]
    company = Recipe(tuple(step for name in calm for step in scan.alone(name).steps))
    if set(calm) & set(victims[1:]) and scan.lab.worker(Recipe(survey.steps_through(trigger) + company.steps)).failure:
        calm = []
    for victim in victims[1:]:
        _time_workloads(scan, suspect, victim, company if victim in calm else scan.alone(victim))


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
