"""Runs the stages of an examination in order, and records which of them were covered."""

import contextlib
import logging
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from .model.coverage import Cause, Miss
from .model.record import Command, Record
from .platforms import os_errors, threads
from .platforms.machine import new_record
from .progress import Progress
from .rules.checks import CHECKS
from .subjects.workers.channel import Stopped, WorkerFailed
from .subjects.workers.pool import OutOfMemory

_log = logging.getLogger(__name__)


class Unprotected(Exception):
    """Trials would change the user's files. The message names them, and the way out."""


@dataclass(frozen=True)
class Stage:
    """With `subjects`, the action is called for each, and a failure with one leaves the others their turn."""

    check: str
    action: Callable[..., object]
    subjects: Callable[[], Iterable[str]] | None = None


@contextlib.contextmanager
def recording(command: Command, pid: int | None = None) -> Iterator[Record]:
    """A new record, which gets a miss for whatever the system refuses, and its census at the end."""
    started = time.monotonic()
    missed: list[Miss] = []
    with os_errors.recorded_in(missed):
        record = new_record(pid)
        record.command, record.coverage.missed = command, missed
        yield record
    record.coverage.counts = record.census()
    record.seconds = round(time.monotonic() - started, 2)


def platform_misses() -> list[Miss]:
    if threads.LINUX and platform.system() == "Linux":
        return []
    return [Miss("platform", "unavailable", detail="only Linux shows these")]


def _attempt(action: Callable[[], object], tries: int = 2) -> tuple[Cause, str] | None:
    """A worker may die under us, so its replacement gets a try."""
    try:
        action()
    except WorkerFailed as failed:
        _log.info("a worker failed: %s", failed)
        return _attempt(action, tries - 1) if tries > 1 else ("failed", failed.failure.message)
    except OutOfMemory:
        return "memory", ""
    except OSError as error:  # out of processes, descriptors or space
        return "refused", error.strerror or str(error)
    return None


def _run(stage: Stage, record: Record, progress: Progress) -> None:
    name = CHECKS[stage.check][0]
    for subject in stage.subjects() if stage.subjects else [""]:
        doing = f"{name}: {record.environment.title(subject)}" if subject else name
        _log.info("%s", doing)
        progress.status(doing[0].upper() + doing[1:])
        if trouble := _attempt(partial(stage.action, subject) if subject else stage.action):
            record.coverage.missed.append(Miss(stage.check, trouble[0], subject, trouble[1]))
    if record.watch and record.watch.stopped == "interrupt":
        raise KeyboardInterrupt
    record.coverage.done.append(stage.check)


def run_stages(
    stages: Sequence[Stage],
    record: Record,
    progress: Progress,
    after: Callable[[str], None] = lambda check: None,
) -> None:
    """Calls `after` as each check ends. Ctrl-C, the budget or a file in danger leaves the rest as not reached."""
    record.coverage.planned += [stage.check for stage in stages]
    try:
        for stage in stages:
            _run(stage, record, progress)
            after(stage.check)
    except Stopped:
        record.coverage.stopped = "budget"
    except Unprotected as reason:
        record.coverage.missed.append(Miss("trials", "unprotected", detail=str(reason)))
        record.coverage.stopped = "unprotected"
    except KeyboardInterrupt:
        record.coverage.stopped = "interrupted"
