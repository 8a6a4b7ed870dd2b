"""Calls in alternation: the culprit's pool is still spinning when the victim's call begins."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from ..mechanisms.spin import BURNING
from ..model.evidence import Experiment
from ..model.scenario import Recipe, Scenario
from .context import Scan, Survey
from .experiment import Question, worth_confirming
from .lasting import timing_groups
from .trials import REPLICA

# A victim that is slowed this much is confirmed at once. One near the threshold takes many pairs, so it waits.
_PLAIN = 1.4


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
    return Question(scan, scenario, culprit.name, trigger, suspect=culprit.burn_after_call >= BURNING)


def _in_pair(scan: Scan, culprit: Survey, victim: str, replicas: Iterable[int]) -> Question:
    """The control is the victim alone, unless merely being loaded beside the culprit slows it already."""
    pair = scan.in_company([culprit.name, victim], again=False)
    if scan.surveys[victim].pin or scan.lab.workers([(pair, n) for n in replicas], together=False)[0].failure:
        pair = scan.in_company([victim, culprit.name], again=False)
    lasting = (each for each in scan.record.experiments if each.pattern == "lasting" and each.verdict != "clear")
    slowed = any((each.culprit, each.victim) == (culprit.name, victim) for each in lasting) and not culprit.pin
    return _question(scan, culprit, victim, pair, pair if slowed or scan.surveys[victim].pin else scan.alone(victim))


def _in_group(scan: Scan, culprit: Survey, victim: str) -> Question:
    """In the two group workers by turns: one's pools come to rest while the other is timed."""
    orders = [order for order in timing_groups(scan) if {culprit.name, victim} <= set(order)]
    if not orders:
        return _in_pair(scan, culprit, victim, [0])
    grouped = ((each.victim, each.workload, each.verdict) for each in scan.record.experiments if not each.culprit)
    slowed = (victim, next(iter(scan.probes[victim].workloads.values())), "slower") in grouped
    treatment = scan.in_company(orders[len(scan.record.experiments) % len(orders)])
    return _question(scan, culprit, victim, treatment, treatment if slowed else scan.alone(victim))


def _confirm(scan: Scan, culprit: Survey, victim: str) -> Experiment:
    question = _in_pair(scan, culprit, victim, (1, 2, 3))
    experiment = question.confirm()
    if question.scenario.treatment not in map(scan.in_company, scan.groups):
        scan.lab.end(question.scenario.treatment, but=REPLICA)
    return experiment


def _is_plain(screen: Experiment) -> bool:
    return bool(screen.slowdown and screen.slowdown.ratio >= _PLAIN)


def _try_culprit(scan: Scan, culprit: Survey, victims: list[str]) -> None:
    """Spinners meet every victim; the others only the likeliest, since they show nothing that could hurt."""
    doubts: list[Experiment] = []
    guilty = tried = False
    for victim in victims if culprit.burn_after_call >= BURNING else victims[:1]:
        question = _in_group(scan, culprit, victim)
        experiment = question.glance() if guilty else question.screen()
        # A spell of the host can hide the harm to the likeliest victim, or fake what a confirmation did not show.
        surprising = (
            _is_plain(experiment) if tried else question.suspect and victim == victims[0] and not _is_plain(experiment)
        )
        if surprising and not guilty:
            experiment = question.screen(longer=2)
        if not guilty and _is_plain(experiment):
            experiment = _confirm(scan, culprit, victim)
            guilty, tried = experiment.verdict == "slower", True
        if guilty or experiment.verdict == "clear":
            scan.keep(experiment)
        else:
            doubts.append(experiment)
    screens = [each for each in doubts if each.stage == "screen" and worth_confirming(each) and not tried]
    for screen in screens[:1]:
        doubts.remove(screen)
        scan.keep(_confirm(scan, culprit, screen.victim or ""))
    for experiment in doubts:
        scan.keep(experiment)


def alternate(scan: Scan) -> None:
    clashing = [set(each.libraries) for each in scan.record.failures if each.context == "together"]
    for culprit in scan.timed():
        confirmed = (each for each in scan.record.experiments if (each.stage, each.verdict) == ("confirm", "slower"))
        blamed = [each.culprit for each in confirmed if each.pattern == "alternating" and each.culprit in scan.surveys]
        shared = culprit.pool_owners and culprit.pool_owners <= set(blamed)
        if culprit.restless or culprit.target.borrowed or shared or scan.covered(culprit.name, filter(None, blamed)):
            continue
        victims = [
            name
            for name in scan.victims()
            if name != culprit.name and not scan.surveys[name].restless and {name, culprit.name} not in clashing
            if not scan.loads(culprit.name, name)
        ]
        check = f"alternating calls of {scan.title(culprit.name)} with the other libraries"
        scan.attempt(check, functools.partial(_try_culprit, scan, culprit, victims), "warning")
