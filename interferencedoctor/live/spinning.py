"""Lines that waited for a CPU while the idle workers of another library's pool held it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..model.evidence import Conditions, Experiment
from .journal import Journal, Sample, Site, cpus_in
from .lines import queuer
from .story import Pool, Story, location, workload

# In CPUs' worth of threads.
_BURNING = 0.25
_WAITING = 0.15
_EXCESS = 0.3
_NEVER_RESTS = 0.8  # for each thread
_LEAST_SAMPLES = 6
_REPEATED = 5  # hits
_SUSTAINED = 0.3  # seconds; longer than any pool spins after its last call
_SHARE = 0.05


@dataclass(frozen=True)
class _Load:
    """CPUs' worth of threads over some hits of a line."""

    burn: dict[Pool, float]  # of other libraries' pools
    own: float
    waiting: float  # of the line's own threads

    @property
    def demand(self) -> float:
        return self.own + sum(self.burn.values())


def _load(story: Story, pid: int, library: str | None, samples: list[Sample]) -> _Load:
    wall = sum(sample.wall for sample in samples)
    burn: dict[Pool, float] = {}
    own, waiting = sum(sum(sample.caller) for sample in samples), sum(sample.caller[1] for sample in samples)
    for sample in samples:
        for tid, running, waited, _ in sample.threads:
            pool = story.pools.get((pid, tid))
            if pool and pool.owner != library:
                burn[pool] = burn.get(pool, 0) + (running + waited) / wall
            else:
                own, waiting = own + running + waited, waiting + waited
    return _Load(burn, own / wall, waiting / wall)


def _is_crowded(load: _Load, cpus: int) -> bool:
    burning = max(load.burn.values(), default=0) >= _BURNING
    return burning and load.waiting >= _WAITING and load.demand >= cpus + _EXCESS


def _works_ahead(story: Story, journal: Journal, pool: Pool, burn: float, cpus: int) -> bool:
    """Whether the threads have work of their own between calls, as an engine's or a decoder's do.

    A pool that splits a call counts the caller as one of its team, so it has fewer threads than there are CPUs.
    """
    sites = [site for site in journal.sites if pool.owner in story.libraries.names(site.libraries)]
    votes = [[queuer(story, journal.pid, site, sample) for sample in site.steady_samples] for site in sites]
    size = max(len(birth.tids) for birth in story.births[journal.pid] if birth.pool == pool)
    awaited = any(2 * sum(map(bool, each)) > len(each) for each in votes)
    return awaited or (size >= cpus and burn < _NEVER_RESTS * min(size, cpus))


def _caller(story: Story, journal: Journal, pool: Pool, since: float) -> Site | None:
    """The repeated line that keeps waking the pool."""
    sites = [site for site in journal.sites if story.library(site) == pool.owner and site.hits >= _REPEATED]
    sites = [site for site in sites if site.timings and site.timings[-1][0] > since]

    def pool_work(site: Site) -> float:
        samples = site.steady_samples
        busy = sum(
            each[1] for sample in samples for each in sample.threads if story.pools.get((journal.pid, each[0])) == pool
        )
        return busy / len(samples) * site.hits if samples else 0

    return max((site for site in sites if pool_work(site)), key=pool_work, default=None)


def _of_line(story: Story, journal: Journal, site: Site) -> Iterator[Experiment]:
    samples, library = site.steady_samples, story.library(site)
    cpus = len(cpus_in(samples[-1].mask))
    # Waits are booked when they end, so single hits are judged in threes.
    groups = [samples[index : index + 3] for index in range(0, len(samples), 3)]
    crowded = [group for group in groups if _is_crowded(_load(story, journal.pid, library, group), cpus)]
    load = _load(story, journal.pid, library, samples)
    if 2 * len(crowded) < len(groups) or not _is_crowded(load, cpus):
        return
    for pool, burn in load.burn.items():
        if burn < max(_BURNING, max(load.burn.values()) / 2) or _works_ahead(story, journal, pool, burn, cpus):
            continue
        caller = _caller(story, journal, pool, crowded[0][0].at)
        if not caller and crowded[-1][-1].at - crowded[0][0].at < _SUSTAINED:
            continue
        # With no line of its own, the pool is either called from inside this one or never sleeps.
        resting = not caller and _burns_at_rest(story, journal, pool)
        place = caller.place if caller else pool.place if resting else site.place
        yield Experiment(
            pattern="lasting" if resting else "alternating",
            stage="observed",
            verdict="slower",
            culprit=pool.owner,
            victim=library,
            workload=workload(site),
            trigger=caller.source if caller else pool.step if resting else site.source,
            after_ms=site.steady * 1000,
            after=Conditions(
                demand=round(load.demand, 2),
                waiting=round(min(1.0, load.waiting / load.own), 3),
                burn_after_call=round(burn, 2),
                burn_at_rest=round(burn, 2) if resting else 0,
                burners=[str(pool)],
            ),
            location=location(place) if place else None,
            victim_location=location(site.place),
        )


def _burns_at_rest(story: Story, journal: Journal, pool: Pool) -> bool:
    """Whether the pool never slept. OpenBLAS always does in the end, so another library must be calling it."""
    keys = [key for key, each in story.pools.items() if each == pool and key[0] == journal.pid]
    threads = [window.threads[key] for window in story.outcome.watcher.windows for key in keys if key in window.threads]
    is_blas = pool.at_import and any(each.kind == "openblas" for each in story.libraries.objects(pool.owner or ""))
    return bool(threads) and not is_blas and not any(thread.voluntary for thread in threads)


def spinning(story: Story) -> list[Experiment]:
    found: dict[object, Experiment] = {}
    for journal in story.journals:
        least = _SHARE * sum(site.total for site in journal.sites if site.hits >= _REPEATED)
        for site in sorted(journal.sites, key=lambda site: -site.total):
            if site.total >= least and len(site.steady_samples) >= _LEAST_SAMPLES:
                for experiment in _of_line(story, journal, site):
                    found.setdefault((experiment.culprit, experiment.victim_location), experiment)
    # Two pools that take turns each find the other still awake. The one that stays awake is the culprit.
    burn = {(each.culprit, each.victim): each.after.burn_after_call for each in reversed(found.values())}
    return [
        each
        for each in found.values()
        if burn[each.culprit, each.victim] >= 0.8 * burn.get((each.victim, each.culprit), 0)
    ]
