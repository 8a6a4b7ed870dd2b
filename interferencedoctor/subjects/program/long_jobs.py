"""Cuts a long or endless program down to its start-up and a few seconds of its steady loop."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...engine.thresholds import LEAST_LOOP_HITS
from ...interventions.source import with_call_before
from ...model.metrics import Pace
from ...platforms.os_errors import read_text
from ...platforms.threads import process_cpu
from ...watch.watcher import Watcher
from .edits import Rewrite
from .journal import Journal, Place, Site, read_journals

# Seconds.
_LONG = 15.0  # a first run is never cut sooner
_STEADY = 5.0  # for which its loop must have been going by then
_LATELY = 3.0  # a line that has not run for longer is in no loop that is still going
_WARM_UP = 0.5  # of the loop, which is not timed
_TIMED = 2.5
_LONGEST_TIMED = 30.0  # for a loop to make the iterations that a comparison needs
_SLOWER_START = 1.3  # times; of a watched trial, whose iterations are not counted
_TICK = '__import__("builtins").__dict__.get("_interference_tick", int)()'


@dataclass(frozen=True)
class Loop:
    place: Place  # of the line whose hits stand for the iterations
    start_up: float  # seconds

    @property
    def counting(self) -> tuple[str, Rewrite]:
        """The path of the line's file, and the edit with which the line counts its hits."""
        return self.place[0], partial(with_call_before, line=self.place[1], call=_TICK)


def _is_going(site: Site, now: float, least_seconds: float) -> bool:
    repeats = site.repeats or (site.timed and site.hits > 1)
    if not repeats or site.imports or not site.timings or site.function.startswith("test"):
        return False
    return site.first_at <= now - least_seconds and site.timings[-1][0] >= now - _LATELY


def find_loop(
    journals: list[Journal],
    watcher: Watcher,
    is_countable: Callable[[Loop], bool],
    least_seconds: float = 0,
) -> Loop | None:
    """Return the costliest line that was still repeating at the watcher's last look."""
    sites = [site for journal in journals for site in journal.sites]
    going = [site for site in sites if _is_going(site, watcher.looked, least_seconds)]
    going.sort(key=lambda site: -site.total)
    loops = (Loop(site.place, site.first_at - site.first - watcher.began) for site in going)
    return next(filter(is_countable, loops), None)


def _notes(folder: Path) -> list[tuple[float, int]]:
    """Return when each note was made, and how many iterations its process had added."""
    notes = []
    for path in folder.glob("*.ticks"):
        whole_lines = read_text(path, "journals").split("\n")[:-1]
        own = sorted((float(at), int(count)) for at, count in map(str.split, whole_lines))
        notes += [(own[0][0], 0)] if own else []
        notes += [(at, count - before) for (_, before), (at, count) in itertools.pairwise(own)]
    return sorted(notes)


class LoopWatch:
    """Tells when one run has shown enough of its loop, and how fast that went."""

    def __init__(
        self,
        folder: Path,
        watcher: Watcher,
        loop: Loop | None,
        is_counted: bool,
        is_countable: Callable[[Loop], bool] | None,
    ) -> None:
        """With `is_countable`, the loop is yet to be found."""
        self.loop = loop
        self._folder, self._watcher = folder, watcher
        self._is_counted, self._is_countable = is_counted, is_countable
        self._next_search = _LONG
        self._cpu: dict[int, float] = {}  # by process
        self._cpu_at: list[tuple[float, float]] = []  # of all of them, at each look

    def look(self) -> None:
        if self._is_counted:
            self._cpu.update({pid: cpu for pid in self._watcher.now if (cpu := process_cpu(pid))})
            self._cpu_at.append((time.perf_counter(), sum(self._cpu.values())))

    def has_seen_enough(self, age: float) -> bool:
        if self._is_countable:
            return self._finds_loop(age, self._is_countable)
        if not self.loop:
            return False
        watched_until = _SLOWER_START * self.loop.start_up + _WARM_UP + _TIMED
        if not self._is_counted:
            return age >= watched_until
        pace = self.pace()
        is_enough = pace.seconds >= _TIMED and pace.iterations >= LEAST_LOOP_HITS
        return is_enough or age >= watched_until + _LONGEST_TIMED

    def _finds_loop(self, age: float, is_countable: Callable[[Loop], bool]) -> bool:
        if age >= self._next_search:
            self._next_search = 1.05 * age
            self.loop = find_loop(read_journals(self._folder), self._watcher, is_countable, _STEADY)
        return bool(self.loop)

    def pace(self) -> Pace:
        """Count from the start of one iteration to that of another, after the first few."""
        notes = _notes(self._folder)
        if len(notes) < 2:
            return Pace()
        first, end = notes[0][0], notes[-1][0]
        warm = first + min(_WARM_UP, (end - first) / 4)
        start = next(at for at, _ in notes[1:] if at >= warm)
        iterations = sum(added for at, added in notes if at > start)
        if self._watcher.now and self._watcher.looked - end > max(end - first, _LATELY):
            end = self._watcher.looked  # the loop has stalled, and its early pace would flatter
        return Pace(iterations, round(end - start, 4), round(self._cpus(start) * (end - start), 4))

    def _cpus(self, since: float) -> float:
        """Return how many CPUs the processes have kept busy."""
        looks = [look for look in self._cpu_at if look[0] >= since]
        if len(looks) < 2:
            return 0
        return (looks[-1][1] - looks[0][1]) / (looks[-1][0] - looks[0][0])
