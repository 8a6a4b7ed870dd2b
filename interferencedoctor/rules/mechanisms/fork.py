"""A child hangs or dies because a pool, or CUDA, had started before the fork."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import VERBS, Finding
from .. import devices, forks, load, wording
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism

NAME = "fork"
_VERBS = VERBS | {"hang": "sleeps for ever", "spin": "spins for ever", "crash": "dies"}


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for failure in evidence.failures:
        if failure.context != "fork":
            continue
        library = failure.library
        whose = f"{record.environment.title(library)}'s" if library else "a"
        verb = _VERBS[failure.kind]
        title = f"A child forked after {whose} pool has started {verb}"
        if failure.cause == "cuda":
            title = (
                f"A child forked after {record.environment.title(library)} has started CUDA {verb}"
            )
        yield Finding(
            id=wording.finding_id(NAME, library),
            mechanism=NAME,
            severity="warning" if record.command == "scan" else "error",
            culprit=library,
            victims=[library] if library else [],
            title=title
            if failure.step != "a fork" or record.command == "attach"
            else f"A forked child {verb}",
            trigger=failure.step,
            location=failure.location,
            evidence=[failure.message, *failure.evidence],
            advice=forks.advice(record),
            suspects=[] if library else load.suspects(record),
            stack=failure.stack,
            scenario=failure.scenario,
            fails=bool(record.watch),
        )


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    knobs = Knobs.of(finding, evidence.record)
    yield from forks.other_starts(evidence.record)
    yield from knobs.fork_support()
    if any(failure.cause == "cuda" for failure in evidence.failures):
        yield from knobs.own(devices.FORK)
        return
    if "gomp" in knobs.runtimes and evidence.record.command == "scan":
        yield forks.serial_children()
    yield from knobs.own(NAME)
    yield from knobs.thread_limits(1)


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)
