"""Idle workers of one pool burn the CPUs that the next library needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from ...interventions import Variant
from ...interventions.variants import marked, variables
from ...model.findings import Experiment, Finding
from ...model.record import Record
from ...model.timing import Conditions
from ...model.watch import CALLERS, Hit, Site, Watch
from ...words import cpu_set
from .. import devices, load, wording
from ..knobs import NO_SPIN, PASSIVE, SPIN_WORDS, Knobs, threadpool_limits
from ..mechanism import Evidence, Mechanism
from ..thresholds import (
    BURNING,
    EXCESS,
    LEAST_HITS,
    MOSTLY,
    NEVER_RESTS,
    REPEATED,
    STARVED,
    SUSTAINED,
    VICTIM_SHARE,
)
from ..victims import once_a_line
from .deferred_work import awaited_library
from .oversubscription import crowding

NAME = "spin"


def _is_endless(experiment: Experiment) -> bool:
    usual = experiment.before.burn_at_rest if experiment.before else 0
    return experiment.after.burn_at_rest - usual >= BURNING


def explains(experiment: Experiment, record: Record) -> bool:
    after_calls = (
        experiment.pattern == "alternating" and experiment.after.burn_after_call >= BURNING
    )
    return after_calls or _is_endless(experiment)


@dataclass(frozen=True)
class _Demand:
    """CPUs' worth of threads over some hits of a line."""

    burn: dict[int, float]  # of other libraries' pools
    own: float
    waiting: float  # of the line's own threads

    def is_starved(self, cpus: int) -> bool:
        burning = max(self.burn.values(), default=0) >= BURNING
        return (
            burning
            and self.waiting >= STARVED
            and self.own + sum(self.burn.values()) >= cpus + EXCESS
        )


def _teams(watch: Watch, site: Site) -> list[int]:
    """Like pools of the line's library, one for each session or model. The one that works most for it comes first."""
    shares = [share for hit in site.hits for share in hit.shares]
    pools = {share.pool: watch.pool(share.pool) for share in shares if share.pool != CALLERS}
    own = [
        number
        for number, pool in pools.items()
        if pool.owner == site.library and not pool.at_import
    ]
    own.sort(key=lambda number: -sum(share.running for share in shares if share.pool == number))
    return [number for number in own if pools[number].size == pools[own[0]].size]


def _demand(watch: Watch, site: Site, hits: list[Hit]) -> _Demand:
    idle_teams = _teams(watch, site)[1:]
    seconds = sum(hit.seconds for hit in hits) or 1
    burn: dict[int, float] = defaultdict(float)
    running = sum(hit.running for hit in hits)
    waiting = sum(hit.waiting for hit in hits)
    for share in (share for hit in hits for share in hit.shares):
        if share.pool in idle_teams or (
            share.pool != CALLERS and watch.pool(share.pool).owner != site.library
        ):
            burn[share.pool] += (share.running + share.waiting) / seconds
        else:
            running += share.running
            waiting += share.waiting
    return _Demand(burn, (running + waiting) / seconds, waiting / seconds)


def _works_ahead(watch: Watch, number: int, burn: float, cpus: int) -> bool:
    """Whether the threads have work of their own between calls, as an engine's or a decoder's do.

    A pool that splits a call counts the caller as one of its team, so it has fewer threads than there are CPUs.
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
    windows = [each for each in watch.windows if start <= each.at + each.seconds and each.at <= end]
    uses_gpu = any(change.owner == watch.pool(number).owner for change in devices.changes(record))
    return uses_gpu and burn < devices.waiters(windows) + BURNING


def _waker(watch: Watch, number: int, since: float) -> Site | None:
    """The repeated line that keeps waking the pool."""

    def pool_work(site: Site) -> float:
        seconds = sum(
            share.running for hit in site.hits for share in hit.shares if share.pool == number
        )
        return seconds * site.count / max(1, len(site.hits))

    sites = [
        site
        for site in watch.sites
        if site.library == watch.pool(number).owner and site.count >= REPEATED
    ]
    current = [site for site in sites if site.timings and site.timings[-1][0] > since]
    return max(filter(pool_work, current), key=pool_work, default=None)


def _line_in_loop(watch: Watch, victim: Site, library: str | None) -> Site | None:
    """Another sampled line that calls the library again and again, too quickly for samples to show its pool."""
    others = [site for site in watch.sites if site.pid == victim.pid and site is not victim]
    return next((site for site in others if site.in_loop and site.library == library), None)


def _never_sleeps(record: Record, watch: Watch, number: int) -> bool:
    """OpenBLAS always sleeps in the end, so if it does not, another library must be calling it."""
    pool = watch.pool(number)
    paths = record.environment.library(pool.owner).runtimes
    has_openblas = any(
        each.kind == "openblas" and each.path in paths for each in record.environment.runtimes
    )
    loads = [each for window in watch.windows for each in window.loads if each.pool == number]
    return (
        bool(loads)
        and not (pool.at_import and has_openblas)
        and not any(each.sleeps for each in loads)
    )


def _nested(watch: Watch, site: Site, number: int) -> int:
    """How many of the line's own threads call into the pool, if it works only while the line's own pool does."""
    teams = _teams(watch, site)
    others = [
        each
        for each in watch.sites
        if each.pid == site.pid and each is not site and each.count >= REPEATED
    ]
    elsewhere = sum(
        each.total
        for each in others
        if any(share.pool == number for hit in each.hits for share in hit.shares)
    )
    if not teams or number in teams or elsewhere > VICTIM_SHARE * site.total:
        return 0
    return 1 + watch.pool(teams[0]).size


def _steady_hits(watch: Watch, site: Site) -> list[Hit]:
    """Samples may begin with a long first call, which compiles or loads before the line's own pool has started."""
    starts = [watch.pool(number).started for number in _teams(watch, site)]
    later = [hit for hit in site.hits if hit.at >= min(starts, default=0)]
    return later if site.sampled and len(later) >= LEAST_HITS else site.hits


def _of_line(record: Record, watch: Watch, site: Site) -> Iterator[Experiment]:
    cpus, hits = len(cpu_set(site.hits[-1].mask)), _steady_hits(watch, site)
    # Waits are booked when they end, so single hits are judged in threes.
    groups = [hits[index : index + 3] for index in range(0, len(hits), 3)]
    starved = [group for group in groups if _demand(watch, site, group).is_starved(cpus)]
    demand = _demand(watch, site, hits)
    if 2 * len(starved) < len(groups) or not demand.is_starved(cpus):
        return
    start, end = starved[0][0].at, starved[-1][-1].at
    for number, burn in demand.burn.items():
        if burn < max(BURNING, max(demand.burn.values()) / 2) or _works_ahead(
            watch, number, burn, cpus
        ):
            continue
        pool, waker = watch.pool(number), _waker(watch, number, start)
        if (not waker and end - start < SUSTAINED) or _waits_for_gpu(
            record, watch, number, burn, start, end
        ):
            continue
        waker = waker or _line_in_loop(watch, site, pool.owner)
        after = Conditions(
            demand=round(demand.own + sum(demand.burn.values()), 2),
            waiting=round(min(1.0, demand.waiting / demand.own), 3),
            burn_after_call=round(burn, 2),
            burners=[str(pool)],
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
    """Whether another process's pool worked on its CPUs meanwhile. Its waits are then no sign of spinning."""
    first, last = site.hits[0], site.hits[-1]
    others = (
        hit
        for each in watch.sites
        if each.pid != site.pid and not each.imports
        for hit in each.hits
    )
    rivals = [hit for hit in others if hit.shares and first.at < hit.at < last.at]
    return sum(bool(cpu_set(hit.mask) & cpu_set(last.mask)) for hit in rivals) >= LEAST_HITS


def _from_lines(record: Record, watch: Watch) -> list[Experiment]:
    found: list[Experiment] = []
    for site in sorted(watch.sites, key=lambda site: -site.total):
        repeated = sum(
            each.total for each in watch.sites if each.pid == site.pid and each.count >= REPEATED
        )
        if (
            site.total >= VICTIM_SHARE * repeated
            and len(site.hits) >= LEAST_HITS
            and not _has_rivals(watch, site)
        ):
            found += _of_line(record, watch, site)
    # Two pools that take turns each find the other still awake. The one that stays awake is the culprit.
    burns = {(each.culprit, each.victim): each.after.burn_after_call for each in reversed(found)}
    weaker = {pair for pair, burn in burns.items() if burn < NEVER_RESTS * burns.get(pair[::-1], 0)}
    # A sample finds a starved thread awake however soon it would sleep. So in a tie the costlier line is the victim.
    for pair in dict.fromkeys(
        (each.culprit, each.victim) for each in found if each.after_ms is None
    ):
        if pair not in weaker and pair[0] != pair[1]:
            weaker.add(pair[::-1])
    return [each for each in once_a_line(found) if (each.culprit, each.victim) not in weaker]


def _from_outside(record: Record, watch: Watch) -> list[Experiment]:
    """Spinning cannot be told from work with certainty here, so it is a warning, with the scan that settles it."""
    rivalry, unasked = [], []
    for window in watch.windows:
        helpers, demand = load.helpers(window), load.demand(window) - devices.waiters([window])
        if len({watch.pool(each.pool).step for each in helpers}) > 1:
            rivalry += [window] if demand >= record.host.cpus + EXCESS else []
        # A caller that waits for its pool is at work through it; one that sleeps has given it nothing to do.
        asleep = not load.callers(window) and not any(
            watch.process(each.pid).joining for each in helpers
        )
        if helpers and asleep and demand > 1 - BURNING:
            unasked.append(window)
    windows = max(rivalry, unasked, key=load.seconds)
    if not windows or load.seconds(windows) < MOSTLY * load.seconds(load.busy(watch)):
        return []
    pool = load.pools_at_work(watch, windows)[0]
    own = [each for window in windows for each in window.loads if watch.pool(each.pool) == pool]
    burn, endless = round(load.wanted(own) / load.seconds(windows), 2), windows is unasked
    after = replace(
        load.conditions(windows),
        burn_after_call=burn,
        burn_at_rest=burn * endless,
        burners=[str(pool)],
    )
    experiment = Experiment(
        pattern="lasting" if endless else "alternating",
        stage="observed",
        verdict="inconclusive",
        culprit=None,
        victim=None,
        workload="the program",
        suspects=load.suspects(record),
        after=after,
    )
    return [experiment]


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    """Threads that are throttled, or crowded by other callers, also wait behind other pools."""
    watch, crowded = record.watch or Watch(), crowding(record)
    if record.command == "attach":
        return [] if earlier or crowded else _from_outside(record, watch)
    if any(each.pattern == "quota" for each in earlier) or (crowded and crowded.after.callers > 1):
        return []
    return _from_lines(record, watch)


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        culprit, victims = (
            wording.culprit_title(record, finding.culprit),
            wording.victim_titles(record, finding),
        )
        if _is_endless(lead):
            finding.title = f"{culprit}'s idle threads never stop spinning, and slow {victims}"
            finding.evidence = [
                f"Long after any call, idle threads still want {lead.after.burn_at_rest:.1f} CPUs"
            ]
        else:
            if finding.victims == [finding.culprit]:
                finding.title = (
                    f"{culprit} has several pools, and the idle ones spin while another works"
                )
            else:
                finding.title = f"{culprit}'s idle threads spin after each call, and slow {victims} when calls alternate"
            finding.evidence = [
                f"After a call returns, idle threads still want {lead.after.burn_after_call:.1f} CPUs"
            ]
        finding.evidence += [f"Spinning: {pool}" for pool in lead.after.burners]
        finding.evidence += wording.contention_evidence(lead.before, lead.after)
        yield finding
    # Burning a CPU for ever is harm enough, whoever else is there.
    for owner, (change, *_) in wording.changes_by_owner(record, "restless").items():
        title = f"{record.environment.title(owner)}'s idle threads never stop spinning"
        burn = f"Long after any call, idle threads still want {change.after} CPUs"
        yield wording.from_change(NAME, "error", change, title, [burn])


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record, knobs = evidence.record, Knobs.of(finding, evidence.record)
    in_force = [
        name
        for name in (*PASSIVE, "GOMP_SPINCOUNT", "KMP_BLOCKTIME")
        if name in record.environment.variables
    ]
    if in_force:
        yield variables({**dict.fromkeys(in_force), **PASSIVE})
    general = {kind: NO_SPIN[kind] for kind in knobs.runtimes if kind in NO_SPIN}
    # An OpenMP runtime is loaded because the library uses it; OpenBLAS may only have come with NumPy.
    yield from (variables(env) for kind, env in general.items() if kind != "openblas")
    yield from knobs.own(NAME)
    yield variables(general.get("openblas", {}))
    yield variables({name: value for env in general.values() for name, value in env.items()})
    yield from knobs.discovered(SPIN_WORDS, "0")
    if knobs.runtimes:
        yield threadpool_limits(
            finding, record, "1, 'openmp'" if knobs.runtimes[0] in ("gomp", "kmp") else "1, 'blas'"
        )
    yield from knobs.thread_limits(1)
    yield marked(variables(PASSIVE), usual=True)


MECHANISM = Mechanism(
    name=NAME,
    order=30,
    observe=observe,
    explains=explains,
    findings=findings,
    candidates=candidates,
)
