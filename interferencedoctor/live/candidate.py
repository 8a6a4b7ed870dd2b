"""One candidate fix under `run --verify`: its runs so far, and what they say."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..measure import stats
from ..model.base import Interval, Location
from ..model.report import Finding
from ..model.scenario import Fix, Status
from ..words import count, duration
from .bench import Trial


@dataclass
class Candidate:
    finding: Finding
    fix: Fix
    first: Trial  # the run that was diagnosed
    rounds: list[tuple[Trial, Trial]] = field(default_factory=list)  # plain, fixed
    is_final: bool = False  # another fix works, so this one gets no more rounds

    @property
    def lines(self) -> set[Location] | None:
        """The victims. Throttling stalls whichever line is running, so there it is all of them."""
        lines = {each.location for each in self.finding.measurements if each.location}
        return lines if lines and self.finding.mechanism != "quota" else None

    @property
    def removes_cause(self) -> bool:
        still = sum(fixed.found.get(self.finding.id, "note") != "note" for _, fixed in self.rounds)
        return 2 * still < len(self.rounds)

    def ratios(self, lines: set[Location] | None) -> list[float]:
        return [plain.ratio(fixed, lines) for plain, fixed in self.rounds]

    @property
    def gain(self) -> Interval | None:
        return stats.interval_over(self.ratios(self.lines)) if len(self.rounds) >= min(stats.LOOKS) else None

    def milliseconds(self, where: Location | None) -> tuple[float, float] | None:
        """Of one line, plain and fixed."""
        sides = [[each.costs[where].calm for each in side if where in each.costs] for side in zip(*self.rounds)]
        return (1000 * statistics.median(sides[0]), 1000 * statistics.median(sides[1])) if all(sides) else None

    def outcome(self) -> tuple[Status, str] | None:
        """None while more rounds could change it."""
        fixed = self.rounds[-1][1]
        if fixed.broken:
            return "untested", f"its code fails here ({fixed.broken})"
        if fixed.badness > self.first.badness:
            return "harmful", f"the program {fixed.ended}"
        if self.finding.measurements:
            return self._timed_outcome()
        if not self.removes_cause:
            return "ineffective", "nothing changes"
        if not self.first.failed_natively:
            return "verified", "the change is gone"
        return ("verified" if fixed.succeeded else "ineffective"), f"the program {fixed.ended}"

    def _timed_outcome(self) -> tuple[Status, str] | None:
        gain, last = self.gain, self.is_final or len(self.rounds) == max(stats.LOOKS)
        if gain is None:
            hopeless = not self.removes_cause and max(self.ratios(self.lines)) < stats.THRESHOLD
            return ("ineffective", "the cause remains, and it is no faster") if hopeless else None
        if len(self.rounds) not in stats.LOOKS:
            return None
        loss = stats.interval_over([1 / ratio for ratio in self.ratios(None)])
        if stats.judge(loss) == "slower":
            return "harmful", f"the program as a whole is {loss} slower"
        times = self.milliseconds(self.finding.measurements[0].location)
        change = f"{duration(times[0])} -> {duration(times[1])}, " if times and self.lines else ""
        measured = f"{change}{gain} as fast over {count(len(self.rounds), 'pair')} of runs"
        if gain.low > 1 and gain.ratio >= stats.NEGLIGIBLE:
            return "verified" if self.removes_cause and loss.ratio < stats.NEGLIGIBLE else "partial", measured
        if gain.high < stats.THRESHOLD or (gain.ratio < stats.NEGLIGIBLE and (last or not self.removes_cause)):
            return "ineffective", measured
        return ("partial" if self.removes_cause else "ineffective", measured) if last else None

    def tried(self) -> Fix:
        outcome = self.outcome() if self.rounds else None
        if not outcome:
            return self.fix
        own = {
            where for where, cost in self.first.costs.items() if cost.library == self.finding.culprit and cost.hits > 1
        }
        cost = round(1 / statistics.median(self.ratios(own)), 2) if own and self.gain else None
        victim, costs = [each.location for each in self.finding.measurements[:1]], self.rounds[-1][1].costs
        samples = stats.spread([1000 * took for where in costs if where in victim for took in costs[where].timings])
        return replace(self.fix, status=outcome[0], result=outcome[1], cost=cost, samples=samples)
