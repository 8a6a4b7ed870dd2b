"""Calls in alternation: the culprit's pool is still spinning when the victim's call begins."""

from __future__ import annotations

import functools

from ..mechanisms.spin import BURNING
from ..model.evidence import Experiment
from ..model.scenario import Recipe, Scenario
from .context import Scan, Survey
from .experiment import Question, worth_confirming
from .lasting import timing_groups

# A victim that is slowed this much makes a steadier lead than a preferred one near the threshold.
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


def _in_pair(scan: Scan, culprit: Survey, victim: str) -> Question:
    """The control is the victim alone, unless merely being loaded beside the culprit slows it already."""
    pair = scan.in_company([culprit.name, victim], again=False)
    if scan.surveys[victim].pin or scan.lab.worker(pair).failure:
        pair = scan.in_company([victim, culprit.name], again=False)
    lasting = (each for each in scan.record.experiments if each.pattern == "lasting" and each.verdict != "clear")
    slowed = any((each.culprit, each.victim) == (culprit.name, victim) for each in lasting) and not culprit.pin
    return _question(scan, culprit, victim, pair, pair if slowed or scan.surveys[victim].pin else scan.alone(victim))


def _screen(scan: Scan, culprit: Survey, victim: str) -> Experiment:
    """In the two group workers, each the other's control in turn: one's pools come to rest while it is frozen."""
    orders = [order for order in timing_groups(scan) if {culprit.name, victim} <= set(order)]
    if not orders:
        return _in_pair(scan, culprit, victim).screen()
    slowed = any(
        each.victim == victim and each.verdict != "clear" and not each.culprit for each in scan.record.experiments
    )
    treatment = scan.in_company(orders[len(scan.record.experiments) % len(orders)])
    return _question(scan, culprit, victim, treatment, treatment if slowed else scan.alone(victim)).screen()


def _try_culprit(scan: Scan, culprit: Survey, victims: list[str]) -> None:
    """Spinners meet every victim; the others only the likeliest, since they show nothing that could hurt."""
    start = len(scan.record.experiments)
    for victim in victims if culprit.burn_after_call >= BURNING else victims[:1]:
        scan.record.experiments.append(_screen(scan, culprit, victim))
    screens = scan.record.experiments[start:]
    ratios = {each.victim: each.slowdown.ratio for each in screens if each.slowdown and worth_confirming(each)}
    leads = sorted((name for name in victims if name in ratios), key=lambda name: ratios[name] < _PLAIN)
    for victim in leads[:2]:
        confirmed = _in_pair(scan, culprit, victim).confirm()
        screens = [each for each in screens if each.victim != victim]
        scan.record.experiments[start:] = screens
        if scan.keep(confirmed).verdict == "slower":
            return
        screens.append(confirmed)
    del scan.record.experiments[start:]
    for experiment in screens:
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
