"""The cost of each of the user's lines, summed over threads and processes."""

import statistics
from collections import Counter, defaultdict

from msgspec.structs import replace

from ...engine.stats import percentile
from ...model.base import Location
from ...model.costs import Line, ShapeCost
from ...rules.symptoms.waiting import awaited_library, only_reads
from .attribution import Attribution, location
from .journal import Place, Sample, Site
from .view import hit_of, queuing_line

_MOST_LINES = 200
_MOST_VOTES = 9

Copies = list[tuple[int, Site]]  # one statement, in each process that ran it


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 6)


def _queuer(run: Attribution, pid: int, site: Site, sample: Sample) -> Place | None:
    """Return the line whose work this hit only waited for."""
    hit = hit_of(run, pid, site, sample)
    library = awaited_library(run.pools, run.libraries.names(site.libraries), hit)
    return queuing_line(run, site, sample, library) if library else None


def _gpu_queuer(run: Attribution, site: Site, sample: Sample) -> Place | None:
    """Return the last other line that used a library of this one's."""
    akin = set()
    for journal in run.journals:
        for other in journal.sites:
            shares_library = set(other.libraries) & set(site.libraries)
            if shares_library and other.place != site.place and not other.imports:
                akin.add(other.place)
    return next((place for _, place in sample.earlier if place in akin), None)


def _gpus_busy(run: Attribution, copies: Copies) -> float | None:
    pid, site = max(copies, key=lambda copy: copy[1].total)
    journals = [journal for journal in run.journals if journal.pid == pid]
    kinds = {event.kind for journal in journals for event in journal.all("change")}
    if not site.libraries or not kinds & {"device", "card"}:
        return None
    start = site.first_at - site.first
    end = max([site.first_at, *(at for at, _ in site.timings)])
    busy = []
    for look in run.outcome.watcher.looks:
        if start <= look.at + look.seconds and look.at <= end:
            if look.gpus_busy is None:
                return None
            busy.append(look.gpus_busy)
    return round(statistics.fmean(busy), 2) if busy else 0


def _queued_by(run: Attribution, copies: Copies, gpus_busy: float | None) -> Location | None:
    hits = [(pid, site, sample) for pid, site in copies for sample in site.steady_samples]
    votes = Counter(_queuer(run, *hit) for hit in hits)
    if not any(votes) and gpus_busy and only_reads(copies[0][1].source):
        votes = Counter(_gpu_queuer(run, site, sample) for _, site, sample in hits[:_MOST_VOTES])
    place = votes.most_common(1)[0][0] if votes else None
    return location(place) if place else None


def _later_timings(sites: list[Site]) -> list[float]:
    """Return the seconds of the timed hits after the first."""
    timings = []
    for site in sites:
        # Leaving a `with` block hits its line again, for other work than entering it.
        if site.timed and not site.source.startswith("with "):
            timings += [took for _, took in site.timings]
    return timings


def _busy(run: Attribution, copies: Copies) -> tuple[float, dict[str, float]]:
    """Return how many CPUs the caller kept busy, and how many each library's threads did."""
    samples = [(pid, sample) for pid, site in copies for sample in site.steady_samples]
    wall = sum(sample.wall for _, sample in samples)
    if not wall:
        return 1, {}
    helpers: dict[str, float] = defaultdict(float)
    for pid, sample in samples:
        for tid, running, _, _ in sample.threads:
            if (pid, tid) in run.members:
                pool = run.pools[run.members[pid, tid]]
                helpers[pool.owner or ""] += running / wall
    caller = sum(sample.caller[0] for _, sample in samples) / wall
    working = {name: round(cpus, 3) for name, cpus in helpers.items() if cpus >= 0.01}
    return round(min(1.0, caller), 3), working


def _shape_costs(site: Site) -> list[ShapeCost]:
    costs = []
    for shape, (first, *rest) in site.shapes.items():
        steady_ms = _ms(statistics.median(rest)) if rest else None
        costs.append(ShapeCost(shape, _ms(first), steady_ms))
    return costs


def _line(run: Attribution, copies: Copies) -> Line:
    sites = [site for _, site in copies]
    lead = max(sites, key=lambda site: (bool(site.timed), site.hits))
    later = _later_timings(sites)
    caller_busy, helpers = _busy(run, copies)
    library = next(iter(run.libraries.names(lead.libraries)), None)
    native = bool(library and run.libraries.is_native(library))
    gpus_busy = _gpus_busy(run, copies)
    return Line(
        location=location(lead.place),
        source=lead.source,
        call=lead.call,
        library=library,
        native=native,
        is_import=bool(lead.imports),
        # Timing slows plain Python, so its timed hits do not tell how many the sampled time holds.
        hits=max(1, sum(site.hits if native else site.timed for site in sites if site.timed)),
        sampled=not lead.timed,
        estimated=any(site.estimated for site in sites),
        total_ms=_ms(sum(site.total for site in sites)),
        first_ms=_ms(lead.first),
        first_busy=lead.first_busy,
        median_ms=_ms(statistics.median(later + [lead.first] if len(later) != 1 else later)),
        steady_ms=_ms(statistics.median(later)) if later else None,
        slow_steady_ms=_ms(percentile(later, 0.9)) if later else None,
        shapes=_shape_costs(lead),
        caller_busy=caller_busy,
        helpers=helpers,
        gpus_busy=gpus_busy,
        queued_by=_queued_by(run, copies, gpus_busy),
        operations=max(1, lead.operations),
    )


def lines(run: Attribution) -> list[Line]:
    """Return the costliest lines, and those that they wait for, in the order of the source."""
    statements: dict[tuple[Place, str], Copies] = {}
    for journal in run.journals:
        for site in journal.sites:
            statements.setdefault((site.place, site.function), []).append((journal.pid, site))
    # A comprehension shares its line with the statement around it. The costlier speaks for both.
    ranked = sorted(statements.values(), key=lambda copies: -sum(site.total for _, site in copies))
    by_location = {location(copies[0][1].place): copies for copies in reversed(ranked)}
    costliest = dict.fromkeys(location(copies[0][1].place) for copies in ranked[:_MOST_LINES])
    found = {where: _line(run, by_location[where]) for where in costliest}
    for line in list(found.values()):
        queuer = line.queued_by
        if queuer and queuer in by_location and queuer not in found:
            found[queuer] = _line(run, by_location[queuer])
    return sorted(
        found.values(),
        key=lambda line: (line.location.file, line.location.cell or 0, line.location.line),
    )


def with_untraced_totals(traced: list[Line], untraced: list[Line]) -> list[Line]:
    """Give each hot line of plain Python its untraced time, since a trace function slows it."""
    totals = {line.location: line.total_ms for line in untraced}
    corrected = []
    for line in traced:
        if line.estimated and not line.native:
            line = replace(line, total_ms=totals.get(line.location, 0))
        corrected.append(line)
    return corrected
