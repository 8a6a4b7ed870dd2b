"""Runs the program again, with or without fixes, and compares what its lines cost."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ..diagnose import findings
from ..host.interpreter import Interpreter
from ..measure import stats
from ..measure.reaper import Reaper
from ..model.base import Location, Severity
from ..model.evidence import Block
from ..model.report import Finding, Record
from ..model.scenario import Fix
from .evidence import ending, record_of
from .execution import Launch, execute
from .journal import Site
from .story import Story, location
from .streams import RepeatableInput

_REPEATED = 3  # hits
_BLOCK = 8  # hits
_TIGHT_LOOP, _TIGHT_HIT = 100, 20e-6  # hits a call, and seconds a hit
_IDLE = 0.05
# A fix can make a program run for ever: spawned workers that fail as they start are replaced without end.
_PATIENCE = 4


@dataclass(frozen=True)
class Cost:
    hits: int
    seconds: float  # a hit
    library: str | None
    timings: list[float]

    @property
    def calm(self) -> float:
        """A hit in the quieter half of the run, as `scan` takes it: a neighbour only ever adds time."""
        blocks = [Block(self.timings[start : start + _BLOCK]) for start in range(0, len(self.timings), _BLOCK)]
        return stats.latency(blocks) if len(blocks) >= 4 else self.seconds


def _only_waits(site: Site) -> bool:
    samples = site.steady_samples
    return (
        not site.libraries
        and bool(samples)
        and statistics.median(each.caller[0] / each.wall for each in samples) < _IDLE
    )


def _cost(story: Story, sites: list[Site]) -> Cost:
    """The hits of a tight loop of plain Python are extrapolated from its time, so it is costed by the call."""
    hits, calls, library = sum(site.hits for site in sites), sum(site.calls for site in sites), story.library(sites[0])
    if (
        not library
        and sites[0].function != "<module>"
        and calls
        and hits > _TIGHT_LOOP * calls
        and sites[0].steady < _TIGHT_HIT
    ):
        return Cost(calls, sum(site.total for site in sites) / calls, None, [])
    timings = [took for site in sites for _, took in site.timings]
    return Cost(hits, sum(site.steady * site.hits for site in sites) / hits, library, timings)


def _costs(story: Story) -> dict[Location, Cost]:
    """Of the lines that do the program's work: not imports, and not sleeps."""
    working = [site for site in story.sites if not site.imports and not _only_waits(site)]
    places: dict[Location, list[Site]] = {}
    for site in working:
        places.setdefault(location(site.place), []).append(site)
    return {where: _cost(story, sites) for where, sites in places.items()}


@dataclass(frozen=True)
class Trial:
    """One run. Lines are compared hit for hit, so a loop may end by count or by the clock."""

    succeeded: bool
    ended: str
    broken: str  # why a fix's own code failed
    failed_natively: bool
    found: dict[str, Severity]
    costs: dict[Location, Cost]
    seconds: float

    @classmethod
    def of(cls, story: Story, record: Record, overran: bool = False) -> Trial:
        root = story.journal(story.outcome.pid)
        return cls(
            succeeded=story.outcome.succeeded and not overran,
            ended="did not end" if overran else ending(story.outcome),
            broken=next((each.message for each in (root.all("exception") if root else ()) if each.name == "fix"), ""),
            failed_natively=bool(record.failures),
            found={each.id: each.severity for each in findings(record)},
            costs=_costs(story),
            seconds=story.outcome.seconds,
        )

    @property
    def badness(self) -> int:
        return 0 if self.succeeded else 2 if self.failed_natively or self.ended == "did not end" else 1

    def ratio(self, other: Trial, lines: Collection[Location] | None = None) -> float:
        """Our time over the other's for the same hits of some lines, or of all that are repeated."""
        shared = [where for where in self.costs if where in other.costs and (lines is None or where in lines)]
        shared = [where for where in shared if lines is None and self.costs[where].hits >= _REPEATED] or shared
        cost = attrgetter("seconds" if lines is None else "calm")
        ours, theirs = (sum(self.costs[at].hits * cost(each.costs[at]) for at in shared) for each in (self, other))
        return ours / theirs if ours and theirs else self.seconds / other.seconds


@dataclass(frozen=True)
class Bench:
    launch: Launch
    story: Story  # of the first run
    blank: Record
    interpreter: Interpreter
    given: RepeatableInput
    reaper: Reaper

    def run(self, fixes: Sequence[tuple[Fix, Finding]] = ()) -> Trial:
        first, launch = self.story.outcome, self.launch
        places = {location(site.place): site.place for site in self.story.sites}
        with self.given.again() as stdin:
            again = Launch(
                launch.command,
                duration=launch.duration or _PATIENCE * first.seconds + 30,
                hang_after=launch.hang_after,
                env={name: value for fix, _ in fixes for name, value in fix.env.items()},
                first="\n".join(fix.first for fix, _ in fixes if fix.first),
                then=[(places[each.location], fix.then) for fix, each in fixes if fix.then and each.location in places],
                stdin=stdin,
            )
            outcome = execute(again, self.reaper)
        if outcome.stopped == "interrupt":
            raise KeyboardInterrupt
        story = Story(outcome, self.interpreter.packages)
        record = record_of(story, self.blank, self.interpreter, launch.command)
        return Trial.of(story, record, overran=outcome.stopped == "duration" and not launch.duration)
