"""The sources of line events: `sys.monitoring` from 3.12, and before that a trace function.

Only a trial gets the trace function.
"""

from __future__ import annotations

import sys
from _thread import _local  # before gevent replaces it
from time import perf_counter
from types import CodeType, FrameType
from typing import Any, Callable

from .allowance import Allowance
from .counts import Counts
from .follower import Follower
from .process import Process
from .sampler import can_sample
from .sites import Function, Site
from .steps import Steps
from .unseen import claim_monitoring_tool

_GENERATOR_OR_COROUTINE = 0x20 | 0x80 | 0x200


class LineEvents:
    """No source of events, as in the user's own run before 3.12. Every line is only sampled."""

    def __init__(self, process: Process, own_steps: Callable[[], Steps], counts: Counts) -> None:
        self._process, self._own_steps, self._counts = process, own_steps, counts
        self._allowance = Allowance(process)
        self._local = _local()

    def start(self) -> None: ...

    def imported(self, name: str) -> None: ...

    def package_changes(self) -> None:
        """Take note that an import enters or leaves a package, so the user's code may run next."""

    def is_displaced(self) -> bool:
        return False

    def library_comes(self) -> None:
        """Prepare for a library that the program is about to import or load."""

    def give_way(self) -> None:
        """Stop for a debugger, from which Python 3.13 keeps some events while ours are on."""

    def when_it_goes_on(self, frame: FrameType | None, action: Callable[[], None]) -> None:
        """Run the action at the frame's next instruction, or now if no event can tell of that."""
        action()

    def _arm(self, function: Function) -> None: ...

    def _follower(self) -> Follower:
        follower = getattr(self._local, "follower", None)
        if follower is None:
            follower = self._local.follower = Follower(
                self._process, self._own_steps(), self._allowance, self._arm
            )
        return follower

    def cool(self) -> None:
        for function in self._allowance.cool():
            self._arm(function)

    def sampled(self, sites: list[Site]) -> None:
        """Switch the events of these sampled lines on again, unless they are hot."""
        now = perf_counter()
        if self._allowance.is_cooling_due(now):
            self.cool()
        for site in sites:
            if site.function.is_muted and not site.hot and self._allowance.may_time(now):
                self._arm(site.function)

    def forked(self) -> None:
        """Forget the hits under way, which are the parent's."""
        self._local = _local()
        self._allowance.restart()
        self.cool()

    def end(self) -> None:
        self._follower().end()


class Monitoring(LineEvents):
    """Line events from `sys.monitoring`. A hot line's are switched off, so it runs at full speed.

    The user's own run has no line events until a library comes, since there is nobody to blame
    before that.
    """

    def start(self) -> None:
        self._monitoring: Any = vars(sys)["monitoring"]
        self._is_on = self._has_given_way = False
        monitoring, events = self._monitoring, self._monitoring.events
        self._tool = claim_monitoring_tool()
        callbacks: dict[int, Callable[..., Any]] = {
            events.LINE: self._passing_to(Follower.line),
            events.PY_RESUME: self._passing_to(Follower.resume),
            events.PY_RETURN: self._passing_to(Follower.leave),
            events.PY_YIELD: self._passing_to(Follower.leave),
        }
        self._of_lines = sum(callbacks)
        callbacks[events.PY_START] = self._on_start
        callbacks[events.CALL] = self._on_call
        callbacks[events.C_RETURN] = self._on_return
        callbacks[events.INSTRUCTION] = self._on_instruction
        for event, callback in callbacks.items():
            monitoring.register_callback(self._tool, event, callback)
        if self._process.is_traced or self._process.remedy.then or not can_sample():
            self.library_comes()

    def library_comes(self) -> None:
        if self._is_on or self._has_given_way:
            return
        self._is_on = True
        self._monitoring.set_events(self._tool, self._monitoring.events.PY_START)
        for _, function in self._process.users_frames(sys._getframe()):
            self._arm(function)

    def when_it_goes_on(self, frame: FrameType | None, action: Callable[[], None]) -> None:
        if frame is None:
            action()
            return
        self._awaiting = action
        events = self._monitoring.get_local_events(self._tool, frame.f_code)
        self._monitoring.set_local_events(
            self._tool, frame.f_code, events | self._monitoring.events.INSTRUCTION
        )

    def _on_instruction(self, code: CodeType, offset: int) -> None:
        events = self._monitoring.get_local_events(self._tool, code)
        self._monitoring.set_local_events(
            self._tool, code, events & ~self._monitoring.events.INSTRUCTION
        )
        self._awaiting()

    def _of_calls(self, code: CodeType) -> int:
        """Return the events for calls, if the code names the setter of a thread count."""
        if self._counts.setter_names.isdisjoint(code.co_names):
            return 0
        return self._monitoring.events.CALL

    def give_way(self) -> None:
        self._is_on, self._has_given_way = False, True
        self._monitoring.set_events(self._tool, 0)
        for function in self._process.functions():
            self._monitoring.set_local_events(self._tool, function.code, 0)
        self.end()

    def _arm(self, function: Function) -> None:
        if not self._is_on:
            return
        function.is_muted = False
        self._monitoring.set_local_events(self._tool, function.code, 0)
        self._monitoring.set_local_events(
            self._tool, function.code, self._of_lines | self._of_calls(function.code)
        )

    def _on_start(self, code: CodeType, offset: int) -> Any:
        process = self._process
        try:
            function, began = None, perf_counter()
            has_time = self._allowance.may_time(began) or process.is_traced or process.remedy.then
            if code.co_filename not in process.foreign_files and has_time:
                function = self._own_steps().safely(process.function_of, sys._getframe(1))
                self._allowance.timing += perf_counter() - began
            if function:
                self._arm(function)
            elif self._of_calls(code):
                self._monitoring.set_local_events(self._tool, code, self._of_calls(code))
        except RecursionError:
            return None
        return self._monitoring.DISABLE

    def _passing_to(self, event: Callable[..., bool]) -> Callable[..., Any]:
        def callback(*_: object) -> Any:
            try:
                frame = sys._getframe(1)
                function = self._process.function_of(frame)
                if not function or self._follower().take(event, frame, function):
                    return None
            except RecursionError:
                return None
            self._mute(function)
            return self._monitoring.DISABLE

        return callback

    def _mute(self, function: Function) -> None:
        """Note that some events are off, and take them all away if the function is hot throughout.

        Python goes on checking for events even where none can come.
        """
        function.is_muted = True
        code = function.code
        cold = (line for *_, line in code.co_lines() if line and line not in function.hot_lines)
        if function.hot_lines and all(line == code.co_firstlineno for line in cold):
            self._monitoring.set_local_events(self._tool, code, self._of_calls(code))

    def _on_call(self, code: CodeType, offset: int, called: object, argument: object) -> None:
        self._own_steps().safely(self._counts.before_call, called)

    def _on_return(self, code: CodeType, offset: int, called: object, argument: object) -> None:
        steps = self._own_steps()
        steps.safely(self._counts.after_call, called, steps, sys._getframe(1))


class Tracing(LineEvents):
    """Line events from a trace function, which refreshes `locals()` and slows all Python code.

    It is taken away while a library is imported, since that runs much code and none of the user's.
    """

    def start(self) -> None:
        self._tracers: dict[Function, Callable[..., Any]] = {}
        self._thread = _local()  # says whether the function was taken away, also after a fork
        self.imported("threading")
        sys.settrace(self._on_call)

    def imported(self, name: str) -> None:
        if name == "threading" and hasattr(sys.modules.get(name), "settrace"):
            sys.modules[name].settrace(self._on_call)

    def package_changes(self) -> None:
        if self._is_paused() and sys.gettrace() is None:
            sys.settrace(self._on_call)
        self._thread.is_paused = False

    def _is_paused(self) -> bool:
        return getattr(self._thread, "is_paused", False)

    def is_displaced(self) -> bool:
        return sys.gettrace() != self._on_call and not self._is_paused()

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename in self._process.foreign_files:
            return None
        follower = self._follower()
        steps = follower.steps
        function = steps.safely(self._process.function_of, frame)
        if not function:
            if code.co_name == "<module>" and steps.safely(steps.is_in_library_import):
                self._thread.is_paused = True
                sys.settrace(None)
            return None
        if code.co_flags & _GENERATOR_OR_COROUTINE and frame.f_lineno not in function.hot_lines:
            follower.take(Follower.resume, frame, function)
        if function not in self._tracers:
            self._tracers[function] = self._tracer(function)
        return self._tracers[function]

    def _tracer(self, function: Function) -> Callable[..., Any]:
        def trace(frame: FrameType, event: str, argument: Any) -> None:
            follower = self._follower()
            if follower.is_resting and (event != "line" or frame.f_lineno in function.hot_lines):
                return
            if event == "line":
                follower.take(Follower.line, frame, function)
            elif event == "return":
                follower.take(Follower.leave, frame, function)

        return trace


def line_events(process: Process, own_steps: Callable[[], Steps], counts: Counts) -> LineEvents:
    if hasattr(sys, "monitoring"):
        return Monitoring(process, own_steps, counts)
    if process.is_traced:
        return Tracing(process, own_steps, counts)
    return LineEvents(process, own_steps, counts)
