"""A library narrowed the CPU mask that others inherit, or escaped the one that it was given."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...interventions import Variant
from ...interventions.variants import marked, variables
from ...model.base import Gap
from ...model.findings import Experiment, Finding
from ...model.observations import Change
from ...model.record import Record
from ...model.timing import Conditions
from ...model.watch import CALLERS, Hit, Site, Watch, Window
from ...words import count, cpu_set
from .. import load, wording
from ..knobs import BIND_WORDS, Knobs, threadpool_limits, unbinding
from ..mechanism import Evidence, Mechanism
from ..thresholds import BURNING, MOSTLY, OFTEN, QUEUEING, SATURATED, SETTLED, SUSTAINED, TRACING
from ..undoing import undoing
from ..victims import (
    MOST_VICTIMS,
    is_quick,
    line_experiment,
    once_a_line,
    seconds_since,
    sites_after,
    work_after,
)

NAME = "affinity"
_SERIAL_BY_CHOICE = re.compile(r"set_?num_?threads\(\s*[01]\s*\)", re.IGNORECASE)


def _narrower(after: str | None, before: str | None) -> bool:
    return 0 < len(cpu_set(after)) < len(cpu_set(before))


def pins(record: Record) -> list[Change]:
    changes = [
        change for each in wording.changes_by_owner(record, "mask").values() for change in each
    ]
    return [change for change in changes if _narrower(change.after, change.before)]


def pin_behind(record: Record, libraries: list[str | None], threads: int) -> Change | None:
    """A pool that sizes itself under a pin stays small when the pin is undone."""
    own = [pin for pin in pins(record) if pin.owner in libraries]
    return next((pin for pin in own if 0 < threads <= len(cpu_set(pin.after))), None)


def _narrowing(experiment: Experiment, record: Record) -> tuple[str | None, str | None] | None:
    """The mask before and after."""
    before, after = experiment.before, experiment.after
    if not before or experiment.pattern not in ("lasting", "alternating"):
        return None
    if _narrower(after.mask, before.mask):
        return before.mask, after.mask
    threads = after.threads or after.working
    pin = pin_behind(record, [experiment.culprit, *experiment.suspects], threads)
    if pin and threads < (before.threads or before.working):
        return pin.before, pin.after
    return (before.mask, after.reach) if _narrower(after.reach, before.reach) else None


def explains(experiment: Experiment, record: Record) -> bool:
    return bool(_narrowing(experiment, record))


def _would_spread(record: Record, watch: Watch, pin: Change, site: Site) -> bool:
    """Whether the line's library would have used more CPUs. One whose workers were there before the pin still does."""
    library = record.environment.library(site.library)
    if any(
        each.library == site.library and _SERIAL_BY_CHOICE.search(each.source)
        for each in watch.sites
    ):
        return False
    pools = [pool for pool in watch.pools if (pool.pid, pool.owner) == (site.pid, site.library)]
    if any(cpu_set(pool.mask) <= cpu_set(pin.after) for pool in pools):
        return True
    if any(not pool.at_import for pool in pools):
        return False
    loaded_since = [each.subject for each in record.changes if (each.at or 0) > (pin.at or 0)]
    return library.starts_threads or any(path in loaded_since for path in library.runtimes)


def _works_outside(watch: Watch, site: Site, hit: Hit, narrow: frozenset[int]) -> bool:
    for share in hit.shares:
        pool = watch.pool(share.pool)
        settled = not pool.at_import or hit.at > pool.started + SETTLED
        if pool.owner == site.library and settled and cpu_set(share.mask) - narrow:
            return True
    return False


def _pinned_lines(record: Record, watch: Watch, pin: Change) -> Iterator[Experiment]:
    narrow = cpu_set(pin.after)
    for site in work_after(watch, pin):
        hits = [hit for hit in site.hits if hit.at > (pin.at or 0)]
        pinned = [hit for hit in hits if cpu_set(hit.mask) <= narrow]
        is_its_own = site.library == pin.owner and (
            site.pid == pin.pid or watch.process(site.pid).forked
        )
        if is_its_own or not pinned or 2 * len(pinned) < len(hits):
            continue
        if not _would_spread(record, watch, pin, site):
            continue
        seconds = sum(hit.seconds for hit in pinned)
        waited = sum(hit.waiting for hit in pinned)
        ran = sum(hit.running + sum(share.running for share in hit.shares) for hit in pinned)
        spread = sum(_works_outside(watch, site, hit, narrow) for hit in pinned)
        harmed = ran + waited > seconds / 2 and 2 * spread < len(pinned)
        after = Conditions(mask=pin.after or "", waiting=round(min(waited / seconds, 1), 3))
        yield line_experiment(pin, site, Conditions(mask=pin.before or ""), after, harmed)


def _queues(watch: Watch, pin: Change) -> list[Window]:
    """The program's own workers inherit the mask too, and then queue for the CPUs in it."""
    narrow, found = cpu_set(pin.after), []
    for window in load.busy(watch, pin.at or 0):
        inside = [
            each for each in window.loads if each.pool == CALLERS and cpu_set(each.mask) <= narrow
        ]
        crowded = sum(each.working for each in inside) > len(narrow)
        if crowded and sum(each.waiting for each in inside) > QUEUEING * window.seconds:
            found.append(window)
    return found if load.seconds(found) >= SUSTAINED else []


def _queued_workers(watch: Watch, pin: Change) -> Iterator[Experiment]:
    queues = _queues(watch, pin)
    sites = [site for site in sites_after(watch, pin) if site.pid != pin.pid and site.count > 1]
    if queues and sites:
        site = max(sites, key=lambda site: site.total)
        before, after = Conditions(mask=pin.before or ""), Conditions(mask=pin.after or "")
        workers = count(max(map(load.callers, queues)), "worker")
        yield replace(
            line_experiment(pin, site, before, after, True),
            workload=f"{site.workload} in {workers}",
        )


def _saturated(watch: Watch, pin: Change) -> list[Window]:
    """The windows in which its CPUs are full, and no thread of the pinned processes works on the others."""
    narrow, heirs = cpu_set(pin.after), watch.heirs(pin.pid, pin.at or 0)
    found = []
    for window in load.busy(watch, pin.at or 0):
        own = [each for each in window.loads if each.pid in heirs]
        inside = load.wanted(each for each in own if cpu_set(each.mask) <= narrow)
        full = inside >= SATURATED * len(narrow) * window.seconds
        if full and load.wanted(own) - inside < BURNING * window.seconds:
            found.append(window)
    return found


def _from_outside(record: Record, watch: Watch, pin: Change) -> Iterator[Experiment]:
    """With no lines to go by, the pin does harm if its CPUs are full and the library at work could use more."""
    full = _saturated(watch, pin)
    if not full or load.seconds(full) < MOSTLY * load.seconds(load.busy(watch, pin.at or 0)):
        return
    process, after = watch.process(pin.pid), load.conditions(full)
    victim = max(process.seen_in, key=process.seen_in.__getitem__, default=None)
    harmed = record.environment.library(victim).starts_threads or after.waiting > BURNING
    suspects = load.suspects(record, of_pinning=True)
    yield Experiment(
        pattern="lasting",
        stage="observed",
        verdict="slower" if harmed else "inconclusive",
        culprit=None,
        victim=victim,
        workload="the main thread",
        suspects=[name for name in suspects if name != victim] or suspects,
        before=Conditions(mask=pin.before or ""),
        after=replace(after, mask=pin.after or ""),
        victim_location=process.seen_at,
    )


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    watch = record.watch or Watch()
    found: list[Experiment] = []
    for pin in pins(record):
        if record.command == "attach":
            found += _from_outside(record, watch, pin)
        else:
            lines = [*_pinned_lines(record, watch, pin)][:MOST_VICTIMS] or _queued_workers(
                watch, pin
            )
            found += [
                replace(each, suspects=load.suspects(record, True)) if pin.untraced else each
                for each in lines
            ]
    return once_a_line(found)


def _lacks_samples(site: Site) -> bool:
    return not site.hits and (site.count > 1 or site.sampled)


def _is_accounted_for(record: Record, watch: Watch, pin: Change) -> bool:
    """Whether lines that the rule could judge hold the time for which the pinned CPUs were full.

    A call into a package of plain Python, or one that could not be traced, hides which library works inside it.
    """
    start, seen = pin.at or 0, 0.0
    for site in sites_after(watch, pin):
        holds_the_pin = site.location == pin.location and site.count == 1
        judged = (
            record.environment.is_native(site.library)
            and not holds_the_pin
            and not _lacks_samples(site)
        )
        # A call that keeps the GIL looks quick to the sampler, however long it is.
        may_be_long = (
            site.sampled and bool(site.library) and _would_spread(record, watch, pin, site)
        )
        if judged or site.imports or (is_quick(site) and not may_be_long):
            seen += seconds_since(site, start) + TRACING * site.count
    unseen = load.seconds(_saturated(watch, pin)) - seen
    little = unseen < max(SUSTAINED, OFTEN * load.seconds(load.busy(watch, start)))
    return little and not _queues(watch, pin)


def _is_harmless(evidence: Evidence, pin: Change) -> bool:
    record = evidence.record
    timed = [
        each
        for each in evidence.experiments
        if each.culprit == pin.owner and each.pattern == "lasting"
    ]
    if not record.watch:
        return bool(timed) and all(each.verdict == "clear" for each in timed)
    if any(each.slowdown for each in timed):  # trials have measured it
        return True
    blind = record.command != "attach" and pin.untraced
    return not blind and _is_accounted_for(record, record.watch, pin)


def _cpus(mask: str | None) -> str:
    return "one CPU" if len(cpu_set(mask)) == 1 else f"{len(cpu_set(mask))} CPUs"


def _title(record: Record, culprit: str | None, mask: str | None) -> str:
    return f"{wording.culprit_title(record, culprit)} pins the calling thread to {_cpus(mask)}"


def _slowdown(record: Record, finding: Finding, lead: Experiment) -> Finding:
    before, after = lead.before or Conditions(), lead.after
    wide, narrow = _narrowing(lead, record) or ("", "")
    inherit = "inherit" if len(finding.victims) > 1 else "inherits"
    finding.title = f"{_title(record, finding.culprit, narrow)}, and {wording.victim_titles(record, finding)} {inherit} it"
    evidence = finding.evidence = [f"CPUs allowed {wide} -> {narrow}"]
    if lead.location and lead.victim_location:
        trigger, line = lead.location.within_file.capitalize(), lead.victim_location.within_file
        victim = (
            f"{lead.workload} on {line}"
            if lead.victim_location.file == lead.location.file
            else lead.workload
        )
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
    return finding


def findings(evidence: Evidence) -> Iterator[Finding]:
    """Of several findings with one culprit, the first stands."""
    record = evidence.record
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        yield _slowdown(record, finding, lead)
    for owner, (escape, *_) in wording.changes_by_owner(record, "escape").items():
        title = f"{wording.culprit_title(record, owner)} runs threads on CPUs that the process was not given"
        masks = f"The process was given CPUs {escape.before}; a thread now has CPUs {escape.after}"
        yield wording.from_change(NAME, "warning", escape, title, [masks])
    yield from sorted(
        (_state_only(evidence, pin) for pin in pins(record)),
        key=lambda each: each.severity == "note",
    )


def gaps(finding: Finding, evidence: Evidence) -> Iterator[Gap]:
    record = evidence.record
    pinned = any(pin.owner == finding.culprit for pin in pins(record))
    if finding.severity != "warning" or not pinned or record.quick:
        return
    check = f"the harm of {record.environment.title(finding.culprit)}'s pin"
    if record.watch:
        yield Gap(check, "the work that followed it could not be traced to a library")
    elif not any(
        each.culprit == finding.culprit
        for each in evidence.experiments
        if each.pattern == "lasting"
    ):
        yield Gap(check, "no other library's workload was timed after it; name one too")


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record, knobs = evidence.record, Knobs.of(finding, evidence.record)
    yield unbinding(record)
    yield from knobs.own(NAME, threads=record.host.thread_budget())
    yield from knobs.discovered(BIND_WORDS, "0")
    unseen = Change(
        kind="mask", owner=finding.culprit, step=finding.trigger, location=finding.location
    )
    yield undoing(
        record, wording.changes_by_owner(record, "mask").get(finding.culprit, [unseen])[:1]
    )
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
