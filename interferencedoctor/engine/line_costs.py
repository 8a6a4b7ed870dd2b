"""What a program's lines cost in two watched runs, for the same amount of work."""

from collections.abc import Callable

from ..model.base import Location
from ..model.trial import Trial
from ..model.watch import Site
from . import stats
from .thresholds import ASLEEP, LEAST_LOOP_HITS

Costs = tuple[float, float]  # milliseconds in the control, and in the treatment
Copies = list[Site]  # one line, in each process that ran it


def _only_waits(site: Site) -> bool:
    shares = [(hit.running + hit.waiting) / hit.seconds for hit in site.hits if hit.seconds]
    return not site.libraries and bool(shares) and stats.percentile(shares, 0.5) < ASLEEP


def _lines(trial: Trial) -> dict[Location, Copies]:
    """Return the lines that do the program's work: not imports, and not sleeps."""
    lines: dict[Location, Copies] = {}
    for site in trial.watch.sites if trial.watch else ():
        if not site.imports and not _only_waits(site):
            lines.setdefault(site.location, []).append(site)
    return lines


def _hits(sites: Copies) -> int:
    return sum(site.count for site in sites)


def _is_sampled(sites: Copies) -> bool:
    return all(site.sampled for site in sites)


def _total_ms(sites: Copies) -> float:
    return 1000 * sum(site.total for site in sites)


def _hit_ms(sites: Copies) -> float:
    return 1000 * sum(site.steady * site.count for site in sites) / _hits(sites)


def _pace(before: dict[Location, Copies], after: dict[Location, Copies]) -> float:
    """Return how many times as much work the second run did, by its costliest repeated call."""
    for location, sites in before.items():
        is_repeated_call = sites[0].library and _hits(sites) >= LEAST_LOOP_HITS
        if is_repeated_call and location in after and not _is_sampled(sites):
            return _hits(after[location]) / _hits(sites)
    return 1


def _cost_ms(sites: Copies, control: Copies, pace: float) -> float:
    """Return the cost of as much work as the control did."""
    is_hot_python = not control[0].library and any(site.estimated for site in control + sites)
    if is_hot_python or _is_sampled(control) or _is_sampled(sites):  # its hits are not known
        return _total_ms(sites) / pace
    return _hit_ms(sites) * _hits(control)


def _of_lines(control: Trial, treatment: Trial, counts: Callable[[Copies], bool]) -> Costs | None:
    """Compare hit for hit, so that a loop may end by count or by the clock."""
    before, after = _lines(control), _lines(treatment)
    shared = [location for location in before if location in after and counts(before[location])]
    pace = _pace(before, after)
    without = sum(_cost_ms(before[line], before[line], 1) for line in shared)
    with_it = sum(_cost_ms(after[line], before[line], pace) for line in shared)
    return (without, with_it) if without and with_it else None


def _was_stopped(trial: Trial) -> bool:
    return bool(trial.watch and trial.watch.was_cut_off)


def of_loop(control: Trial, treatment: Trial) -> Costs | None:
    """Return the costs of all the repeated lines; or, with none, of all that a whole run did."""
    repeated = _of_lines(control, treatment, lambda sites: _hits(sites) >= LEAST_LOOP_HITS)
    if repeated or _was_stopped(control):
        return repeated
    by_clock = 1000 * control.metrics.seconds, 1000 * treatment.metrics.seconds
    return _of_lines(control, treatment, bool) or by_clock


def of_library(control: Trial, treatment: Trial, library: str | None) -> Costs | None:
    def is_its_call(sites: Copies) -> bool:
        return sites[0].library == library and _hits(sites) > 1

    return _of_lines(control, treatment, is_its_call)


def of_line(control: Trial, treatment: Trial, location: Location | None) -> Costs | None:
    """Return the mean cost of a hit, stalls included. A stopped loop needs several hits."""
    if not location:
        return of_loop(control, treatment)
    before, after = _lines(control).get(location), _lines(treatment).get(location)
    if not before or not after:
        return None
    if _was_stopped(control) and min(_hits(before), _hits(after)) < LEAST_LOOP_HITS:
        return None
    if _is_sampled(before) or _is_sampled(after):
        costs = _total_ms(before), _total_ms(after)
    else:
        costs = _hit_ms(before), _hit_ms(after)
    return costs if all(costs) else None


def has_timed_hits(trial: Trial) -> bool:
    """Without them, a loop that ends by the clock takes as long however quick its hits are."""
    lines = _lines(trial).values()
    return not lines or not _is_sampled(max(lines, key=_total_ms))
