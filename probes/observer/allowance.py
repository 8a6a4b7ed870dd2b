"""Limits the time spent on timing lines, and decides which lines are too hot for that."""

from __future__ import annotations

from time import perf_counter

from .. import state
from .process import Process
from .sites import TIMED_AGAIN, TIMED_HITS, WORTH_TIMING, Function, Site

# Each is some seconds, and then a share of the time.
_READING_THREADS = 0.03, 0.005
_TIMING = 0.1, 0.02
_TIMING_IN_TRIAL = 3.0, 0.25
_FULL_CHECK_EVERY = 0.25  # seconds
_FIRST_COOLING, _LAST_COOLING = 0.2, 2.0  # seconds between
_COOLING_A_SITE = 0.005  # seconds, since each is then timed again


class Allowance:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._for_timing = _TIMING_IN_TRIAL if process.is_traced else _TIMING
        self._hot: list[Site] = []
        self.restart()

    def restart(self) -> None:
        self.timing = self.reading_threads = 0.0  # seconds spent
        self._began = self._cooled = perf_counter()
        self._cooling = _FIRST_COOLING
        self._next_full_check = 0.0

    def _is_within(self, spent: float, limit: tuple[float, float], now: float) -> bool:
        return spent < limit[0] + limit[1] * (now - self._began)

    def may_time(self, now: float) -> bool:
        """Tell whether time is left for it. A large program has too many lines to time them all."""
        return self._is_within(self.timing, self._for_timing, now)

    def may_read_threads(self, now: float) -> bool:
        return state.LINUX and self._is_within(self.reading_threads, _READING_THREADS, now)

    def is_full_check_due(self, now: float) -> bool:
        if now < self._next_full_check:
            return False
        self._next_full_check = perf_counter() + _FULL_CHECK_EVERY
        return True

    def charge(self, site: Site, now: float) -> None:
        """Count an event against a line's credit. A quick line that has used that up is hot."""
        site.credit -= 1
        if site.hot or (site.credit > 0 and self.may_time(now)):
            return
        site.credit = TIMED_HITS
        if site.mean < WORTH_TIMING and site.place not in self._process.remedy.then:
            site.hot = site.was_hot = True
            site.function.hot_lines += tuple(range(site.statement.line, site.statement.last + 1))
            self._hot.append(site)

    def is_cooling_due(self, now: float) -> bool:
        if not self._hot:
            self._cooled = now
        interval = max(self._cooling, _COOLING_A_SITE * len(self._hot))
        if now - self._cooled < interval or not self.may_time(now):
            return False
        self._cooling, self._cooled = min(2 * self._cooling, _LAST_COOLING), now
        return True

    def cool(self) -> list[Function]:
        """Time the hot lines again, since their cost may have changed. Return their functions."""
        sites, self._hot = self._hot, []
        for site in sites:
            site.hot, site.credit = False, TIMED_AGAIN
            site.function.hot_lines = ()
        return list(dict.fromkeys(site.function for site in sites))
