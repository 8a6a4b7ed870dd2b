"""The lines of a program that ran after some step had changed the process."""

import statistics
from collections import defaultdict

from ..engine.thresholds import SLOWER
from ..model.base import Location
from ..model.findings import Experiment
from ..model.observations import Change
from ..model.timing import Conditions
from ..model.watch import Site, Watch
from .thresholds import LEAST_CALL, VICTIM_SECONDS, VICTIM_SHARE

MOST_VICTIMS = 5
_FEWEST_TIMINGS = 3  # before a change; the median of fewer may be a slow first call


def is_quick(site: Site) -> bool:
    """Return whether a line's hits are too short for any pool to split."""
    if site.sampled:
        return not site.hits  # no sample showed a call under way
    return site.steady < LEAST_CALL


def seconds_since(site: Site, start: float) -> float:
    """Estimate the seconds that a line took after `start`, from the share of its timings."""
    first_at, first_seconds = site.first
    later = [at for at, _ in site.timings if at > start]
    later_share = len(later) / max(1, len(site.timings))
    seconds = (site.total - first_seconds) * later_share
    if first_at > start:
        seconds += first_seconds
    return seconds


def sites_after(watch: Watch, change: Change) -> list[Site]:
    """Return the lines that ran after a change, in its process and in those that inherited it."""
    start = change.at or 0
    heirs = watch.heirs(change.pid, start)
    return [site for site in watch.sites if site.pid in heirs and seconds_since(site, start)]


def work_after(watch: Watch, change: Change) -> list[Site]:
    """Return the library calls that hold a real share of the time since, costliest first."""
    sites = [site for site in sites_after(watch, change) if site.library and not site.imports]
    costs = [(seconds_since(site, change.at or 0), site) for site in sites if not is_quick(site)]
    repeated = sum(seconds for seconds, site in costs if site.count > 1)
    least = max(VICTIM_SECONDS, VICTIM_SHARE * repeated)
    costs.sort(key=lambda cost: -cost[0])
    # Short-lived workers each hold little of a line's time.
    of_line: dict[Location, float] = defaultdict(float)
    for seconds, site in costs:
        of_line[site.location] += seconds
    return [site for _, site in costs if of_line[site.location] >= least]


def line_experiment(
    change: Change, site: Site, before: Conditions, after: Conditions, harmed: bool
) -> Experiment:
    """Describe a change's effect on one line as an experiment.

    Where the line ran on both sides of the change, its own timings have the last word.
    """
    earlier = [took for at, took in site.timings if at < (change.at or 0)]
    later = [took for at, took in site.timings if at > (change.at or 0)]
    before_ms = after_ms = None
    if not site.sampled:
        if len(earlier) >= _FEWEST_TIMINGS:
            before_ms = 1000 * statistics.median(earlier)
        after_ms = 1000 * statistics.median(later or [site.steady])
    slower = harmed and (after_ms or 0) >= SLOWER * (before_ms or 0)
    return Experiment(
        pattern="lasting",
        stage="observed",
        verdict="slower" if slower else "clear",
        culprit=change.owner,
        victim=site.library,
        workload=site.workload,
        trigger=change.step,
        before_ms=before_ms,
        after_ms=after_ms,
        before=before,
        after=after,
        location=change.location,
        victim_location=site.location,
    )


def once_a_line(experiments: list[Experiment]) -> list[Experiment]:
    """Keep one experiment for each culprit and line: workers that run it alike are one victim."""
    first: dict[object, Experiment] = {}
    for experiment in experiments:
        first.setdefault((experiment.culprit, experiment.victim_location), experiment)
    return list(first.values())
