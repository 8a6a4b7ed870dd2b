"""The cost of each of the user's lines, summed over threads and processes."""

from __future__ import annotations

import statistics
from collections import Counter

from ..measure.stats import percentile
from ..model.base import Location
from ..model.costs import Line, ShapeCost
from .journal import Place, Sample, Site
from .story import Story, location

_MOST_LINES = 200
_IDLE_CALLER = 0.5
_BUSY_HELPERS = 0.2

Copies = list[tuple[int, Site]]  # one statement, in each process that ran it


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 6)


def _helper_seconds(story: Story, pid: int, sample: Sample) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for tid, running, _, _ in sample.threads:
        if (pool := story.pools.get((pid, tid))) and pool.owner:
            seconds[pool.owner] = seconds.get(pool.owner, 0) + running
    return seconds


def queuer(story: Story, pid: int, site: Site, sample: Sample) -> Place | None:
    """The line whose work this hit only waited for: its library's threads were at it before the hit began."""
    names = story.libraries.names(site.libraries)
    awake = {pool.owner for tid in sample.awake if (pool := story.pools.get((pid, tid)))}
    helpers = _helper_seconds(story, pid, sample)
    own = [name for name in helpers if name in awake and name in names]
    if (
        sample.caller[0] > _IDLE_CALLER * sample.wall
        or sum(helpers[name] for name in own) < _BUSY_HELPERS * sample.wall
    ):
        return None
    earlier = (place for library, place in sample.earlier if story.libraries.name(library) in own)
    return next((place for place in earlier if place != site.place), None)


def _queued_by(story: Story, copies: Copies) -> Location | None:
    votes = Counter(queuer(story, pid, site, sample) for pid, site in copies for sample in site.steady_samples)
    place = votes.most_common(1)[0][0] if votes else None
    return location(place) if place else None


def _line(story: Story, copies: Copies) -> Line:
    sites = [site for _, site in copies]
    lead = max(sites, key=lambda site: site.hits)
    # Leaving a `with` block hits its line again, for other work than entering it.
    later = [took for site in sites for _, took in site.timings if not site.source.startswith("with ")]
    samples = [(pid, sample) for pid, site in copies for sample in site.steady_samples]
    wall = sum(sample.wall for _, sample in samples)
    helpers: dict[str, float] = {}
    for pid, sample in samples:
        for name, seconds in _helper_seconds(story, pid, sample).items():
            helpers[name] = helpers.get(name, 0) + seconds / wall
    library = story.library(lead)
    return Line(
        location=location(lead.place),
        source=lead.source,
        call=lead.call,
        library=library,
        native=bool(library and story.libraries.is_native(library)),
        is_import=bool(lead.imports),
        hits=sum(site.hits for site in sites),
        total_ms=_ms(sum(site.total for site in sites)),
        first_ms=_ms(lead.first),
        median_ms=_ms(statistics.median(later + [lead.first] if len(later) != 1 else later)),
        steady_ms=_ms(statistics.median(later)) if later else None,
        slow_steady_ms=_ms(percentile(later, 0.9)) if later else None,
        shapes=[
            ShapeCost(shape, _ms(first), _ms(statistics.median(rest)) if rest else None)
            for shape, (first, *rest) in lead.shapes.items()
        ],
        caller_busy=round(min(1.0, sum(sample.caller[0] for _, sample in samples) / wall), 3) if wall else 1,
        helpers={name: round(cpus, 3) for name, cpus in helpers.items() if cpus >= 0.01},
        queued_by=_queued_by(story, copies),
        operations=max(1, lead.operations),
    )


def lines(story: Story) -> list[Line]:
    """The costliest, and those that they wait for, in the order of the source."""
    statements: dict[tuple[Place, str], Copies] = {}
    for journal in story.journals:
        for site in journal.sites:
            statements.setdefault((site.place, site.function), []).append((journal.pid, site))
    # A comprehension shares its line with the statement around it; the costlier of the two speaks for the line.
    ranked = sorted(statements.values(), key=lambda copies: -sum(site.total for _, site in copies))
    by_location = {location(copies[0][1].place): copies for copies in reversed(ranked)}
    costliest = dict.fromkeys(location(copies[0][1].place) for copies in ranked[:_MOST_LINES])
    found = {where: _line(story, by_location[where]) for where in costliest}
    for where in {line.queued_by for line in found.values() if line.queued_by} & by_location.keys() - found.keys():
        found[where] = _line(story, by_location[where])
    return sorted(found.values(), key=lambda line: (line.location.file, line.location.line))
