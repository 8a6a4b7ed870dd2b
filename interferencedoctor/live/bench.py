"""Runs the program again, with or without fixes, and compares what its lines cost."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..diagnose import findings
from ..discover.interpreter import Interpreter
from ..model.base import Location, Severity
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..system.reaper import Reaper
from .evidence import ending, record_of
from .execution import Launch, execute
from .journal import Site
from .story import Story, location
from .streams import RepeatableInput

_REPEATED = 3  # hits
_IDLE = 0.05
# A fix can make a program run for ever: spawned workers that fail as they start are replaced without end.
_PATIENCE = 4


@dataclass(frozen=True)
class Cost:
    hits: int
    seconds: float  # a hit
    library: str | None
    timings: list[float]


def _only_waits(site: Site) -> bool:
    samples = site.steady_samples
    return (
        not site.libraries
        and bool(samples)
        and statistics.median(each.caller[0] / each.wall for each in samples) < _IDLE
    )


def _costs(story: Story) -> dict[Location, Cost]:
    """Of the lines that do the program's work: not imports, not sleeps, and in loops if there are any."""
    working = [site for site in story.sites if not site.imports and not _only_waits(site)]
    places: dict[Location, list[Site]] = {}
    for site in working:
        places.setdefault(location(site.place), []).append(site)
    return {
        where: Cost(
            hits=(hits := sum(site.hits for site in sites)),
            seconds=sum(site.steady * site.hits for site in sites) / hits,
            library=story.library(sites[0]),
            timings=[took for site in sites for _, took in site.timings],
        )
        for where, sites in places.items()
    }


@dataclass(frozen=True)
class Trial:
    """One run. Lines are compared hit for hit, so it makes no difference whether a loop ends by count or by the clock."""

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
        ours, theirs = (sum(self.costs[at].hits * each.costs[at].seconds for at in shared) for each in (self, other))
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
