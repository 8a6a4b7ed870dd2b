"""Takes one thread's line events, and decides which hits are timed. The others are sampled."""

from __future__ import annotations

from time import perf_counter
from types import FrameType
from typing import Callable

from .allowance import Allowance
from .process import Process, address
from .sampler import can_sample
from .sites import Function
from .steps import Steps
from .timer import Timer

_MOST_EVENTS = 200  # in one hit of a statement that spans lines, as a comprehension may


class Follower:
    """Each event's method says whether more events from that place are wanted."""

    def __init__(
        self, process: Process, steps: Steps, allowance: Allowance, arm: Callable[[Function], None]
    ) -> None:
        """`arm` switches all of a function's events on again."""
        self._process, self._allowance, self._arm = process, allowance, arm
        self.steps = steps
        self.is_resting = True  # it is among hot lines, and times nothing
        self._timer = Timer(process, steps, allowance)
        self._events = 0  # of the hit under way
        self._rest_began = perf_counter()

    def take(self, event: Callable[..., bool], frame: FrameType, function: Function) -> bool:
        began = perf_counter()
        is_wanted = self.steps.safely(event, self, frame, function, began)
        self._allowance.timing += perf_counter() - began
        return is_wanted is not False

    def line(self, frame: FrameType, function: Function, now: float) -> bool:
        if self.is_resting and not self._may_wake(now):
            return False
        timer, site = self._timer, function.site(frame.f_lineno)
        if self.is_resting:
            if site.hot:
                return False
            self._wake(frame)
        elif address(frame) != timer.frame or function is not timer.function:
            self._enter(frame, function, now)
        elif site is self.steps.timed and timer.whole and site.statement.last > site.statement.line:
            self._events += 1
            return self._events < _MOST_EVENTS
        timer.close(frame, now)
        self._events = 0
        self._allowance.charge(site, now)
        if site.hot:
            self._rest(frame)
            return True  # it will end the next timed hit too
        if function.is_muted and site.attended:
            self._arm(function)
        timer.open(site, frame, now)
        return True

    def resume(self, frame: FrameType, function: Function, now: float) -> bool:
        """Follow a generator that goes on. No line event comes for the rest of its paused line."""
        site = function.site(frame.f_lineno)
        self._allowance.charge(site, now)
        if site.hot or not self._may_wake(now):
            return False
        if self.is_resting:
            self._wake(frame)
        else:
            self._enter(frame, function, now)
        self._timer.join(frame)
        return True

    def leave(self, frame: FrameType, function: Function, now: float) -> bool:
        """Follow a function that returns or yields."""
        timer = self._timer
        if self.is_resting or address(frame) != timer.frame:
            return False
        timer.leave(frame, now)
        if not self.steps.timed:
            self._rest(frame.f_back)
            self._process.journal.task_done(now)
            if now > self._process.journal.next_save:
                self._process.save()
        return True

    def _may_wake(self, now: float) -> bool:
        return self._allowance.may_time(now) or bool(self._process.remedy.then)

    def _enter(self, frame: FrameType, function: Function, now: float) -> None:
        if frame.f_back and address(frame.f_back) == self._timer.frame:
            self._timer.enter(frame, function, now)
        else:
            self._timer.catch_up(self._process.users_frames(frame))

    def _rest(self, frame: FrameType | None) -> None:
        self.is_resting, self._rest_began = True, perf_counter()
        self.steps.settle(self._process.stack(frame))

    def _end_rest(self) -> None:
        """End a rest. Where no samples can be taken, its time goes to the line where it began."""
        if self.is_resting and self.steps.stack and not can_sample():
            self.steps.stack[-1].sampled += perf_counter() - self._rest_began
        self.is_resting = False

    def _wake(self, frame: FrameType) -> None:
        """Start timing again. What has changed meanwhile is the work of lines only sampled."""
        frames = self._process.users_frames(frame)
        stack = [function.site(frame.f_lineno) for frame, function in frames]
        self._end_rest()
        if (
            not self.steps.is_calm()
            or self._allowance.is_full_check_due(perf_counter())
            or not stack[-1].hits
        ):
            self.steps.check_stretch(stack, has_begun=False)
        self._timer.forget_hits()
        self._timer.catch_up(frames)

    def end(self) -> None:
        """Drop any open hit. It has lost its events, as when another tool took over tracing."""
        self._end_rest()
        self.steps.timed = None
        self._timer.forget_hits()
