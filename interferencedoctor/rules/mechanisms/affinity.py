"""A library narrowed the CPU mask that others inherit, or escaped the one that it was given."""

from collections.abc import Iterator

from ...interventions import Variant
from ...interventions.variants import marked, variables
from ...model.base import Gap
from ...model.findings import Experiment, Finding
from ...model.host import PinnedCaller
from ...model.observations import Change
from ...model.record import Record
from ...model.timing import Conditions
from ...words import count, cpu_set
from .. import load, wording
from ..knobs import BIND_WORDS, Knobs, is_a_program, threadpool_limits, unbinding
from ..mechanism import Evidence, Mechanism
from ..symptoms.pinning import is_accounted_for, is_narrower, observe, pin_behind, pins
from ..undoing import undoing

NAME = "affinity"
_INHERITED = "Every thread and process that it starts now inherits that pin"


def _narrowing(experiment: Experiment, record: Record) -> tuple[str | None, str | None] | None:
    """Return the masks before and after, if the experiment ran under a narrowed one."""
    before, after = experiment.before, experiment.after
    if not before or experiment.pattern not in ("lasting", "alternating"):
        return None
    if is_narrower(after.mask, before.mask):
        return before.mask, after.mask
    threads = after.threads or after.working
    pin = pin_behind(record, [experiment.culprit, *experiment.suspects], threads)
    if pin and threads < (before.threads or before.working):
        return pin.before, pin.after
    return (before.mask, after.reach) if is_narrower(after.reach, before.reach) else None


def explains(experiment: Experiment, record: Record) -> bool:
    return bool(_narrowing(experiment, record))


def _lasting_timings(evidence: Evidence, culprit: str | None) -> list[Experiment]:
    own = [experiment for experiment in evidence.experiments if experiment.culprit == culprit]
    return [experiment for experiment in own if experiment.pattern == "lasting"]


def _is_harmless(evidence: Evidence, pin: Change) -> bool:
    record = evidence.record
    timed = _lasting_timings(evidence, pin.owner)
    if not record.watch:
        return bool(timed) and all(experiment.verdict == "clear" for experiment in timed)
    if record.watch.is_of_caller:  # whatever it runs next will inherit the pin
        return False
    if any(experiment.slowdown for experiment in timed):  # trials have measured it
        return True
    if record.watch.process(pin.pid).program:  # it has no lines, and its threads did not queue
        return True
    blind = record.command != "attach" and pin.untraced
    return not blind and is_accounted_for(record, record.watch, pin)


def _cpus(mask: str | None) -> str:
    return "one CPU" if len(cpu_set(mask)) == 1 else f"{len(cpu_set(mask))} CPUs"


def _title(record: Record, culprit: str | None, mask: str | None) -> str:
    return f"{wording.culprit_title(record, culprit)} pins the calling thread to {_cpus(mask)}"


def _slowdown(record: Record, finding: Finding, lead: Experiment) -> Finding:
    before, after = lead.before or Conditions(), lead.after
    wide, narrow = _narrowing(lead, record) or ("", "")
    inherit = "inherit" if len(finding.victims) > 1 else "inherits"
    victims = wording.victim_titles(record, finding)
    if lead.stage == "observed" and finding.victims == [finding.culprit]:
        victims = "a child process"  # only there does a library suffer from its own pin
    finding.title = f"{_title(record, finding.culprit, narrow)}, and {victims} {inherit} it"
    if not finding.victims and record.command != "attach":
        finding.title = f"{_title(record, finding.culprit, narrow)}, and the workers queue there"
    evidence = finding.evidence = [f"CPUs allowed {wide} -> {narrow}"]
    if lead.location and lead.victim_location:
        trigger, line = lead.location.within_file.capitalize(), lead.victim_location.within_file
        victim = lead.workload
        if lead.victim_location.file == lead.location.file:
            victim += f" on {line}"
        evidence.append(
            f"{trigger} pinned the calling thread; {victim} has run on {_cpus(narrow)} since"
        )
    if after.threads and before.threads and after.threads != before.threads:
        victim = record.environment.title(lead.victim)
        evidence.append(
            f"{victim} then uses {count(after.threads, 'thread')}, not {before.threads}"
        )
    evidence += wording.contention_evidence(before, after)
    for pin in [pin for pin in pins(record) if pin.owner == finding.culprit][:1]:
        evidence += wording.origin_evidence(pin)
    if lead.verdict != "slower":
        evidence.append("The harm could not be measured")
    return finding


def _state_only(evidence: Evidence, pin: Change) -> Finding:
    harmless = _is_harmless(evidence, pin)
    lines = [f"CPUs allowed {pin.before} -> {pin.after}"]
    lines.append("No harm was measured" if harmless else "The harm was not measured")
    title = _title(evidence.record, pin.owner, pin.after)
    finding = wording.from_change(NAME, "note" if harmless else "warning", pin, title, lines)
    if pin.untraced:
        finding.suspects = load.suspects(evidence.record, of_pinning=True)
        finding.advice = wording.scan_advice(finding)
    if evidence.record.watch and evidence.record.watch.is_of_caller:
        finding.evidence.insert(1, _INHERITED)
        finding.advice.insert(0, _lifting(pin.before))
    return finding


def _lifting(room: str | None) -> str:
    call = f"import os; os.sched_setaffinity(0, {sorted(cpu_set(room))})"
    return f"To lift the pin there now, run `{call}`. Pools that started under it stay small."


def _of_caller(record: Record, caller: PinnedCaller) -> Finding:
    """A scan's own mask shows the pin of the notebook or the program that started it."""
    pin = Change(kind="mask", before=caller.room, after=caller.mask)
    title = f"The process that started this scan is pinned to {_cpus(caller.mask)}"
    lines = [
        f"Process {caller.pid} has CPUs {caller.room}, but its main thread only {caller.mask}",
        _INHERITED,
        f"The scan itself used CPUs {record.host.mask}",
    ]
    finding = wording.from_change(NAME, "warning", pin, title, lines)
    finding.advice = [_lifting(caller.room)]
    return finding


def findings(evidence: Evidence) -> Iterator[Finding]:
    """Yield the gravest first: of several findings with one culprit, the first stands."""
    record = evidence.record
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        yield _slowdown(record, finding, lead)
    for owner, (escape, *_) in wording.changes_by_owner(record, "escape").items():
        culprit = wording.culprit_title(record, owner)
        title = f"{culprit} runs threads on CPUs that the process was not given"
        masks = f"The process was given CPUs {escape.before}; a thread now has CPUs {escape.after}"
        yield wording.from_change(NAME, "warning", escape, title, [masks])
    if record.pinned_caller:
        yield _of_caller(record, record.pinned_caller)
    from_state = [_state_only(evidence, pin) for pin in pins(record)]
    yield from sorted(from_state, key=lambda finding: finding.severity == "note")


def gaps(finding: Finding, evidence: Evidence) -> Iterator[Gap]:
    record = evidence.record
    pinned = any(pin.owner == finding.culprit for pin in pins(record))
    if finding.severity != "warning" or not pinned or record.quick:
        return
    check = f"the harm of {record.environment.title(finding.culprit)}'s pin"
    if record.watch and record.watch.is_of_caller:
        return
    if record.watch:
        yield Gap(check, "the work that followed it could not be traced to a library")
    elif not _lasting_timings(evidence, finding.culprit):
        yield Gap(check, "no other library's workload was timed after it; name one too")


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record, knobs = evidence.record, Knobs.of(finding, evidence.record)
    if record.command == "scan" and not finding.culprit and not finding.suspects:
        return  # the pin is the caller's
    yield unbinding(record)
    if "kmp" in knobs.runtimes and record.watch:  # it may pin unasked, as after a fork
        yield variables({"KMP_AFFINITY": "disabled"})
    yield from knobs.own(NAME, threads=record.host.thread_budget())
    yield from knobs.discovered(BIND_WORDS, "0")
    if is_a_program(record, finding.culprit):  # no code of ours can run inside it
        return
    if record.watch and record.watch.is_of_caller:  # its advice has the code
        return
    unseen = Change(
        kind="mask", owner=finding.culprit, step=finding.trigger, location=finding.location
    )
    changes = wording.changes_by_owner(record, "mask").get(finding.culprit, [unseen])
    yield undoing(record, changes[:1])
    yield marked(variables({"OMP_NUM_THREADS": "1"}), usual=True)
    yield marked(threadpool_limits(finding, record, "1"), usual=True)


MECHANISM = Mechanism(
    name=NAME,
    order=20,
    observe=observe,
    explains=explains,
    findings=findings,
    gaps=gaps,
    candidates=candidates,
)
