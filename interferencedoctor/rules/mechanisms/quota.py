"""Pools are larger than the cgroup's CPU quota, and get throttled."""

from collections.abc import Iterator

from ...interventions import RunFirst, Variant
from ...model.findings import Experiment, Finding, Verdict
from ...model.record import Record
from ...model.watch import Watch
from ...words import count, duration
from .. import load, wording
from ..mechanism import Evidence, Mechanism
from ..thresholds import BAD_TAIL, LEAST_THROTTLED, THROTTLED
from .oversubscription import budgets

NAME = "quota"


def explains(experiment: Experiment, record: Record) -> bool:
    return experiment.pattern == "quota"


def _tail_suffers(experiment: Experiment) -> bool:
    return bool(experiment.tail_ms and experiment.tail_ms[1] > BAD_TAIL * experiment.tail_ms[0])


def verdict(experiment: Experiment) -> Verdict:
    """Correct a timing's verdict by the throttling that it met.

    Without throttling the quota is not the cause. With it, a bad tail is no pass.
    """
    if experiment.after.throttled < THROTTLED:
        return "clear"
    if experiment.verdict == "clear" and _tail_suffers(experiment):
        return "inconclusive"
    return experiment.verdict


def observe(record: Record, earlier: list[Experiment]) -> Iterator[Experiment]:
    """One busy thread is throttled by a small quota too, and no pool is to blame for that."""
    windows = [window for window in (record.watch or Watch()).windows if load.helpers(window)]
    if (
        record.host.limiting_quota
        and sum(window.throttled_periods for window in windows) >= LEAST_THROTTLED
    ):
        after = load.conditions(windows)
        if after.throttled >= THROTTLED and after.working > record.host.thread_budget():
            yield load.crowd(record, "quota", windows, after, "slower")


def _title(record: Record, culprit: str | None) -> str:
    quota = count(record.host.quota or 0, "CPU")
    return f"{wording.culprit_title(record, culprit)}'s pool is larger than the quota of {quota}"


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    harmed = [
        timed for timed in evidence.slowed if timed.verdict == "slower" or _tail_suffers(timed)
    ]
    for finding, lead in wording.from_slowdowns(NAME, harmed):
        threads = count(lead.after.working, "thread")
        finding.title = _title(record, finding.culprit)
        finding.evidence = [
            f"{threads} at work; {lead.after.throttled:.0%} of periods are throttled"
        ]
        if lead.tail_ms:
            finding.evidence.append(
                f"99th percentile {duration(lead.tail_ms[0])} -> {duration(lead.tail_ms[1])}"
            )
        if lead.verdict != "slower":
            finding.evidence.append("The tail suffers; no loss of throughput was confirmed")
        finding.evidence.append(f"Thread budget: {record.host.thread_budget()}")
        yield finding
    if record.quick and record.host.limiting_quota:
        yield from _from_state(record)


def _from_state(record: Record) -> Iterator[Finding]:
    budget = record.host.thread_budget()
    for library in record.environment.libraries:
        if library.threads and library.threads > budget and not library.borrowed:
            yield Finding(
                id=wording.finding_id(NAME, library.name),
                mechanism=NAME,
                severity="warning",
                culprit=library.name,
                title=_title(record, library.name),
                evidence=[
                    f"It has {library.threads} threads, for a budget of {budget}",
                    "The harm was not measured",
                ],
            )


def confinement(threads: int) -> Variant:
    """Return a fix that narrows the mask, for a pool with no knob.

    Most pools size themselves by the mask, and none can outrun the quota inside it.
    """
    confining = RunFirst(
        code=f"import os\nos.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{threads}])",
        label=f"keep the process to {count(threads, 'CPU')}",
        note="every process that runs this picks the same CPUs; a cpuset is the tidier way",
    )
    return (confining,)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    threads = evidence.record.host.thread_budget()
    yield from budgets(finding, evidence.record, threads)
    yield confinement(threads)


MECHANISM = Mechanism(
    name=NAME,
    order=10,
    budget=True,
    observe=observe,
    explains=explains,
    findings=findings,
    candidates=candidates,
)
