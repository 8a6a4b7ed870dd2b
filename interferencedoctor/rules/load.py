"""Sums over the windows of a watch: which threads wanted the CPUs, and whose they were."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..model.findings import Experiment, Verdict
from ..model.record import Record
from ..model.scenario import Pattern
from ..model.timing import Conditions
from ..model.watch import CALLERS, Load, Pool, Site, Watch, Window
from ..words import count
from . import native
from .thresholds import HOLDS_MUCH, HOLDS_TIME, IDLE_CPUS

_MOST_SUSPECTS = 8  # that a finding names


def helpers(window: Window) -> list[Load]:
    """Return the loads of the pools that were at work, without the calling threads."""
    return [load for load in window.loads if load.pool != CALLERS and load.working]


def callers(window: Window) -> int:
    """Return how many calling threads were at work."""
    return sum(load.working for load in window.loads if load.pool == CALLERS)


def wanted(loads: Iterable[Load]) -> float:
    """Return the seconds of running and of waiting to run."""
    return sum(load.running + load.waiting for load in loads)


def demand(window: Window) -> float:
    """Return how many CPUs the threads wanted, on average."""
    return wanted(window.loads) / window.seconds


def seconds(windows: Iterable[Window]) -> float:
    return sum(window.seconds for window in windows)


def busy(watch: Watch, since: float = 0) -> list[Window]:
    """Return the windows in which some thread was at work."""
    return [
        window
        for window in watch.windows
        if window.at >= since and any(load.working for load in window.loads)
    ]


def idle_cpus(record: Record, since: float = 0) -> float:
    """Return how many of its CPUs a program does not want while it works, on average."""
    windows = busy(record.watch or Watch(), since)
    wants = sum(wanted(window.loads) for window in windows) / (seconds(windows) or 1)
    return max(record.host.thread_budget() - wants, 0)


def has_idle_cpus(record: Record, since: float = 0) -> bool:
    return idle_cpus(record, since) >= IDLE_CPUS


def is_outside_python(watch: Watch) -> bool:
    """Tell whether programs that are no Python do much of the work."""
    programs = {process.pid for process in watch.processes if process.program}
    loads = [load for window in watch.windows for load in window.loads]
    outside = wanted(load for load in loads if load.pid in programs)
    return outside > HOLDS_MUCH * wanted(loads)


def is_a_queue(record: Record, experiment: Experiment) -> bool:
    """Tell whether an experiment is of workers that queue under a pin, and has no victim."""
    return record.command != "attach" and experiment.pattern == "lasting" and not experiment.victim


def conditions(windows: Sequence[Window], calling: int = 1) -> Conditions:
    """Sum up the load in these windows. `calling` is the number of callers."""
    loads = [load for window in windows for load in window.loads]
    periods = sum(window.periods for window in windows)
    throttled_periods = sum(window.throttled_periods for window in windows)
    working = [sum(load.working for load in window.loads) for window in windows]
    waiting = sum(load.waiting for load in loads)
    forced_switches = sum(load.forced_switches for load in loads)
    return Conditions(
        working=statistics.mode(working),
        demand=round(wanted(loads) / seconds(windows), 2),
        waiting=round(waiting / (wanted(loads) or 1), 3),
        forced_switches=round(forced_switches / seconds(windows)),
        callers=calling,
        throttled=round(throttled_periods / max(1, periods), 3),
    )


def pools_at_work(watch: Watch, windows: Sequence[Window]) -> list[Pool]:
    """Return the pools that worked in these windows, the busiest first."""
    loads: dict[int, list[Load]] = defaultdict(list)
    for window in windows:
        for load in helpers(window):
            loads[load.pool].append(load)
    busiest_first = sorted(loads, key=lambda number: -wanted(loads[number]))
    return [watch.pool(number) for number in busiest_first]


def suspects(record: Record, of_pinning: bool = False) -> list[str]:
    """Return the libraries whose code can start threads, or with `of_pinning` set a CPU mask.

    Those that `scan` can time come first.
    """
    libraries = record.environment.libraries
    if of_pinning:
        able = [library for library in libraries if library.sets_masks]
    else:
        able = [library for library in libraries if library.starts_threads or library.runtimes]
    able.sort(key=lambda library: not library.has_workload)
    return [library.name for library in able[:_MOST_SUSPECTS]]


def _calls_native_code(record: Record, site: Site) -> bool:
    """A package of plain Python counts if a pool works during its call, as under a model."""
    has_helpers = site.library and any(hit.shares for hit in site.hits)
    return bool(record.environment.is_native(site.library) or has_helpers) and not site.imports


def _calls(record: Record, watch: Watch, pools: list[Pool]) -> list[Site]:
    """Return the calls into native code, in the processes that have these pools.

    That leaves out a server's master, which only waits.
    """
    pids = {pool.pid for pool in pools}
    sites = [site for site in watch.sites if site.pid in pids]
    return [site for site in sites if _calls_native_code(record, site)]


def _run_by_callers(watch: Watch, libraries: list[str]) -> str | None:
    """Return the one of these libraries in whose code the calling threads were found most."""
    called = [code for code in watch.code if code.pool == CALLERS and code.library in libraries]
    seconds: dict[str | None, float] = defaultdict(float)
    for code in called:
        seconds[code.library] += code.seconds
    return max(seconds, key=seconds.__getitem__, default=None)


def _time_held(record: Record, watch: Watch, pools: list[Pool]) -> Counter[str]:
    """Return the callers' time, by the library whose pool it was spent in.

    An idle pool that spins holds none.
    """
    held: Counter[str] = Counter()
    possible = suspects(record)
    for process in watch.processes:
        for name, times in process.seen_in.items():
            if name in possible:
                held[name] += times
    owners = [pool.owner for pool in pools if pool.owner]
    if owners:
        # A library with no pool of its own works in another's. With no samples to say whose, that
        # is one that came with an import, as a BLAS's does.
        imported = [pool.owner for pool in pools if pool.owner and pool.at_import]
        lender = _run_by_callers(watch, owners) or (imported[0] if imported else owners[0])
        for site in _calls(record, watch, pools):
            holder = site.library if site.library in owners else lender
            held[holder] += round(1000 * site.total)
    return Counter({name: time for name, time in held.items() if time > 0})


def crowd(
    record: Record, pattern: Pattern, windows: list[Window], after: Conditions, verdict: Verdict
) -> Experiment:
    """Describe the oversubscription in these windows as an experiment.

    The culprit holds most of the callers' time, and the suspects the rest.
    """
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
    owners = [pool.owner for pool in pools if pool.owner != culprit]
    own = [site for site in calls if site.library not in owners and site.hits and site.count > 1]
    site = native.costliest_line(own) or native.costliest_line(calls)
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
