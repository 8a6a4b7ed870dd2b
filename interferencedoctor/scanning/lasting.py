"""Slowdowns that last: a culprit takes its steps once, and the victim is slower from then on."""

from __future__ import annotations

import functools
import math

from msgspec.structs import replace

from ..model.scenario import Recipe, Scenario, Step
from .bouts import Bout, bout
from .context import Scan
from .experiment import Question
from .narrowing import smallest

_NEAR_ONE = 1.15


def lasting_scenario(scan: Scan, treatment: Recipe, victim: str, workload: str | None, culprit: str | None) -> Scenario:
    """Where the victim's own pin is undone in the treatment, so it is in the control, or others would get the blame."""
    survey = scan.surveys[victim]
    undone = survey.pin and survey.steps == survey.victim_steps and Step("restore") in treatment.steps
    return Scenario(
        kind="lasting",
        treatment=treatment,
        control=scan.in_company([victim]) if undone else scan.alone(victim),
        work=(victim, workload) if workload else survey.work,
        culprit_work=scan.surveys[culprit].work if culprit and Step("use", culprit) in treatment.steps else None,
    )


def _with_victim(scan: Scan, order: list[str], victim: str, members: list[str]) -> Recipe:
    return scan.in_company([name for name in order if name == victim or name in members], again=False)


def _trigger(scan: Scan, recipe: Recipe, culprit: str, work: tuple[str, str]) -> tuple[Recipe, Step]:
    """The first of the culprit's steps after which the victim is slow."""
    own = scan.surveys[culprit].steps
    for index, step in enumerate(own[:-1]):
        shorter = Recipe(tuple(each for each in recipe.steps if each not in own[index + 1 :]))
        if Question(scan, lasting_scenario(scan, shorter, *work, culprit), None).screen().verdict != "clear":
            return shorter, step
    return recipe, own[-1]


def _hunt(scan: Scan, order: list[str], work: tuple[str, str]) -> None:
    """Finds the culprits in a group, one after another: one fault may hide the next."""
    victim = work[0]

    @functools.cache
    def slow(members: tuple[str, ...]) -> bool:
        scenario = lasting_scenario(scan, _with_victim(scan, order, victim, list(members)), *work, None)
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
        scenario = lasting_scenario(scan, recipe, *work, culprits[0])
        experiment = Question(scan, scenario, owner, scan.lab.setup.label(step), suspect=True).confirm(2)
        scan.keep(replace(experiment, suspects=culprits if len(culprits) > 1 else []))
        members = [name for name in members if name != culprits[0]]


def _screen_in_groups(scan: Scan, orders: list[list[str]], work: tuple[str, str]) -> None:
    """All in one duel, against one control."""
    scenarios = [lasting_scenario(scan, scan.in_company(order), *work, None) for order in orders]
    shared = bout(scan, scenarios[0], 0, [each.treatment for each in scenarios[1:]])
    for order, scenario, taken in zip(orders, scenarios, shared.each()):
        _follow_up(scan, order, Question(scan, scenario, None), taken)


def _follow_up(scan: Scan, order: list[str], question: Question, taken: Bout) -> None:
    screen, work = question.screen(taken=taken), question.scenario.work
    assert work
    for most in (math.inf, _NEAR_ONE):  # a hunt starts processes that hold every library; a slow spell soon passes
        if screen.verdict != "clear" and screen.slowdown and screen.slowdown.ratio < most:
            again = question.screen(longer=2)
            screen = screen if again.blurred and not screen.blurred else again
    scan.record.experiments.append(replace(screen, suspects=[name for name in order if name != work[0]][:20]))
    if screen.verdict != "clear":
        _hunt(scan, order, work)


def timing_groups(scan: Scan) -> list[list[str]]:
    """A library that never rests would slow everyone; it has been tried by itself."""
    calm = ([name for name in order if not scan.surveys[name].restless] for order in scan.groups)
    return [order for order in calm if len(order) > 1]


def screen_groups(scan: Scan) -> None:
    """In the two orders every library comes both before and after every other, so two processes screen all pairs."""
    for victim in sorted(scan.victims(), key=lambda name: scan.surveys[name].spins):  # the next waits for a spinner
        orders = [order for order in timing_groups(scan) if victim in order]
        for workload, label in scan.probes[victim].workloads.items():
            for start in range(0, len(orders), 2):  # no more, so that they fit in memory
                action = functools.partial(_screen_in_groups, scan, orders[start : start + 2], (victim, workload))
                scan.attempt(f"timing {label} beside the other libraries", action)
