"""Runs the stages of an examination in order, and records which of them were covered."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from .errors import OutOfMemory, OutOfTime, Unprotected, WorkerFailed
from .model.coverage import Cause, Miss
from .model.record import Command, Record
from .platforms import os_errors
from .platforms.current import system
from .platforms.machine import new_record
from .progress import Progress
from .rules.checks import CHECKS

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    """With `subjects`, the action is called for each, and a failure with one spares the rest."""

    check: str
    action: Callable[..., object]
    subjects: Callable[[], Iterable[str]] | None = None
    is_optional: bool = False  # if the budget runs out, it is missed, and the next has its turn


@contextlib.contextmanager
def recording(command: Command, pid: int | None = None) -> Iterator[Record]:
    """Yield a new record. It gets a miss for whatever the system refuses, and then its census."""
    started = time.monotonic()
    missed: list[Miss] = []
    with os_errors.recorded_in(missed):
        record = new_record(pid)
        record.command, record.coverage.missed = command, missed
        yield record
    record.coverage.counts = record.census()
    record.seconds = round(time.monotonic() - started, 2)


def platform_misses() -> list[Miss]:
    if system.shows_scheduling:
        return []
    return [Miss("platform", "unavailable", detail="only Linux shows these")]


def _attempt(
    action: Callable[[], object], is_optional: bool, tries: int = 2
) -> tuple[Cause, str] | None:
    """A worker may die under us, so its replacement gets a try."""
    try:
        action()
    except WorkerFailed as failed:
        _log.info("a worker failed: %s", failed)
        if tries > 1:
            return _attempt(action, is_optional, tries - 1)
        return "failed", failed.failure.message
    except OutOfTime:
        if not is_optional:
            raise
        return "budget", ""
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
        action = partial(stage.action, subject) if subject else stage.action
        if trouble := _attempt(action, stage.is_optional):
            record.coverage.missed.append(Miss(stage.check, trouble[0], subject, trouble[1]))
    if record.watch and record.watch.stopped == "interrupt":
        raise KeyboardInterrupt
    if record.watch and record.watch.stopped == "budget":
        raise OutOfTime
    record.coverage.done.append(stage.check)


def run_stages(
    stages: Sequence[Stage],
    record: Record,
    progress: Progress,
    after: Callable[[str], None] = lambda check: None,
) -> None:
    """Call `after` as each check ends. Ctrl-C, the budget or a file in danger ends them all."""
    record.coverage.planned += [stage.check for stage in stages]
    try:
        for stage in stages:
            _run(stage, record, progress)
            after(stage.check)
    except OutOfTime:
        record.coverage.stopped = "budget"
    except Unprotected as reason:
        record.coverage.missed.append(Miss("trials", "unprotected", detail=str(reason)))
        record.coverage.stopped = "unprotected"
    except KeyboardInterrupt:
        record.coverage.stopped = "interrupted"
