"""Sees in a watched program that one pool's idle threads take the CPUs from another's work."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from ...interventions.variants import variables
from ...model.code import time_in
from ...model.findings import Experiment
from ...model.record import Record
from ...model.timing import Conditions
from ...model.watch import CALLERS, Hit, Pool, Share, Site, Watch, Window
from ...words import cpu_set
from .. import devices, load
from ..knobs import NO_SPIN, is_in_force
from ..thresholds import (
    BURNING,
    EXCESS,
    HOLDS_MUCH,
    LEAST_HITS,
    MOSTLY,
    NEVER_RESTS,
    REPEATED,
    SETTLED,
    STARVED,
    SUSTAINED,
    VICTIM_SHARE,
)
from ..victims import once_a_line, seconds_since
from .waiting import awaited_library

_GROUP = 3  # hits that are judged together, since a wait is booked only when it ends
_SEEN_SPINNING = 0.1  # of a pool's samples


@dataclass(frozen=True)
class _Demand:
    """CPUs' worth of threads over some hits of a line."""

    burn: dict[int, float]  # of other libraries' pools
    own: float
    waiting: float  # of the line's own threads

    def is_starved(self, cpus: int) -> bool:
        burning = max(self.burn.values(), default=0) >= BURNING
        wanted = self.own + sum(self.burn.values())
        return burning and self.waiting >= STARVED and wanted >= cpus + EXCESS


def _shares(hits: list[Hit]) -> list[Share]:
    return [share for hit in hits for share in hit.shares]


def _teams(watch: Watch, site: Site) -> list[int]:
    """Return the like pools of the line's library, the one that works most for the line first.

    There is one for each session or model.
    """
    shares = _shares(site.hits)
    pools = {share.pool: watch.pool(share.pool) for share in shares if share.pool != CALLERS}
    own = [number for number, pool in pools.items() if pool.owner == site.library]
    own = [number for number in own if not pools[number].at_import]
    own.sort(key=lambda number: -sum(share.running for share in shares if share.pool == number))
    return [number for number in own if pools[number].size == pools[own[0]].size]


def _demand(watch: Watch, site: Site, hits: list[Hit]) -> _Demand:
    idle_teams = _teams(watch, site)[1:]
    seconds = sum(hit.seconds for hit in hits) or 1
    burn: dict[int, float] = defaultdict(float)
    running = sum(hit.running for hit in hits)
    waiting = sum(hit.waiting for hit in hits)
    for share in _shares(hits):
        is_foreign = share.pool != CALLERS and watch.pool(share.pool).owner != site.library
        if is_foreign or share.pool in idle_teams:
            burn[share.pool] += (share.running + share.waiting) / seconds
        else:
            running += share.running
            waiting += share.waiting
    return _Demand(burn, (running + waiting) / seconds, waiting / seconds)


def _works_ahead(watch: Watch, number: int, burn: float, cpus: int) -> bool:
    """Tell whether the threads have work of their own between calls, as a decoder's do.

    A pool that splits a call counts the caller as one of its team, so it has fewer threads than
    there are CPUs.
    """
    pool = watch.pool(number)
    for site in watch.sites:
        if site.pid == pool.pid and pool.owner in site.libraries:
            waits = [hit for hit in site.hits if awaited_library(watch.pools, site.libraries, hit)]
            if 2 * len(waits) > len(site.hits):
                return True
    return pool.size >= cpus and burn < NEVER_RESTS * cpus


def _waits_for_gpu(
    record: Record, watch: Watch, number: int, burn: float, start: float, end: float
) -> bool:
    windows = [window for window in watch.windows if start <= window.at + window.seconds]
    windows = [window for window in windows if window.at <= end]
    uses_gpu = any(change.owner == watch.pool(number).owner for change in devices.changes(record))
    return uses_gpu and burn < devices.waiters(windows) + BURNING


def _repeated_lines(watch: Watch, pid: int) -> list[Site]:
    return [site for site in watch.sites if site.pid == pid and site.count >= REPEATED]


def _waker(watch: Watch, number: int, since: float) -> Site | None:
    """Return the repeated line that keeps waking the pool."""

    def pool_work(site: Site) -> float:
        seconds = sum(share.running for share in _shares(site.hits) if share.pool == number)
        return seconds * site.count / max(1, len(site.hits))

    owner = watch.pool(number).owner
    sites = [site for site in watch.sites if site.library == owner and site.count >= REPEATED]
    current = [site for site in sites if site.timings and site.timings[-1][0] > since]
    return max(filter(pool_work, current), key=pool_work, default=None)


def _line_in_loop(watch: Watch, victim: Site, library: str | None) -> Site | None:
    """Return another line in a loop that calls the library too quickly for samples to show it."""
    others = [site for site in watch.sites if site.pid == victim.pid and site is not victim]
    return next((site for site in others if site.in_loop and site.library == library), None)


def _never_sleeps(record: Record, watch: Watch, number: int) -> bool:
    """Tell whether a pool stays awake of itself.

    OpenBLAS always sleeps in the end, so if it does not, another library must be calling it.
    """
    pool = watch.pool(number)
    paths = record.environment.library(pool.owner).runtimes
    kinds = [runtime.kind for runtime in record.environment.runtimes if runtime.path in paths]
    if pool.at_import and "openblas" in kinds:
        return False
    loads = [group for window in watch.windows for group in window.loads if group.pool == number]
    return bool(loads) and not any(group.sleeps for group in loads)


def _take_turns(watch: Watch, outer: int, inner: int) -> bool:
    """Tell whether samples show a pool spinning, and never calling into the other's library."""
    own = [code for code in watch.code if code.pool == outer]
    spinning = time_in(code for code in own if code.activity == "spin")
    calling = time_in(code for code in own if code.library == watch.pool(inner).owner)
    return spinning > HOLDS_MUCH * time_in(own) and calling < VICTIM_SHARE * time_in(own)


def _nested(watch: Watch, site: Site, number: int) -> int:
    """Count the line's own threads that call into a pool which works only during that line."""
    teams = _teams(watch, site)
    elsewhere = 0.0
    for other in _repeated_lines(watch, site.pid):
        if other is not site and any(share.pool == number for share in _shares(other.hits)):
            elsewhere += other.total
    if not teams or number in teams or elsewhere > VICTIM_SHARE * site.total:
        return 0
    if _take_turns(watch, teams[0], number):
        return 0
    return 1 + watch.pool(teams[0]).size


def _as_hit(window: Window, site: Site) -> Hit:
    own = [group for group in window.loads if group.pid == site.pid]
    callers = [group for group in own if group.pool == CALLERS]
    helpers = [group for group in own if group.pool != CALLERS]
    return Hit(
        at=window.at,
        seconds=window.seconds,
        running=sum(group.running for group in callers),
        waiting=sum(group.waiting for group in callers),
        mask=site.hits[-1].mask,
        shares=[Share(one.pool, one.running, one.waiting, one.mask, False) for one in helpers],
    )


def _windows_as_hits(watch: Watch, site: Site, samples: list[Hit]) -> list[Hit]:
    """Return the windows in which a sampled line had its process to itself, as hits.

    Samples are a few moments, which may all fall the lucky way. A window counts every moment.
    """
    start, end = samples[0].at + SETTLED, samples[-1].at
    others = [other for other in watch.sites if other.pid == site.pid and other is not site]
    elsewhere = sum(seconds_since(other, start) - seconds_since(other, end) for other in others)
    if elsewhere > VICTIM_SHARE * (end - start):
        return []
    windows = [window for window in watch.windows if start <= window.at <= end - window.seconds]
    return [_as_hit(window, site) for window in windows]


def _steady_hits(watch: Watch, site: Site) -> list[Hit]:
    """Return the line's hits, less the samples of a first call that only compiles or loads."""
    starts = [watch.pool(number).started for number in _teams(watch, site)]
    later = [hit for hit in site.hits if hit.at >= min(starts, default=0)]
    if not site.sampled or len(later) < LEAST_HITS:
        return site.hits
    exact = _windows_as_hits(watch, site, later)
    return exact if len(exact) >= LEAST_HITS else later


def _of_line(record: Record, watch: Watch, site: Site) -> Iterator[Experiment]:
    cpus, hits = len(cpu_set(site.hits[-1].mask)), _steady_hits(watch, site)
    groups = [hits[index : index + _GROUP] for index in range(0, len(hits), _GROUP)]
    starved = [group for group in groups if _demand(watch, site, group).is_starved(cpus)]
    demand = _demand(watch, site, hits)
    if 2 * len(starved) < len(groups) or not demand.is_starved(cpus):
        return
    start, end = starved[0][0].at, starved[-1][-1].at
    least_burn = max(BURNING, max(demand.burn.values()) / 2)
    for number, burn in demand.burn.items():
        if burn < least_burn or _works_ahead(watch, number, burn, cpus):
            continue
        pool, waker = watch.pool(number), _waker(watch, number, start)
        is_brief = not waker and end - start < SUSTAINED
        if is_brief or _waits_for_gpu(record, watch, number, burn, start, end):
            continue
        waker = waker or _line_in_loop(watch, site, pool.owner)
        after = Conditions(
            demand=round(demand.own + sum(demand.burn.values()), 2),
            waiting=round(min(1.0, demand.waiting / demand.own), 3),
            burn_after_call=round(burn, 2),
            burners=[pool.described],
        )
        # With no line of its own, the pool is either called from inside this one or never sleeps.
        experiment = Experiment(
            pattern="alternating",
            stage="observed",
            verdict="slower",
            culprit=pool.owner,
            victim=site.library,
            workload=site.workload,
            trigger=(waker or site).source,
            after_ms=site.hit_ms,
            after=after,
            location=(waker or site).location,
            victim_location=site.location,
        )
        if not waker and _never_sleeps(record, watch, number):
            after = replace(after, burn_at_rest=after.burn_after_call)
            experiment = replace(
                experiment,
                pattern="lasting",
                trigger=pool.step,
                location=pool.location,
                after=after,
            )
        elif not waker and (callers := _nested(watch, site, number)):
            after = replace(after, burn_after_call=0, callers=callers, working=callers + pool.size)
            experiment = replace(experiment, pattern="threads", after=after)
        if site.opaque:  # one of these pools may be the line's own
            suspects = [watch.pool(other).owner or "" for other in demand.burn]
            experiment = replace(
                experiment, verdict="inconclusive", culprit=None, suspects=suspects
            )
        yield experiment


def _has_rivals(watch: Watch, site: Site) -> bool:
    """Tell whether another process's pool worked on the line's CPUs meanwhile.

    The line's waits are then no sign of spinning.
    """
    first, last = site.hits[0], site.hits[-1]
    rivals = []
    for other in watch.sites:
        if other.pid != site.pid and not other.imports:
            rivals += [hit for hit in other.hits if hit.shares and first.at < hit.at < last.at]
    return sum(bool(cpu_set(hit.mask) & cpu_set(last.mask)) for hit in rivals) >= LEAST_HITS


def _mirror_images(found: list[Experiment]) -> set[tuple[str | None, str | None]]:
    """Return the pairs of culprit and victim that are only the reverse of a real one.

    Two pools that take turns each find the other still awake. The one that stays awake is guilty.
    """
    burns: dict[tuple[str | None, str | None], float] = {}
    for experiment in found:
        burns.setdefault((experiment.culprit, experiment.victim), experiment.after.burn_after_call)
    weaker = {pair for pair, burn in burns.items() if burn < NEVER_RESTS * burns.get(pair[::-1], 0)}
    # A sample finds a starved thread awake however soon it would sleep.
    # So in a tie the costlier line, which comes first, is the victim.
    sampled = [experiment for experiment in found if experiment.after_ms is None]
    for pair in dict.fromkeys((experiment.culprit, experiment.victim) for experiment in sampled):
        if pair not in weaker and pair[0] != pair[1]:
            weaker.add(pair[::-1])
    return weaker


def from_lines(record: Record, watch: Watch) -> list[Experiment]:
    """Return the lines that wait for CPUs behind another pool's idle threads."""
    found: list[Experiment] = []
    for site in sorted(watch.sites, key=lambda site: -site.total):
        repeated = sum(line.total for line in _repeated_lines(watch, site.pid))
        matters = site.total >= VICTIM_SHARE * repeated and len(site.hits) >= LEAST_HITS
        if matters and not _has_rivals(watch, site):
            found += _of_line(record, watch, site)
    mirrored = _mirror_images(found)
    return [line for line in once_a_line(found) if (line.culprit, line.victim) not in mirrored]


def _may_spin(record: Record, watch: Watch, pool: Pool) -> bool:
    """Two pools that hand work to each other overlap too, so their load alone is not enough.

    Samples show whether a pool spins. Without them, it may unless the variables say otherwise.
    """
    own = [code for code in watch.code if code.pool != CALLERS and watch.pool(code.pool) == pool]
    if any(code.activity in ("work", "spin") for code in own):
        spinning = time_in(code for code in own if code.activity == "spin")
        return spinning >= _SEEN_SPINNING * time_in(own)
    kinds = [runtime.kind for runtime in record.environment.runtimes if runtime.kind in NO_SPIN]
    return not kinds or not all(is_in_force(record, variables(NO_SPIN[kind])) for kind in kinds)


def from_outside(record: Record, watch: Watch) -> list[Experiment]:
    """Return what looks like spinning, in a process whose lines are not known.

    Spinning cannot be told from work with certainty here, so it is left inconclusive.
    """
    rivalry, unasked = [], []
    for window in watch.windows:
        helpers = load.helpers(window)
        demand = load.demand(window) - devices.waiters([window])
        origins = {watch.pool(group.pool).step for group in helpers}
        if len(origins) > 1 and demand >= record.host.cpus + EXCESS:
            rivalry.append(window)
        # A caller that waits for its pool works through it. One that sleeps has given it no work.
        is_awaited = any(watch.process(group.pid).joining for group in helpers)
        asleep = not load.callers(window) and not is_awaited
        if helpers and asleep and demand > 1 - BURNING:
            unasked.append(window)
    windows = max(rivalry, unasked, key=load.seconds)
    if not windows or load.seconds(windows) < MOSTLY * load.seconds(load.busy(watch)):
        return []
    endless = windows is unasked
    pools = load.pools_at_work(watch, windows)
    if not endless:
        pools = [pool for pool in pools if _may_spin(record, watch, pool)]
    if not pools:
        return []
    pool = pools[0]
    own = [group for window in windows for group in window.loads if watch.pool(group.pool) == pool]
    burn = round(load.wanted(own) / load.seconds(windows), 2)
    after = replace(
        load.conditions(windows),
        burn_after_call=burn,
        burn_at_rest=burn if endless else 0.0,
        burners=[pool.described],
    )
    experiment = Experiment(
        pattern="lasting" if endless else "alternating",
        stage="observed",
        verdict="inconclusive",
        culprit=None,
        victim=None,
        workload="the program",
        suspects=[pool.owner] if pool.owner else load.suspects(record),
        after=after,
    )
    return [experiment]
