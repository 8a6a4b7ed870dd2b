"""What each library's threads do when it has nothing for them: right after a call, and long after."""

from __future__ import annotations

import functools

from ..measure import stats
from ..measure.channel import WorkerFailed
from ..measure.worker import Worker
from ..mechanisms.spin import BURNING
from ..model.evidence import Change
from ..model.scenario import Recipe, Step
from .conditions import idle_burn, thread_rows
from .context import Scan, Survey
from .duel import Arm
from .survey import record_change

# On top of the usual wait. A spin that counts rounds lasts far longer under a quota, or where system calls are slow.
_LAST_CHANCE_SECONDS = 3


def _after_a_call(scan: Scan, survey: Survey, worker: Worker, work: tuple[str, str]) -> None:
    arm = Arm([worker], work)
    scan.table.duel([arm], 1, 0.004)
    burning = {int(tid): share for tid, share in worker.ask("burn", after=work, seconds=0.004).items()}
    survey.call_ms = stats.latency(arm.blocks)
    survey.burn_after_call = round(sum(burning.values()), 2)
    survey.pool_owners = {worker.pool_owners.get(tid, "") for tid, share in burning.items() if share > BURNING}
    if not survey.pin:  # a pinned worker is no picture of the library at its best
        scan.record.threads += thread_rows(arm, f"{survey.name} alone", burning)


def _first_restless_step(scan: Scan, survey: Survey) -> Step:
    for step in survey.steps[:-1]:
        worker = scan.lab.worker(Recipe(survey.steps_through(step)))
        worker.settle()
        if worker.restless:
            return step
    return survey.steps[-1]


def _watch(scan: Scan, survey: Survey) -> None:
    worker = scan.lab.worker(Recipe(survey.steps))
    if worker.failure:
        raise WorkerFailed("error", worker.failure.message)
    if survey.work and not scan.options.quick:
        _after_a_call(scan, survey, worker, survey.work)
    worker.settle()
    worker.restless = worker.restless and worker.ask("settle", limit=_LAST_CHANCE_SECONDS) is None
    burning = idle_burn(worker, None) if worker.restless else {}
    survey.restless = sum(burning.values()) >= BURNING
    if survey.restless:
        step = _first_restless_step(scan, survey)
        owner = worker.pool_owners.get(max(burning, key=burning.__getitem__), survey.name)
        chain = [survey.name, owner] if owner != survey.name else []
        change = Change(
            kind="restless", after=f"{sum(burning.values()):.1f}", step=scan.lab.setup.label(step), chain=chain
        )
        survey.changes.append((step, record_change(scan, step, change, Recipe(survey.steps_through(step)))))


def watch_idle_threads(scan: Scan) -> None:
    for survey in scan.culprits():
        if scan.covered(survey.name, [each.name for each in scan.surveys.values() if each.restless]):
            survey.restless = True
        else:
            scan.attempt(f"watching {scan.title(survey.name)}'s idle threads", functools.partial(_watch, scan, survey))
