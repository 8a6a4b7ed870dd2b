"""A library narrowed the CPU mask that others inherit, or escaped the one that it was given."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Change, Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..words import count, cpu_set
from . import _findings as shared
from ._knobs import Knobs, around

NAME = "affinity"
PRIORITY = 30
_BINDING = {"KMP_AFFINITY": "none", "OMP_PROC_BIND": "false", "OMP_PLACES": None, "GOMP_CPU_AFFINITY": None}


def narrower(after: str | None, before: str | None) -> bool:
    return 0 < len(cpu_set(after)) < len(cpu_set(before))


def explains(experiment: Experiment) -> bool:
    before, after = experiment.before, experiment.after
    return bool(before and (narrower(after.mask, before.mask) or narrower(after.reach, before.reach)))


def _cpus(mask: str | None) -> str:
    return "one CPU" if len(cpu_set(mask)) == 1 else f"{len(cpu_set(mask))} CPUs"


def _pins(record: Record, culprit: str | None, mask: str | None) -> str:
    return f"{shared.culprit_title(record, culprit)} pins the calling thread to {_cpus(mask)}"


def _slowdown(record: Record, finding: Finding, lead: Experiment, changes: list[Change]) -> Finding:
    before, after = lead.before, lead.after
    assert before
    victims = shared.victim_titles(record, finding)
    narrowed = after.mask if narrower(after.mask, before.mask) else after.reach
    finding.title = f"{_pins(record, finding.culprit, narrowed)}, and {victims} "
    finding.title += "inherit it" if len(finding.victims) > 1 else "inherits it"
    finding.evidence = [f"CPUs allowed {before.mask} -> {narrowed}"]
    if lead.location and lead.victim_location:
        finding.evidence.append(
            f"Line {lead.location.line} pinned the calling thread; {lead.workload} on line "
            f"{lead.victim_location.line} has run on {_cpus(narrowed)} since"
        )
    if after.threads and before.threads and after.threads != before.threads:
        victim = record.environment.title(lead.victim)
        finding.evidence.append(f"{victim} then uses {count(after.threads, 'thread')}, not {before.threads}")
    finding.evidence += shared.contention_evidence(before, after)
    finding.evidence += [line for change in changes[:1] for line in shared.chain_evidence(change)]
    if lead.verdict != "slower" and lead.stage != "observed":
        finding.evidence.append("The timing is blurred, so the harm could not be measured")
    return finding


def _state_only(record: Record, change: Change) -> Finding:
    if change.kind == "escape":
        title = f"{record.environment.title(change.owner)} runs threads on CPUs that the process was not given"
        evidence = [f"The process was given CPUs {change.before}; a thread now has CPUs {change.after}"]
        return shared.from_change(NAME, "warning", change, title, evidence)
    timed = [each for each in record.experiments if each.culprit == change.owner and each.pattern == "lasting"]
    harmless = record.command != "scan" or (timed and all(each.verdict == "clear" for each in timed))
    evidence = [f"CPUs allowed {change.before} -> {change.after}"]
    evidence.append("No harm was measured" if harmless else "The harm was not measured")
    title = _pins(record, change.owner, change.after)
    return shared.from_change(NAME, "note" if harmless else "warning", change, title, evidence)


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    changed = {
        owner: [each for each in changes if each.kind == "escape" or narrower(each.after, each.before)]
        for owner, changes in shared.changes_by_owner(record, "mask", "escape").items()
    }
    for finding, lead in shared.from_slowdowns(NAME, slowed):
        yield _slowdown(record, finding, lead, changed.pop(finding.culprit, []))
    for changes in filter(None, changed.values()):
        yield _state_only(record, min(changes, key=lambda change: change.kind))


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    bound = {name: value for name, value in _BINDING.items() if knobs.variables.get(name, value) != value}
    if bound:
        yield Fix(env=bound)
    yield from knobs.own(NAME, threads=knobs.record.host.thread_budget())
    yield from knobs.discovered("BIND|AFFINITY|(^|_)PIN", "0")
    yield around(finding, knobs, "import os\ncpus = os.sched_getaffinity(0)", "os.sched_setaffinity(0, cpus)")
    yield Fix(env={"OMP_NUM_THREADS": "1"}, usual=True)
    yield knobs.threadpool_limits(finding, 1, usual=True)
