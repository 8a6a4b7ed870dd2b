"""More threads than CPU time: several workers at once, or a quota. The control is the same work within its budget."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from ..mechanisms._knobs import Knobs
from ..mechanisms.quota import THROTTLED, confinement, tail_suffers
from ..mechanisms.spin import BURNING
from ..model.evidence import Experiment
from ..model.scenario import Recipe, Scenario
from .channel import WorkerFailed
from .conditions import conditions
from .context import Scan, Survey
from .duel import Arm
from .experiment import Question, worth_confirming

_DEFAULT_WORKERS = 2


def _working_threads(scan: Scan, recipe: Recipe, work: tuple[str, str]) -> float:
    worker = scan.lab.worker(recipe)
    if worker.failure:
        return float("inf")
    arm = Arm([worker], work)
    scan.table.duel([arm], 1, 0.02)
    return conditions(arm).working


def _within_budget(scan: Scan, survey: Survey, threads: int, plain: float) -> Recipe | None:
    """The first knob that is seen to shrink the pool."""
    assert survey.work
    for fix in Knobs(scan.record, scan.probes, [survey.name]).thread_limits(threads):
        recipe = scan.alone(survey.name).fixed(fix)
        if _working_threads(scan, recipe, survey.work) < plain:
            return recipe
    return None


def _over_budget(scan: Scan, survey: Survey, threads: int) -> float | None:
    assert survey.work
    working = (
        _working_threads(scan, scan.alone(survey.name), survey.work) if survey.helpers or survey.pool_owners else 1
    )
    return working if threads < working < float("inf") else None


def _try_workers(scan: Scan, survey: Survey, workers: int) -> None:
    assert survey.work
    threads = scan.record.host.thread_budget(workers)
    working = _over_budget(scan, survey, threads)
    if not working:
        return
    alone, budgeted = scan.alone(survey.name), _within_budget(scan, survey, threads, working)
    work = (survey.name, survey.target.probe.crowd or survey.work[1])
    scenario = Scenario(
        kind="workers", treatment=alone, control=budgeted or alone, serial=not budgeted, work=work, callers=workers
    )
    first = _try_crowd(scan, scenario, f"{workers} processes that call it at once")
    try:
        if (first.stage, first.verdict) != ("confirm", "slower"):  # else the finding and its budget stand already
            _try_crowd(scan, replace(scenario, kind="threads"), f"{workers} threads that call it at once", first)
    except WorkerFailed as failed:
        scan.skip(f"{scan.title(survey.name)} in several threads", f"it fails there: {failed.message}", "note")
    if budgeted:
        scan.lab.end(budgeted)


def _try_crowd(scan: Scan, scenario: Scenario, trigger: str, earlier: Experiment | None = None) -> Experiment:
    """After a confirmation that left a doubt, only a plainly larger loss gets another."""
    name = scenario.treatment.libraries[0]
    question = Question(scan, scenario, name, trigger)
    screen = question.screen()
    # Pools that spin stall one another in spells, which one short screen can fall between.
    if not earlier and not worth_confirming(screen) and scan.surveys[name].burn_after_call >= BURNING:
        screen = question.screen(longer=2)
    worth = worth_confirming(screen)
    if earlier and earlier.stage == "confirm" and earlier.verdict != "clear" and earlier.slowdown and screen.slowdown:
        worth = worth and screen.slowdown.low > earlier.slowdown.ratio
    return scan.keep(question.confirm() if worth else screen)


def _blamed(scan: Scan, *patterns: str) -> list[str]:
    found = (each for each in scan.record.experiments if (each.stage, each.verdict) == ("confirm", "slower"))
    return [each.culprit for each in found if each.pattern in patterns and each.culprit]


def try_workers(scan: Scan) -> None:
    workers = scan.options.workers or _DEFAULT_WORKERS
    if workers == 1:
        return
    pooled = [each.name for each in scan.timed() if each.helpers and not each.target.borrowed]
    threads = scan.record.host.thread_budget(workers)
    limits = {name: next(Knobs(scan.record, scan.probes, [name]).thread_limits(threads), None) for name in pooled}
    recipes = [scan.alone(name).fixed(*fixes) for name, fix in limits.items() for fixes in ([], [fix] if fix else [])]
    scan.lab.workers([(recipe, replica) for recipe in recipes for replica in (0, 1)], together=False)
    for survey in scan.timed():
        if not survey.target.borrowed and not scan.covered(survey.name, _blamed(scan, "workers", "threads")):
            check = f"running {scan.title(survey.name)} in {workers} workers"
            scan.attempt(check, functools.partial(_try_workers, scan, survey, workers), "warning")


def _try_quota(scan: Scan, survey: Survey) -> None:
    threads, alone = scan.record.host.thread_budget(), scan.alone(survey.name)
    working = _over_budget(scan, survey, threads)
    if not working:
        return
    control = _within_budget(scan, survey, threads, working) or alone.fixed(confinement(threads))
    scenario = Scenario(kind="quota", treatment=alone, control=control, work=survey.work)
    question = Question(scan, scenario, survey.name, "a loop of calls under the quota")
    screen = question.screen()
    if screen.after.throttled < THROTTLED:  # whatever the timing says, the quota is not the cause
        scan.record.ruled_out.append(f"{scan.title(survey.name)} is hardly throttled by the quota")
        return
    experiment = question.confirm() if screen.verdict != "clear" or tail_suffers(screen) else screen
    if experiment.verdict != "slower" and experiment.stage == "confirm" and tail_suffers(experiment):
        scan.record.experiments.append(replace(experiment, verdict="inconclusive"))
    else:
        scan.keep(experiment)


def try_quota(scan: Scan) -> None:
    for survey in scan.timed():
        if not survey.target.borrowed and not scan.covered(survey.name, _blamed(scan, "quota")):
            check = f"running {scan.title(survey.name)} under the CPU quota"
            scan.attempt(check, functools.partial(_try_quota, scan, survey))
