"""Pools nested in threads or processes outnumber the CPUs."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..words import count
from . import _findings as shared
from ._knobs import Knobs

NAME = "oversubscription"
PRIORITY = 10


def explains(experiment: Experiment) -> bool:
    return experiment.pattern in ("workers", "threads")


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for finding, lead in shared.from_slowdowns(NAME, slowed):
        callers = count(lead.after.callers, "worker process" if lead.pattern == "workers" else "Python thread")
        cpus = count(record.host.cpus, "CPU")
        finding.title = f"{shared.culprit_title(record, finding.culprit)}'s pools outnumber the CPUs in {callers}"
        finding.evidence = [
            f"{callers} keep {count(lead.after.working, 'thread')} busy, which want {lead.after.demand:.1f} of {cpus}",
            *shared.contention_evidence(lead.before, lead.after),
            f"Thread budget: {record.host.thread_budget(lead.after.callers)} for each of {callers}",
        ]
        if record.command == "scan" and not record.workers:
            finding.advice.append("This concerns only a program with several workers; describe yours with --workers N.")
        yield finding


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    own = (each for each in knobs.record.experiments if explains(each) and each.culprit == finding.culprit)
    threads = knobs.record.host.thread_budget(max((each.after.callers for each in own), default=1))
    yield from knobs.thread_limits(threads)
    if knobs.runtimes:
        yield knobs.threadpool_limits(finding, threads)
