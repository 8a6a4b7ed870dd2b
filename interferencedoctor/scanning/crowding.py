"""More threads than CPU time: several workers at once, or a quota. The control is the same work within its budget."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from ..measure.channel import WorkerFailed
from ..measure.lab import Key
from ..mechanisms._knobs import Knobs
from ..mechanisms.quota import THROTTLED, confinement, tail_suffers
from ..model.evidence import Experiment
from ..model.scenario import Recipe, Scenario
from .bouts import CONFIRMING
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


def _crowd(scan: Scan, survey: Survey) -> Scenario | None:
    """Several processes at once, if the library's pool is too large for that."""
    assert survey.work
    workers = scan.options.workers or _DEFAULT_WORKERS
    threads = scan.record.host.thread_budget(workers)
    working = _over_budget(scan, survey, threads)
    if not working:
        return None
    alone, budgeted = scan.alone(survey.name), _within_budget(scan, survey, threads, working)
    work = (survey.name, survey.target.probe.crowd or survey.work[1])
    return Scenario(
        kind="workers", treatment=alone, control=budgeted or alone, serial=not budgeted, work=work, callers=workers
    )


def _try_processes(scan: Scan, survey: Survey) -> None:
    scenario = _crowd(scan, survey)
    if not scenario:
        return
    question = Question(scan, scenario, survey.name, f"{scenario.callers} processes that call it at once")
    if survey.spins:  # such pools stall one another in spells, which a short screen can fall between
        experiment = question.confirm()
    else:
        screen = question.screen()
        experiment = question.confirm() if worth_confirming(screen) else screen
    scan.keep(experiment)
    if (experiment.stage, experiment.verdict) == ("confirm", "slower"):  # threads could add nothing to its budget
        _end_control(scan, scenario)
    else:
        scan.crowds.append((scenario, experiment))


def _try_threads(scan: Scan, scenario: Scenario, processes: Experiment) -> None:
    """After a confirmation that left a doubt, only a plainly larger loss gets another."""
    trigger = f"{scenario.callers} threads that call it at once"
    question = Question(scan, replace(scenario, kind="threads"), processes.culprit, trigger)
    try:
        screen = question.screen()
        worth = worth_confirming(screen)
        if processes.stage == "confirm" and processes.verdict != "clear" and processes.slowdown and screen.slowdown:
            worth = worth and screen.slowdown.low > processes.slowdown.ratio
        scan.keep(question.confirm() if worth else screen)
    except WorkerFailed as failed:
        check = f"{scan.title(scenario.treatment.libraries[0])} in several threads"
        scan.skip(check, f"it fails there: {failed.message}", "note")
    _end_control(scan, scenario)


def _end_control(scan: Scan, scenario: Scenario) -> None:
    if scenario.control and not scenario.serial:
        scan.lab.end(scenario.control)


def _likely_needed(scan: Scan, survey: Survey, workers: int) -> list[Key]:
    """For a screen; for a spinner, its confirmation here and that of the alternating calls, which goes on from them."""
    alone, knobs = scan.alone(survey.name), Knobs(scan.record, scan.probes, [survey.name])
    limit = next(knobs.thread_limits(scan.record.host.thread_budget(workers)), None)
    keys = [(alone, replica) for replica in ((0, *CONFIRMING) if survey.spins else (0, 1))]
    return keys + [(alone.fixed(limit), replica) for replica in range(2 + survey.spins) if limit]


def try_workers(scan: Scan) -> None:
    workers = scan.options.workers or _DEFAULT_WORKERS
    if workers == 1:
        return
    pooled = [each for each in scan.timed() if each.helpers and not each.target.borrowed]
    scan.lab.workers([key for survey in pooled for key in _likely_needed(scan, survey, workers)], together=False)
    for survey in scan.timed():
        if not survey.target.borrowed and not scan.covered(survey.name, scan.blamed("workers")):
            check = f"running {scan.title(survey.name)} in {workers} workers"
            scan.attempt(check, functools.partial(_try_processes, scan, survey), "warning")


def try_threads(scan: Scan) -> None:
    """Late, because every calling thread leaves a pool of its own behind, which would change other timings."""
    for scenario, processes in scan.crowds:
        name = scenario.treatment.libraries[0]
        if not scan.covered(name, scan.blamed("threads")):
            check = f"running {scan.title(name)} in {scenario.callers} threads"
            scan.attempt(check, functools.partial(_try_threads, scan, scenario, processes), "warning")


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
        if not survey.target.borrowed and not scan.covered(survey.name, scan.blamed("quota")):
            check = f"running {scan.title(survey.name)} under the CPU quota"
            scan.attempt(check, functools.partial(_try_quota, scan, survey))
