"""Calls in alternation: the culprit's pool is still spinning when the victim's call begins."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..model.evidence import Experiment
from ..model.scenario import Recipe, Scenario
from .bouts import CONFIRMING
from .context import Scan, Survey
from .experiment import Question, worth_confirming
from .lasting import timing_groups
from .trials import REPLICA

_PLAIN = 1.4  # once a victim is slowed this much, a glance will do for the others
_LARGE = 1.6  # beyond this, a larger effect is no easier to confirm


def _question(scan: Scan, culprit: Survey, victim: str, treatment: Recipe, control: Recipe) -> Question:
    assert culprit.work
    scenario = Scenario(
        kind="alternating",
        treatment=treatment,
        control=control,
        work=scan.surveys[victim].work,
        culprit_work=culprit.work,
    )
    trigger = f"{culprit.target.probe.workloads[culprit.work[1]]} before each call"
    return Question(scan, scenario, culprit.name, trigger, suspect=culprit.spins)


def _in_pair(scan: Scan, culprit: Survey, victim: str, replicas: Sequence[int]) -> Question:
    """The control is the victim alone, unless merely being loaded beside the culprit slows it already."""
    pair = scan.in_company([culprit.name, victim], again=False)
    keys = [(recipe, replica) for recipe in (pair, scan.alone(victim)) for replica in replicas]
    if scan.surveys[victim].pin or scan.lab.workers(keys, together=False)[0].failure:
        pair = scan.in_company([victim, culprit.name], again=False)
    lasting = (each for each in scan.record.experiments if each.pattern == "lasting" and each.verdict != "clear")
    slowed = any((each.culprit, each.victim) == (culprit.name, victim) for each in lasting) and not culprit.pin
    return _question(scan, culprit, victim, pair, pair if slowed or scan.surveys[victim].pin else scan.alone(victim))


def _in_group(scan: Scan, culprit: Survey, victim: str, turn: int) -> Question:
    """In the two group workers by turns: one's pools come to rest while the other is timed."""
    orders = [order for order in timing_groups(scan) if {culprit.name, victim} <= set(order)]
    if not orders:
        return _in_pair(scan, culprit, victim, [0])
    grouped = ((each.victim, each.workload, each.verdict) for each in scan.record.experiments if not each.culprit)
    slowed = (victim, next(iter(scan.probes[victim].workloads.values())), "slower") in grouped
    treatment = scan.in_company(orders[turn % len(orders)])
    return _question(scan, culprit, victim, treatment, treatment if slowed else scan.alone(victim))


def _confirm(scan: Scan, culprit: Survey, victim: str) -> Experiment:
    if culprit.name not in scan.victims()[:1]:  # that one's replicas are the controls of most confirmations
        scan.lab.spare(scan.alone(culprit.name), CONFIRMING)
    question = _in_pair(scan, culprit, victim, CONFIRMING)
    experiment = question.confirm()
    if question.scenario.treatment not in map(scan.in_company, scan.groups):
        scan.lab.end(question.scenario.treatment, but=REPLICA)
    return experiment


def _ratio(screen: Experiment) -> float:
    return screen.slowdown.ratio if screen.slowdown else 1


def _is_plain(screen: Experiment) -> bool:
    return _ratio(screen) >= _PLAIN


def _cost_to_prove(scan: Scan, screen: Experiment) -> tuple[bool, bool, bool, bool, float]:
    """A small effect takes many pairs. A victim that spins too slows the culprit back, which muddles every cure."""
    victim = scan.surveys[screen.victim or ""]
    return not _is_plain(screen), victim.slow_to_start, victim.spins, victim.slow_to_time, -min(_ratio(screen), _LARGE)


def _try_culprit(scan: Scan, culprit: Survey, victims: list[str]) -> None:
    """Spinners meet every victim; the others only the likeliest, since they show nothing that could hurt."""
    questions: dict[str, Question] = {}
    results: dict[str, Experiment] = {}
    glanced: set[str] = set()
    for turn, victim in enumerate(victims if culprit.spins else victims[:1], len(scan.record.experiments)):
        question = questions[victim] = _in_group(scan, culprit, victim, turn)
        if any(map(_is_plain, results.values())):
            glanced.add(victim)
        results[victim] = question.glance() if victim in glanced else question.screen()
    for victim in victims[:1] if culprit.spins else ():
        if not _is_plain(results[victim]):  # a slow spell can hide harm, and has now had time to pass
            results[victim] = questions[victim].screen(longer=2)
    failed = False
    for victim in sorted(results, key=lambda victim: _cost_to_prove(scan, results[victim])):
        # Beside a confirmation that failed, a glance clears nobody, and a plain screen may be a slow spell.
        if failed and (victim in glanced or _is_plain(results[victim])):
            results[victim] = questions[victim].screen(longer=2 if _is_plain(results[victim]) else 1)
        if (_is_plain if failed else worth_confirming)(results[victim]):
            results[victim] = _confirm(scan, culprit, victim)
            if results[victim].verdict == "slower":
                scan.keep(results.pop(victim))
                break
            failed = True
    for experiment in results.values():
        scan.keep(experiment)


def alternate(scan: Scan) -> None:
    clashing = [set(each.libraries) for each in scan.record.failures if each.context == "together"]
    for culprit in scan.timed():
        blamed = scan.blamed("alternating")
        shared = culprit.pool_owners and culprit.pool_owners <= set(blamed)
        if culprit.restless or culprit.target.borrowed or shared or scan.covered(culprit.name, blamed):
            continue
        victims = [
            name
            for name in scan.victims()
            if name != culprit.name and not scan.surveys[name].restless and {name, culprit.name} not in clashing
            if not scan.loads(culprit.name, name)
        ]
        check = f"alternating calls of {scan.title(culprit.name)} with the other libraries"
        scan.attempt(check, functools.partial(_try_culprit, scan, culprit, victims), "warning")
