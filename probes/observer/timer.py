"""Times the hits of the user's lines in one thread.

The clock is read as an event arrives and again as the program goes on, so our own time is in no
line.
"""

from __future__ import annotations

from time import perf_counter, process_time
from types import FrameType
from typing import Any, NamedTuple

from .activity import Activity
from .allowance import Allowance
from .process import Process, address
from .sites import FIRST_HITS, SLOW, Function, Site
from .steps import Steps

_MOST_CHECKS = 200
_SETTLED_HITS = 30
_UNUSUAL = 2  # times a line's mean
_CHECK_EVERY = 0.05
# Seconds in all. Where threads are many, earlier lines may have used up the allowance.
_OWED_A_SAMPLE = 0.25
_CHEAP_TO_WATCH = 0.01  # a line this slow gets every check on every hit


class _Caller(NamedTuple):
    """A hit that waits for a function of the user's to return."""

    frame: int
    function: Any
    site: Site | None
    whole: bool
    seconds: float
    shape: str


class Timer:
    def __init__(self, process: Process, steps: Steps, allowance: Allowance) -> None:
        self._process, self._steps, self._allowance = process, steps, allowance
        self.frame = 0  # its address: to hold a frame would keep its variables alive
        self.function: Any = None
        self.whole = True  # the hit was seen from its start
        self.started = 0.0
        self.callers: list[_Caller] = []
        self._activity: Activity | None = None
        self._shape = ""
        self._cpu = 0.0
        # By library, when it was last called, and where.
        self._latest: dict[str, tuple[float, tuple[str, int]]] = {}
        self._earlier: list[Any] = []

    def catch_up(self, frames: list[tuple[FrameType, Function]]) -> None:
        """Go to where the thread is now, after missed events. `frames` are outermost first."""
        on_stack = {address(frame): function for frame, function in frames}
        while self.frame and on_stack.get(self.frame) is not self.function:
            self.leave(None, perf_counter())
        if frames and address(frames[-1][0]) != self.frame:
            self.enter(*frames[-1], perf_counter())

    def forget_hits(self) -> None:
        """Count the hits that still wait for a call to return, with their time before the rest."""
        for caller in self.callers:
            if caller.site and caller.whole:
                caller.site.hits += 1
                caller.site.total += caller.seconds
                caller.site.add_timing(perf_counter(), caller.seconds)
        self.frame, self.function, self.callers = 0, None, []

    def enter(self, frame: FrameType, function: Function, now: float) -> None:
        steps, caller = self._steps, self._steps.timed
        function.calls += 1
        if function.calls == 1 or (caller and caller.hits + caller.checks < FIRST_HITS):
            steps.check_line(
                caller, full=not caller or bool(caller.libraries) or now - self.started > SLOW
            )
        seconds = now - self.started - steps.strayed
        self.callers.append(
            _Caller(self.frame, self.function, caller, self.whole, seconds, self._shape)
        )
        self.frame, self.function = address(frame), function
        steps.timed, steps.strayed, self._activity, self._shape = None, 0.0, None, ""

    def leave(self, frame: FrameType | None, now: float) -> None:
        self.close(frame, now)
        self.frame, self.function, self._steps.timed, self.whole, seconds, self._shape = (
            self.callers.pop()
        )
        self.started = perf_counter() - seconds

    def open(self, site: Site, frame: FrameType, now: float) -> None:
        self._steps.timed, self.whole = site, True
        if site.attended:
            self._begin(site, frame, now)
        self.started = perf_counter()

    def join(self, frame: FrameType) -> None:
        """Start to time a hit that is already under way."""
        site = self._steps.timed = self.function.site(frame.f_lineno)
        if not site.hits:
            site.find_libraries(self._process.owners, self._process.names(frame, self.function))
        self.whole, self.started = False, perf_counter()

    def close(self, frame: FrameType | None, now: float) -> None:
        steps, site = self._steps, self._steps.timed
        if site is None:
            return
        took = max(now - self.started - steps.strayed, 0)
        if steps.strayed:  # other lines have run meanwhile, so a change may not be this one's
            steps.check_stretch(self._process.stack(frame))
        steps.timed, steps.strayed = None, 0.0
        if not self.whole:
            site.sampled += took
            if took > SLOW or site.libraries:
                steps.check_line(site, full=took > SLOW)
            return
        site.hits += 1
        site.total += took
        if site.attended or took > SLOW or site.hits >= site.timings.next:
            self._finish(site, frame, now, took)

    def _shapes(self, site: Site, frame: FrameType) -> str:
        process = self._process
        if not process.is_traced:
            return ""
        return process.owners.shapes(site.statement, process.names(frame, site.function))

    def _begin(self, site: Site, frame: FrameType, now: float) -> None:
        process, is_slow = self._process, site.total >= site.hits * SLOW
        if not site.settled:
            if site.hits < FIRST_HITS and site.statement.operations and not site.libraries:
                site.find_libraries(process.owners, process.names(frame, site.function))
            if site.libraries and is_slow:
                self._shape = self._shapes(site, frame)
        is_owed = not site.next_sample and site.total > _OWED_A_SAMPLE
        is_wanted = (
            now >= site.next_sample
            and is_slow
            and site.statement.operations
            and (site.hits or site.libraries)
        )
        if is_wanted and (is_owed or self._allowance.may_read_threads(now)):
            began = perf_counter()
            self._earlier = sorted(self._latest.items(), key=lambda item: -item[1][0])[:8]
            self._activity = Activity(self._steps.tid, process.tracker.helpers)
            self._allowance.reading_threads += perf_counter() - began
        if site.libraries:
            self._latest[site.libraries[0]] = now, site.place
        if site.hits < FIRST_HITS and site.statement.calls:
            process.journal.tell_position(site.step())
        if not site.hits:
            self._cpu = process_time()

    def _finish(self, site: Site, frame: FrameType | None, now: float, took: float) -> None:
        """Finish a hit. A settled line that took its usual time gets the cheapest check alone."""
        usual = site.settled and took * site.hits < _UNUSUAL * site.total
        if usual and now < site.next_check and not self._activity and self._steps.is_calm():
            site.add_timing(now, took)
            return
        if site.settled and not usual and site.libraries and took > SLOW and frame:
            shape = self._shapes(site, frame)
            self._shape = "" if shape in site.shapes else shape
        if site.hits == 1 and took > SLOW:
            site.first_busy = round((process_time() - self._cpu) / took, 3)
        self._measure(site, now, took)
        self._inspect(site, now, took)

    def _measure(self, site: Site, now: float, took: float) -> None:
        tracker, activity, self._activity = self._process.tracker, self._activity, None
        if activity and (took > SLOW or site.hits > 1):
            self._steps.check_line(site, full=False)  # for the threads that the hit has started
            earlier = [(library, place) for library, (_, place) in self._earlier]
            site.add_sample(
                now, dict(activity.finish(tracker.helpers), first=site.hits == 1, earlier=earlier)
            )
            self._allowance.reading_threads += perf_counter() - now
        if self._shape:
            site.add_shape(self._shape, took)
            self._shape = ""
        site.add_timing(now, took)

    def _inspect(self, site: Site, now: float, took: float) -> None:
        process, statement = self._process, site.statement
        if statement.imports and site.hits == 1:
            site.libraries = list(filter(None, map(process.ownership.library, statement.imports)))
        may_change = (
            bool(site.libraries)
            or statement.sets_state
            or (site.is_opaque and bool(statement.calls))
        )
        if site.hits <= FIRST_HITS or (statement.sets_state and site.checks < _MOST_CHECKS):
            if may_change or took > SLOW or statement.calls:
                self._steps.check_line(site, full=may_change or took > SLOW)
        elif may_change or took > SLOW:
            self._steps.check_line(
                site, full=took > SLOW and self._allowance.is_full_check_due(now)
            )
        has_fix = site.place in process.remedy.then and not site.function.is_expression
        if has_fix:
            process.remedy.run_after(site.place, process.journal)
            self._steps.check_line(None, full=site.hits <= FIRST_HITS)
        mean, watched = site.total / site.hits, statement.sets_state or has_fix
        site.attended = bool(site.libraries) or site.hits < FIRST_HITS or mean > SLOW or watched
        varied = len(site.shapes) > 1 and mean > SLOW
        site.settled = (
            site.hits >= _SETTLED_HITS and mean < _CHEAP_TO_WATCH and not (watched or varied)
        )
        site.next_check = now + _CHECK_EVERY
        if now > process.journal.next_save:
            process.save()
