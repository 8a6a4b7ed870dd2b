"""Sums over the windows of a watch: which threads wanted the CPUs, and whose they were."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..model.base import Location
from ..model.findings import Experiment, Verdict
from ..model.record import Record
from ..model.scenario import Pattern
from ..model.timing import Conditions
from ..model.watch import CALLERS, Load, Pool, Site, Watch, Window
from ..words import count
from .thresholds import HOLDS_TIME


def helpers(window: Window) -> list[Load]:
    return [load for load in window.loads if load.pool != CALLERS and load.working]


def callers(window: Window) -> int:
    return sum(load.working for load in window.loads if load.pool == CALLERS)


def wanted(loads: Iterable[Load]) -> float:
    """Seconds of running and of waiting to run."""
    return sum(load.running + load.waiting for load in loads)


def demand(window: Window) -> float:
    return wanted(window.loads) / window.seconds


def seconds(windows: Iterable[Window]) -> float:
    return sum(window.seconds for window in windows)


def busy(watch: Watch, since: float = 0) -> list[Window]:
    return [
        window
        for window in watch.windows
        if window.at >= since and any(load.working for load in window.loads)
    ]


def conditions(windows: Sequence[Window], calling: int = 1) -> Conditions:
    loads = [load for window in windows for load in window.loads]
    periods = sum(window.periods for window in windows)
    return Conditions(
        working=statistics.mode(sum(load.working for load in window.loads) for window in windows),
        demand=round(wanted(loads) / seconds(windows), 2),
        waiting=round(sum(load.waiting for load in loads) / (wanted(loads) or 1), 3),
        forced_switches=round(sum(load.forced_switches for load in loads) / seconds(windows)),
        callers=calling,
        throttled=round(sum(window.throttled_periods for window in windows) / max(1, periods), 3),
    )


def pools_at_work(watch: Watch, windows: Sequence[Window]) -> list[Pool]:
    """The busiest first."""
    loads: dict[int, list[Load]] = defaultdict(list)
    for window in windows:
        for load in helpers(window):
            loads[load.pool].append(load)
    return [
        watch.pool(number) for number in sorted(loads, key=lambda number: -wanted(loads[number]))
    ]


def suspects(record: Record, of_pinning: bool = False) -> list[str]:
    """The libraries whose code can start threads, or set a mask. Those that `scan` can time come first."""
    libraries = record.environment.libraries
    able = [
        each
        for each in libraries
        if (each.sets_masks if of_pinning else each.starts_threads or each.runtimes)
    ]
    return [library.name for library in sorted(able, key=lambda library: not library.has_workload)][
        :8
    ]


def _calls(record: Record, watch: Watch, pools: list[Pool]) -> list[Site]:
    """Into native code, in the processes that have these pools. A server's master only waits."""
    sites = [site for site in watch.sites if any(pool.pid == site.pid for pool in pools)]
    return [
        site for site in sites if record.environment.is_native(site.library) and not site.imports
    ]


def _time_held(record: Record, watch: Watch, pools: list[Pool]) -> Counter[str]:
    """The callers' time, by the library whose pool it was spent in. An idle pool that spins holds none."""
    held: Counter[str] = Counter()
    for process in watch.processes:
        held.update(
            {name: times for name, times in process.seen_in.items() if name in suspects(record)}
        )
    owners = [pool.owner for pool in pools if pool.owner]
    # A library with no pool of its own works in one that came with an import, as SciPy does in a BLAS's.
    shared = [pool.owner for pool in pools if pool.owner and pool.at_import] + owners
    for site in _calls(record, watch, pools) if owners else ():
        held[site.library if site.library in owners else shared[0]] += round(1000 * site.total)
    return +held


def _costliest_line(sites: list[Site]) -> Site | None:
    totals: dict[Location, float] = defaultdict(float)
    for site in sites:
        totals[site.location] += site.total
    return max(sites, key=lambda site: totals[site.location], default=None)


def crowd(
    record: Record, pattern: Pattern, windows: list[Window], after: Conditions, verdict: Verdict
) -> Experiment:
    """Too many threads in these windows. The culprit holds most of the callers' time, and the suspects the rest."""
    watch = record.watch or Watch()
    pools = pools_at_work(watch, windows)
    held = _time_held(record, watch, pools)
    holders = [name for name, time in held.most_common() if time >= HOLDS_TIME * held.total()]
    possible = suspects(record)
    culprit = holders[0] if holders else pools[0].owner
    if not culprit and len(possible) == 1:
        culprit = possible[0]
    experiment = Experiment(
        pattern=pattern,
        stage="observed",
        verdict=verdict,
        culprit=culprit,
        victim=culprit,
        suspects=holders[1:] if culprit else possible,
        workload=count(after.callers, "worker") if pattern == "workers" else "the program",
        after=after,
    )
    calls = _calls(record, watch, pools)
    own = [site for site in calls if site.library == culprit and site.hits and site.count > 1]
    site = _costliest_line(own) or _costliest_line(calls)
    if not site:
        return experiment
    return replace(
        experiment,
        victim=site.library,
        workload=site.workload,
        trigger=site.source,
        after_ms=site.hit_ms,
        location=site.location,
        victim_location=site.location,
    )
