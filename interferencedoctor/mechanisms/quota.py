"""Pools are larger than the cgroup's CPU quota, and get throttled."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..words import count, duration
from . import _findings as shared
from ._knobs import Knobs

NAME = "quota"
PRIORITY = 20
THROTTLED = 0.2  # of the periods
_BAD_TAIL = 3  # times the 99th percentile within the budget


def explains(experiment: Experiment) -> bool:
    return experiment.pattern == "quota" and experiment.after.throttled >= THROTTLED


def tail_suffers(experiment: Experiment) -> bool:
    return bool(experiment.tail_ms and experiment.tail_ms[1] > _BAD_TAIL * experiment.tail_ms[0])


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    host = record.host
    harmed = [each for each in slowed if each.verdict == "slower" or each.stage == "observed" or tail_suffers(each)]
    for finding, lead in shared.from_slowdowns(NAME, harmed):
        quota = count(host.quota or 0, "CPU")
        finding.title = f"{shared.culprit_title(record, finding.culprit)}'s pool is larger than the quota of {quota}"
        finding.evidence = [
            f"{count(lead.after.working, 'thread')} at work; {lead.after.throttled:.0%} of periods are throttled"
        ]
        if lead.tail_ms:
            finding.evidence.append(f"99th percentile {duration(lead.tail_ms[0])} -> {duration(lead.tail_ms[1])}")
        if lead.verdict != "slower" and lead.stage != "observed":
            finding.evidence.append("The tail suffers; no loss of throughput was confirmed")
        finding.evidence.append(f"Thread budget: {host.thread_budget()}")
        yield finding


def confinement(threads: int) -> Fix:
    """For a pool with no knob: most size themselves by the mask, and none can outrun the quota inside it."""
    code = f"import os\nos.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{threads}])"
    return Fix(code=code, note="every process that runs this picks the same CPUs; a cpuset is the tidier way")


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    threads = knobs.record.host.thread_budget()
    yield from knobs.thread_limits(threads)
    yield confinement(threads)
