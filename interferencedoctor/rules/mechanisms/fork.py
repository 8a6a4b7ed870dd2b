"""A child hangs or dies because a pool, or CUDA, had started before the fork.

Or it lives, and does alone what the pool's threads would have shared.
"""

import re
from collections.abc import Iterator

from ...interventions import RepeatAfterFork, Variant
from ...model.findings import VERBS, Finding
from ...model.record import Record
from ...model.watch import Process, Watch
from ...words import count
from .. import devices, forks, load, native, wording
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect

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


def _lost_pools(record: Record, watch: Watch, child: Process) -> Iterator[Suspicion]:
    holders = native.holders(watch, child.pid)
    helpers = [group for window in watch.windows for group in load.helpers(window)]
    if any(group.pid == child.pid for group in helpers):
        return
    for pool in watch.pools:
        is_inherited = pool.pid == child.parent and pool.started <= child.started
        if not is_inherited or pool.at_import or pool.owner not in holders:
            continue
        owner = record.environment.title(pool.owner)
        lines = [
            f"The parent had started {count(pool.size, 'thread')} there, and a fork copies none",
            f"The child spends its time in {owner} with one thread, while CPUs are idle",
        ]
        title = f"A forked child has lost {owner}'s pool, and does its work alone"
        finding = suspect(NAME, pool.owner, "time", title, lines, culprit=pool.owner, site=None)
        finding.trigger, finding.location = pool.step, pool.location
        finding.advice = ["Make it in each child, after the fork, and not in the parent."]
        cures = list(forks.other_starts(record))
        if pool.location and re.match(r"\w+ *=[^=]", pool.step):
            cures.insert(0, (RepeatAfterFork(line=pool.location),))
        yield Suspicion(finding, cures)


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for process in watch.processes:
        if process.forked and load.has_idle_cpus(record, process.started):
            yield from _lost_pools(record, watch, process)


MECHANISM = Mechanism(
    name=NAME, breaks=True, findings=findings, suspicions=suspicions, candidates=candidates
)
