"""Forks a worker whose pool has started, and repeats the work in the child."""

import os
import time

import psutil

from ..model.coverage import Miss
from ..model.failure import Failure, FailureKind
from ..model.observations import Attempt
from ..model.record import Record
from ..model.scenario import Step
from ..platforms import stacks
from ..platforms.os_errors import tolerated
from ..platforms.threads import read_threads
from ..subjects.workers.channel import WorkerFailed, exit_text
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.worker import Worker
from ..words import duration
from .surveys import Survey, Surveys

_LEAST_SECONDS = 0.3
_SLACK = 50  # times the parent's latency, for three calls


def _deadline(lab: WorkerPool, worker: Worker, survey: Survey) -> float:
    """From the same work in the parent. A fix may make the child load the library again."""
    work = _SLACK * survey.call_ms / 1000 or 3 * lab.setup.seconds_alone[Step("use", survey.name)]
    reloads = any(step.kind == "code" for step in worker.recipe.steps)
    return _LEAST_SECONDS + work + (3 + 5 * survey.seconds if reloads else 0)


def _await_child(worker: Worker, child: int, deadline: float) -> tuple[FailureKind, str] | None:
    """Only the child's own behaviour counts against the deadline, not the time that a busy host keeps it waiting."""
    start = moved = time.monotonic()
    last = 0.0
    while True:
        worker.channel.send("join", seconds=0.1)
        code = worker.receive()
        if code == 0:
            return None
        if code is not None:
            said = f"{exit_text(code)}: {worker.channel.last_words()}".rstrip(": ")
            return (
                ("crash", f"The child was {said}") if code < 0 else ("error", f"The child {said}")
            )
        threads, now = read_threads(child).values(), time.monotonic()
        used = max((each.cpu for each in threads), default=0)
        if used - last > 0.002 or any(each.state in ("R", "D") for each in threads):
            moved, last = now, used
        if now - moved > deadline:
            return (
                "hang",
                f"The child has slept for {duration(1000 * (now - moved))} without finishing",
            )
        if used > 2 * deadline or now - start > 10 + 20 * deadline:
            return (
                "spin",
                f"The child has used {duration(1000 * used)} of CPU time without finishing",
            )


def fork(
    lab: WorkerPool, worker: Worker, survey: Survey, with_stack: bool = False
) -> Failure | None:
    if worker.failure:
        raise WorkerFailed(worker.failure, worker.killed)
    with worker.thawed():
        worker.channel.send("fork", work=survey.work)
        child = worker.receive()
        ending = _await_child(worker, child, _deadline(lab, worker, survey))
        if ending is None:
            return None
        stack = stacks.fault_stack(worker.channel.output)
        if ending[0] in ("hang", "spin"):
            stack = stacks.main_stack(child) if with_stack else []
            with tolerated("processes"):
                psutil.Process(child).kill()
    step = f"{survey.target.probe.label('use')}, then fork"
    return Failure(
        kind=ending[0],
        message=ending[1],
        phase="fork",
        library=survey.name,
        step=step,
        stack=stacks.shown(stack),
    )


def _fork_each(
    lab: WorkerPool, record: Record, some: list[Survey], replica: int, with_stack: bool
) -> dict[str, Attempt]:
    """All at once, since most of the time goes to waiting."""

    def attempt(survey: Survey) -> Attempt | None:
        try:
            fate = fork(lab, workers[survey.name], survey, with_stack)
        except WorkerFailed as failed:
            record.coverage.missed.append(
                Miss("fork", "failed", survey.name, failed.failure.message)
            )
            return None
        recipe = survey.alone if fate else None
        return Attempt(
            goal="fork",
            libraries=[survey.name],
            replica=replica,
            fate=fate,
            recipe=recipe,
            work=survey.work,
        )

    made: list[Attempt | None] = []
    for start in range(0, len(some), lab.width):
        batch = some[start : start + lab.width]
        workers = dict(
            zip(
                [each.name for each in batch],
                lab.workers([(each.alone, replica) for each in batch]),
            )
        )
        made += lab.side_by_side(attempt, batch)
    return {each.libraries[0]: each for each in made if each}


def fork_all(lab: WorkerPool, surveys: Surveys, record: Record) -> None:
    """A failure must come twice: from the same parent, or from a fresh one, in case the first fork changed that."""
    if os.name != "posix":
        record.coverage.missed.append(
            Miss("fork", "unavailable", detail="this system does not fork")
        )
        return
    some = [each for each in surveys.culprits() if each.work and not each.target.borrowed]
    for library in record.environment.libraries:
        library.call_ms = surveys[library.name].call_ms if library.name in surveys else None
    first = _fork_each(lab, record, some, 0, False)
    failed = [name for name, attempt in first.items() if attempt.fate]
    record.attempts += [
        attempt for name, attempt in first.items() if not surveys.covered(name, failed)
    ]
    doubted = [surveys[name] for name in failed if not surveys.covered(name, failed)]
    for replica in (0, 1):
        again = _fork_each(lab, record, doubted, replica, record.thorough)
        record.attempts += again.values()
        doubted = [surveys[name] for name, attempt in again.items() if not attempt.fate]
