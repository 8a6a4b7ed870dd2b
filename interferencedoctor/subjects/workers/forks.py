"""Forks a worker whose pool has started, and repeats the work in the child."""

import time

import psutil

from ...errors import WorkerFailed
from ...model.failure import Failure, FailureKind
from ...model.scenario import Step, Workload
from ...platforms import stacks
from ...platforms.os_errors import tolerated
from ...platforms.threads import read_threads
from ...words import duration
from .channel import exit_text
from .worker import Setup, Worker

_LEAST_SECONDS = 0.3
_SLACK = 50  # times the parent's latency, for three calls


def _deadline(setup: Setup, worker: Worker, library: str, call_ms: float) -> float:
    """Allow for the same work in the parent. A fix may make the child load the library again."""
    work = _SLACK * call_ms / 1000 or 3 * setup.seconds_alone[Step("use", library)]
    if any(step.kind == "code" for step in worker.recipe.steps):
        work += 3 + 5 * setup.seconds(worker.recipe)
    return _LEAST_SECONDS + work


def _await_child(worker: Worker, child: int, deadline: float) -> tuple[FailureKind, str] | None:
    """The time that a busy host keeps the child waiting does not count against the deadline."""
    start = moved = time.monotonic()
    last = 0.0
    while True:
        worker.channel.send("join", seconds=0.1)
        code = worker.receive()
        if code == 0:
            return None
        if code is not None:
            said = f"{exit_text(code)}: {worker.channel.last_words()}".rstrip(": ")
            if code < 0:
                return "crash", f"The child was {said}"
            return "error", f"The child {said}"
        threads, now = read_threads(child).values(), time.monotonic()
        used = max((thread.cpu for thread in threads), default=0)
        if used - last > 0.002 or any(thread.state in ("R", "D") for thread in threads):
            moved, last = now, used
        if now - moved > deadline:
            slept = duration(1000 * (now - moved))
            return "hang", f"The child has slept for {slept} without finishing"
        if used > 2 * deadline or now - start > 10 + 20 * deadline:
            burnt = duration(1000 * used)
            return "spin", f"The child has used {burnt} of CPU time without finishing"


def fork(
    setup: Setup, worker: Worker, work: Workload, call_ms: float, with_stack: bool
) -> Failure | None:
    library = work[0]
    if worker.failure:
        raise WorkerFailed(worker.failure, worker.killed)
    with worker.thawed():
        worker.channel.send("fork", work=work)
        child = worker.receive()
        trouble = _await_child(worker, child, _deadline(setup, worker, library, call_ms))
        if trouble is None:
            return None
        kind, message = trouble
        stack = stacks.fault_stack(worker.channel.output)
        if kind in ("hang", "spin"):
            stack = stacks.main_stack(child) if with_stack else []
            with tolerated("processes"):
                psutil.Process(child).kill()
    return Failure(
        kind=kind,
        message=message,
        phase="fork",
        library=library,
        step=f"{setup.label(Step('use', library))}, then fork",
        stack=stacks.shown(stack),
    )
