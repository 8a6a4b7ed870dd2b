"""Sees in a watched program which work suffers from a narrowed CPU mask."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.findings import Experiment
from ...model.observations import Change
from ...model.record import Record
from ...model.timing import Conditions
from ...model.watch import CALLERS, Hit, Site, Watch, Window
from ...words import count, cpu_set
from .. import load, native, wording
from ..thresholds import BURNING, MOSTLY, OFTEN, QUEUEING, SATURATED, SETTLED, SUSTAINED, TRACING
from ..victims import (
    MOST_VICTIMS,
    is_quick,
    line_experiment,
    once_a_line,
    seconds_since,
    sites_after,
    work_after,
)

_SERIAL_BY_CHOICE = re.compile(r"set_?num_?threads\(\s*[01]\s*\)", re.IGNORECASE)


def is_narrower(after: str | None, before: str | None) -> bool:
    return 0 < len(cpu_set(after)) < len(cpu_set(before))


def pins(record: Record) -> list[Change]:
    """Return the changes by which a library narrowed a mask."""
    found = []
    for changes in wording.changes_by_owner(record, "mask").values():
        found += [change for change in changes if is_narrower(change.after, change.before)]
    return found


def pin_behind(record: Record, libraries: list[str | None], threads: int) -> Change | None:
    """Return the pin of one of these libraries that explains so small a thread count.

    A pool that sizes itself under a pin stays small when the pin is undone.
    """
    own = [pin for pin in pins(record) if pin.owner in libraries]
    return next((pin for pin in own if 0 < threads <= len(cpu_set(pin.after))), None)


def _would_spread(record: Record, watch: Watch, pin: Change, site: Site) -> bool:
    """Tell whether the line's library would have used more CPUs without the pin.

    One whose workers were there before the pin still does use them.
    """
    library = record.environment.library(site.library)
    sources = [other.source for other in watch.sites if other.library == site.library]
    if any(map(_SERIAL_BY_CHOICE.search, sources)):
        return False
    pools = [pool for pool in watch.pools if (pool.pid, pool.owner) == (site.pid, site.library)]
    if any(cpu_set(pool.mask) <= cpu_set(pin.after) for pool in pools):
        return True
    if any(not pool.at_import for pool in pools):
        return False
    loaded_since = [change.subject for change in record.changes if (change.at or 0) > (pin.at or 0)]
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
        shares_the_pin = site.pid == pin.pid or watch.process(site.pid).forked
        is_its_own = site.library == pin.owner and shares_the_pin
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
    """Return the windows in which the program's own workers queue for the CPUs of the pin."""
    narrow = cpu_set(pin.after)
    found = []
    for window in load.busy(watch, pin.at or 0):
        callers = [
            group
            for group in window.loads
            if group.pool == CALLERS or watch.process(group.pid).program
        ]
        inside = [group for group in callers if cpu_set(group.mask) <= narrow]
        crowded = sum(group.working for group in inside) > len(narrow)
        if crowded and sum(group.waiting for group in inside) > QUEUEING * window.seconds:
            found.append(window)
    return found if load.seconds(found) >= SUSTAINED else []


def _queued_workers(record: Record, watch: Watch, pin: Change) -> Iterator[Experiment]:
    """Workers that queue are harmed whatever code they run, and need have no line."""
    queues = _queues(watch, pin)
    if not queues:
        return
    before, after = Conditions(mask=pin.before or ""), Conditions(mask=pin.after or "")
    pids = {group.pid for window in queues for group in window.loads if group.working}
    workers = count(max(map(load.callers, queues)), "worker")
    site = native.costliest_line(site for site in watch.sites if site.pid in pids)
    if site and not load.is_outside_python(watch):
        experiment = line_experiment(pin, site, before, after, True)
        is_another = site.library != pin.owner and record.environment.is_native(site.library)
        victim = site.library if is_another else None
        yield replace(experiment, victim=victim, workload=f"{site.workload} in {workers}")
        return
    yield Experiment(
        pattern="lasting",
        stage="observed",
        verdict="slower",
        culprit=pin.owner,
        victim=None,
        workload=workers,
        trigger=pin.step,
        before=before,
        after=replace(after, waiting=load.conditions(queues).waiting),
        location=pin.location,
    )


def _saturated(watch: Watch, pin: Change) -> list[Window]:
    """Return the windows in which the pinned processes fill the pin's CPUs, and use no others."""
    narrow = cpu_set(pin.after)
    heirs = watch.heirs(pin.pid, pin.at or 0)
    found = []
    for window in load.busy(watch, pin.at or 0):
        own = [group for group in window.loads if group.pid in heirs]
        inside = load.wanted(group for group in own if cpu_set(group.mask) <= narrow)
        full = inside >= SATURATED * len(narrow) * window.seconds
        if full and load.wanted(own) - inside < BURNING * window.seconds:
            found.append(window)
    return found


def _from_outside(record: Record, watch: Watch, pin: Change) -> Iterator[Experiment]:
    """Judge a pin with no lines to go by.

    It does harm if its CPUs are full, and the library at work could use more.
    """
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


def _from_lines(record: Record, watch: Watch, pin: Change) -> list[Experiment]:
    lines = list(_pinned_lines(record, watch, pin))[:MOST_VICTIMS]
    if not lines:
        lines = list(_queued_workers(record, watch, pin))
    if not pin.untraced:
        return lines
    return [replace(line, suspects=load.suspects(record, of_pinning=True)) for line in lines]


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    watch = record.watch or Watch()
    found: list[Experiment] = []
    for pin in pins(record):
        if record.command == "attach":
            found += _from_outside(record, watch, pin)
        else:
            found += _from_lines(record, watch, pin)
    return once_a_line(found)


def _lacks_samples(site: Site) -> bool:
    return not site.hits and (site.count > 1 or site.sampled)


def is_accounted_for(record: Record, watch: Watch, pin: Change) -> bool:
    """Tell whether lines that can be judged hold the time for which the pinned CPUs were full.

    A call into a package of plain Python, or one that could not be traced, hides which library
    works inside it.
    """
    start = pin.at or 0
    seen = 0.0
    for site in sites_after(watch, pin):
        holds_the_pin = site.location == pin.location and site.count == 1
        is_native = record.environment.is_native(site.library)
        judged = is_native and not holds_the_pin and not _lacks_samples(site)
        # A call that keeps the GIL looks quick to the sampler, however long it is.
        may_be_long = site.sampled and site.library and _would_spread(record, watch, pin, site)
        if judged or site.imports or (is_quick(site) and not may_be_long):
            seen += seconds_since(site, start) + TRACING * site.count
    unseen = load.seconds(_saturated(watch, pin)) - seen
    little = unseen < max(SUSTAINED, OFTEN * load.seconds(load.busy(watch, start)))
    return little and not _queues(watch, pin)
