"""A child hangs or dies because a pool had started before the fork."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from . import _findings as shared
from ._knobs import Knobs

NAME = "fork"
_FATES = {"hang": "sleeps for ever", "spin": "spins for ever", "crash": "dies", "error": "fails"}


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    forked = shared.grouped((each for each in record.failures if each.context == "fork"), lambda each: each.library)
    for library, (failure, *_) in forked.items():
        whose = f"{record.environment.title(library)}'s" if library else "a"
        yield Finding(
            id=shared.finding_id(NAME, library),
            mechanism=NAME,
            severity="warning" if record.command == "scan" else "error",
            culprit=library,
            victims=[library] if library else [],
            title=f"A child forked after {whose} pool has started {_FATES.get(failure.kind, failure.summary)}",
            trigger=failure.step,
            location=failure.location,
            evidence=[failure.message, *failure.evidence],
            suspects=[] if library else failure.libraries,
            stack=failure.stack,
            scenario=failure.scenario,
        )


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    yield Fix(
        code='import multiprocessing\nmultiprocessing.set_start_method("spawn", force=True)',
        note='the main module then needs an `if __name__ == "__main__":` guard',
    )
    yield from knobs.own(NAME)
    yield from knobs.thread_limits(1)
