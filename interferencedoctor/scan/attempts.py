"""Has a worker follow a recipe, perhaps as far as its exit, and says what became of it."""

from typing import Literal

from ..model.failure import Failure
from ..model.observations import Attempt
from ..model.scenario import Recipe
from ..subjects.workers.channel import Patience, WorkerFailed
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.worker import Worker

Goal = Literal["use", "exit"]
_EXIT_SECONDS = 4  # asleep


def attempt_of(worker: Worker, goal: Goal, replica: int = 0) -> Attempt:
    first_uses = {
        step.library: result for step, result in reversed(worker.results) if step.kind == "use"
    }
    return Attempt(
        goal=goal,
        libraries=worker.recipe.libraries,
        replica=replica,
        fate=worker.failure,
        answers={library: result.answer for library, result in first_uses.items()},
    )


def let_exit(worker: Worker, timeout: float) -> None:
    if worker.failure:
        return
    try:
        with worker.thawed():
            worker.channel.finish(Patience(_EXIT_SECONDS, timeout))
    except WorkerFailed as failed:
        worker.fail(failed, "exit", worker.recipe.libraries[-1], "exit")


def attempt(lab: WorkerPool, recipe: Recipe, goal: Goal, replica: int) -> Attempt:
    for _ in range(3):
        worker = lab.worker(recipe, replica)
        if goal == "exit":
            let_exit(worker, lab.setup.timeout)
        if not worker.killed:
            return attempt_of(worker, goal, replica)
    raise WorkerFailed(
        Failure(
            kind="crash", message="it is killed from outside again and again; is memory short?"
        ),
        True,
    )
