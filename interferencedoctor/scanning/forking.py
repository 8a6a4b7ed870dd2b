"""Forks a worker whose pool has started, and repeats the work in the child."""

from __future__ import annotations

import contextlib
import functools
import os
import time

import psutil

from ..host import stacks
from ..host.threads import read_threads
from ..measure.channel import WorkerFailed, exit_text
from ..measure.worker import Worker
from ..model.evidence import Failure, FailureKind
from ..model.scenario import Recipe, Scenario, Step
from ..words import duration, listed
from .context import Scan

_LEAST_SECONDS = 0.3
_SLACK = 50  # times the parent's latency, for three calls


def _deadline(scan: Scan, recipe: Recipe, name: str) -> float:
    """From the same work in the parent. A fix may make the child load the library again."""
    reloads = any(step.kind == "code" for step in recipe.steps)
    survey, first_call = scan.surveys[name], scan.lab.setup.seconds_alone[Step("use", name)]
    work = _SLACK * survey.call_ms / 1000 if survey.call_ms else 3 * first_call
    return _LEAST_SECONDS + work + (3 + 5 * survey.seconds if reloads else 0)


def _await_child(worker: Worker, child: int, deadline: float) -> tuple[FailureKind, str] | None:
    """Only the child's own behaviour counts against the deadline, not the time that a busy host keeps it waiting."""
    start = moved = time.monotonic()
    last = 0.0
    while True:
        worker.channel.send("join", seconds=0.1)
        code = worker.receive()
        if code is not None:
            said = ": ".join(
                filter(None, [f"The child {'was ' if code < 0 else ''}{exit_text(code)}", worker.channel.last_words()])
            )
            return ("crash" if code < 0 else "error", said) if code else None
        threads, now = read_threads(child).values(), time.monotonic()
        used = max((each.cpu for each in threads), default=0)
        if used - last > 0.002 or any(each.state in ("R", "D") for each in threads):
            moved, last = now, used
        if now - moved > deadline:
            return "hang", f"The child has slept for {duration(1000 * (now - moved))} without finishing"
        if used > 2 * deadline or now - start > 10 + 20 * deadline:
            return "spin", f"The child has used {duration(1000 * used)} of CPU time without finishing"


def _fork(scan: Scan, worker: Worker, work: tuple[str, str], with_stack: bool) -> Failure | None:
    recipe = worker.recipe
    if worker.failure:
        raise WorkerFailed(worker.failure.kind, worker.failure.message)
    with worker.thawed():
        worker.channel.send("fork", work=work)
        child = worker.receive()
        fate = _await_child(worker, child, _deadline(scan, recipe, work[0]))
        if fate is None:
            return None
        stuck = fate[0] in ("hang", "spin")
        stack = stacks.main_stack(child) if stuck and with_stack else stacks.fault_stack(worker.channel.output)
        with contextlib.suppress(psutil.Error):
            psutil.Process(child).kill() if stuck else None
    label = scan.lab.setup.label(Step("use", work[0]))
    return Failure(
        context="fork",
        kind=fate[0],
        library=work[0],
        libraries=[work[0]],
        step=f"{label}, then fork",
        message=fate[1],
        stack=stacks.shown(stack),
        evidence=[f"The parent does this work in {duration(ms)}" for ms in [scan.surveys[work[0]].call_ms] if ms],
        scenario=Scenario(kind="fork", treatment=recipe, work=work),
    )


def fork_ahead(scan: Scan, tasks: list[tuple[Recipe, tuple[str, str]]], replica: int, with_stack: bool = False) -> None:
    """Forks many workers at once, since most of the time goes to waiting. `fork_failure` gives the outcomes."""

    def fork(task: tuple[Worker, tuple[str, str]]) -> None:
        with contextlib.suppress(WorkerFailed):  # `fork_failure` will try it again
            outcome = _fork(scan, *task, with_stack)
            scan.forked.setdefault((task[0].recipe, replica), []).append(outcome)

    works = dict(tasks)
    workers = scan.lab.workers([(recipe, replica) for recipe in works], together=False)
    scan.lab.side_by_side(fork, [(worker, works[worker.recipe]) for worker in workers if worker.channel.alive])


def fork_failure(
    scan: Scan, recipe: Recipe, work: tuple[str, str], replica: int, with_stack: bool = False
) -> Failure | None:
    ahead = scan.forked.get((recipe, replica))
    return ahead.pop(0) if ahead else _fork(scan, scan.lab.worker(recipe, replica), work, with_stack)


def _check(scan: Scan, name: str) -> str:
    return f"forking after {scan.title(name)} has run"


def _try(scan: Scan, name: str, work: tuple[str, str]) -> None:
    """A failure must come twice: from the same parent, or from a fresh one, in case the first fork changed that."""
    fork = functools.partial(fork_failure, scan, scan.alone(name), work)
    first = fork(0)
    again = first and (fork(0, with_stack=True) or fork(1, with_stack=True))
    if again:
        scan.record.failures.append(again)
    elif first:
        scan.skip(_check(scan, name), f"it fails, but not every time: {first.message}", "warning")


def try_forks(scan: Scan) -> None:
    if os.name != "posix":
        return
    tasks = [(scan.alone(each.name), each.work) for each in scan.culprits() if each.work and not each.target.borrowed]
    fork_ahead(scan, tasks, 0)
    fork_ahead(scan, [task for task in tasks if any(scan.forked.get((task[0], 0), ()))], 0, with_stack=True)
    blamed: list[str] = []
    survivors = []
    for survey in scan.culprits():
        if not survey.work or survey.target.borrowed or scan.covered(survey.name, blamed):
            continue
        check = _check(scan, survey.name)
        scan.attempt(check, functools.partial(_try, scan, survey.name, survey.work), "warning")
        blamed = [each.library for each in scan.record.failures if each.context == "fork" and each.library]
        if survey.name not in blamed and not any(gap.check == check for gap in scan.record.skipped):
            survivors.append(scan.title(survey.name))
    if survivors:
        scan.record.ruled_out.append(f"A forked child can go on using {listed(survivors)}")
