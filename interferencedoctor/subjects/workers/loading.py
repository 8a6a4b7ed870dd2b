"""Has a worker follow a recipe, perhaps as far as its exit."""

import os

from ...errors import WorkerFailed
from ...inventory.load_errors import Process
from ...inventory.packages import Packages
from ...model.failure import Failure
from ...model.host import Environment
from ...model.scenario import Recipe
from ..interpreter import user_variables
from ..loading_facts import with_facts
from .channel import Patience
from .pool import WorkerPool
from .worker import Worker

_EXIT_SECONDS = 4  # asleep
_TRIES = 3  # for a worker that is killed from outside


def answers_of(worker: Worker) -> dict[str, float | None]:
    """Return, by library, the digest of what its first use computed."""
    answers: dict[str, float | None] = {}
    for step, result in worker.results:
        if step.kind == "use":
            answers.setdefault(step.library, result.answer)
    return answers


def failure_of(worker: Worker, environment: Environment, packages: Packages) -> Failure | None:
    """Return a worker's failure, with what the loader and the packages say about it."""
    if not worker.failure:
        return None
    loaded = dict.fromkeys(worker.dlls.get("loaded", ()), worker.failure.library)
    loaded |= {found.path: step.library for step, done in worker.results for found in done.objects}
    program, variables = os.path.realpath(environment.python), user_variables(worker.recipe.env)
    prefixes, folders = tuple(environment.prefixes), tuple(worker.dlls.get("folders", ()))
    process = Process(program, variables, loaded, prefixes, packages, folders)
    return with_facts(worker.failure, worker.causes, process)


def _let_exit(worker: Worker, timeout: float) -> None:
    try:
        with worker.thawed():
            worker.channel.finish(Patience(_EXIT_SECONDS, timeout))
    except WorkerFailed as failed:
        worker.fail(failed, "exit", worker.recipe.libraries[-1], "exit")


def load(pool: WorkerPool, recipe: Recipe, replica: int, to_its_exit: bool) -> Worker:
    for _ in range(_TRIES):
        worker = pool.worker(recipe, replica)
        if to_its_exit and not worker.failure:
            _let_exit(worker, pool.setup.timeout)
        if not worker.killed:
            return worker
    message = "it is killed from outside again and again; is memory short?"
    raise WorkerFailed(Failure(kind="crash", message=message), killed=True)
