"""Measures what each library's idle threads do, right after a call and long after."""

from collections.abc import Iterator

from ..engine import stats
from ..model.observations import Change
from ..model.scenario import Recipe, Step
from ..rules.thresholds import BURNING
from ..subjects.workers.idling import endless_burn
from ..subjects.workers.pool import WorkerPool
from .single_library import Surveyor
from .surveys import Survey, Surveys
from .timer import Timer

_TURN_SECONDS = 0.004  # enough for a few calls


def libraries(surveys: Surveys) -> Iterator[str]:
    """Yield the libraries to watch at rest.

    A runtime is as restless as the library that loads it, and is not blamed a second time.
    """
    for survey in surveys.culprits():
        if surveys.covered(
            survey.name, [other.name for other in surveys.values() if other.restless]
        ):
            survey.restless = True
        else:
            yield survey.name


def with_work(surveys: Surveys) -> list[str]:
    return [survey.name for survey in surveys.culprits() if survey.work]


def after_a_call(pool: WorkerPool, timer: Timer, surveys: Surveys, name: str) -> None:
    """Measure how much CPU a library's threads burn right after a call.

    This is done for all libraries before any is watched at rest, because most thread pools' time to
    spin runs out while they are frozen.
    """
    survey = surveys[name]
    work = survey.work
    assert work
    (worker,) = pool.working([(Recipe(survey.steps), 0)])
    arm = timer.sampler.alone(worker.recipe, work, _TURN_SECONDS)
    burning = worker.idle_burn(work)
    survey.call_ms = stats.latency(arm.blocks)
    survey.burn_after_call = round(sum(burning.values()), 2)
    survey.working = max(
        arm.conditions.working, 1 + sum(share >= BURNING for share in burning.values())
    )
    survey.pool_owners = {
        worker.pool_owners.get(tid, "") for tid, share in burning.items() if share > BURNING
    }
    if not survey.pin:  # a pinned worker is no picture of the library at its best
        timer.keep_threads(arm.threads, f"{survey.name} alone", burning)


def _first_restless_step(pool: WorkerPool, survey: Survey) -> Step:
    for step in survey.steps[:-1]:
        worker = pool.worker(Recipe(survey.steps_through(step)))
        worker.settle()
        if worker.restless:
            return step
    return survey.steps[-1]


def watch(pool: WorkerPool, surveyor: Surveyor, surveys: Surveys, name: str) -> None:
    survey = surveys[name]
    (worker,) = pool.working([(Recipe(survey.steps), 0)])
    if burning := endless_burn(worker):
        survey.restless = True
        step = _first_restless_step(pool, survey)
        owner = worker.pool_owners.get(max(burning, key=burning.__getitem__), name)
        chain = [name, owner] if owner != name else []
        change = Change(
            kind="restless",
            after=f"{sum(burning.values()):.1f}",
            step=pool.setup.label(step),
            chain=chain,
        )
        recipe = Recipe(survey.steps_through(step))
        survey.changes.append((step, surveyor.record_change(step, change, recipe)))
