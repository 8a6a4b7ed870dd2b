"""Checks that a child which is forked after a library's pool has started can do the same work."""

from ..engine.engine import Engine
from ..engine.question import Effort, Question
from ..errors import WorkerFailed
from ..model.coverage import Miss
from ..model.metrics import Objective
from ..model.scenario import Scenario
from ..platforms.current import system
from ..rules.questions import LIBRARIES
from ..subjects.workers.pool import WorkerPool
from .surveys import Survey, Surveys


def _fork_each(
    engine: Engine, pool: WorkerPool, surveys: list[Survey], replica: int, with_stack: bool
) -> dict[str, bool]:
    """Tell by library whether the child failed. All fork at once, since they mostly wait."""
    failed = {}

    def fork(survey: Survey) -> None:
        question = Question(
            subject=LIBRARIES,
            purpose="fork",
            objective=Objective("failure"),
            mode="traced" if with_stack else "observed",
            effort=Effort(first_replica=replica),
            scenario=Scenario(kind="fork", treatment=survey.alone, work=survey.work),
        )
        try:
            failed[survey.name] = any(trial.failure for trial in engine.run_once(question))
        except WorkerFailed as trouble:
            miss = Miss("fork", "failed", survey.name, trouble.failure.message)
            engine.record.coverage.missed.append(miss)

    for start in range(0, len(surveys), pool.width):
        batch = surveys[start : start + pool.width]
        pool.workers([(survey.alone, replica) for survey in batch])
        pool.side_by_side(fork, batch)
    return failed


def fork_all(engine: Engine, pool: WorkerPool, surveys: Surveys) -> None:
    """A failure must come twice: from the same parent, or from a fresh one if a fork changed it."""
    record = engine.record
    if not system.can_fork:
        return  # so no fault of a fork can occur
    for library in record.environment.libraries:
        library.call_ms = surveys[library.name].call_ms if library.name in surveys else None
    forking = [
        survey for survey in surveys.culprits() if survey.work and not survey.target.borrowed
    ]
    first = _fork_each(engine, pool, forking, 0, with_stack=False)
    failed = [name for name in first if first[name]]
    # A runtime's failure is that of the library which loads it.
    covered = [[name] for name in first if surveys.covered(name, failed)]
    record.trials[:] = [
        trial
        for trial in record.trials
        if trial.purpose != "fork" or trial.libraries not in covered
    ]
    doubted = [surveys[name] for name in failed if [name] not in covered]
    for replica in (0, 1):
        again = _fork_each(engine, pool, doubted, replica, with_stack=record.thorough)
        doubted = [surveys[name] for name in again if not again[name]]
