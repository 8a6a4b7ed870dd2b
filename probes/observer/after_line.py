"""Runs the code of a fix after a line of the user's, in a run whose lines are not otherwise traced.

Only the functions that hold such a line get line events, and only for as long as it may still run.
"""

from __future__ import annotations

import _thread
import sys
from dis import findlinestarts, opname
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple, Tuple

from .imports import stop_watching_imports, watch_imports
from .remedy import Remedy
from .source import Source, is_expression
from .unseen import claim_monitoring_tool
from .users_files import UsersFiles

Place = Tuple[str, int]


class _Statement(NamedTuple):
    """One that a fix comes after."""

    place: Place
    lines: range  # as the code object numbers them


class AfterLine:
    """Decides when a fix is due. A subclass supplies the events."""

    def __init__(self, remedy: Remedy, files: UsersFiles) -> None:
        self._remedy = remedy
        self._files = files
        self._sources: dict[str, Source] = {}
        # By the id of a code object, which is kept so that the id stays its own.
        self._holders: dict[int, tuple[CodeType, list[_Statement]]] = {}
        self._running: dict[int, _Statement] = {}  # by the id of the frame that is in it

    def start(self) -> None:
        raise NotImplementedError

    def _stop(self) -> None:
        raise NotImplementedError

    def is_displaced(self) -> bool:
        """Tell whether another tool has taken the trace function while a fix was still due."""
        return False

    def spare_imports(self) -> None:
        """Let libraries load at full speed, or their time would count against the fix."""

    def _statements(self, frame: FrameType) -> list[_Statement]:
        """Return the statements of a frame's code that a fix comes after."""
        code = frame.f_code
        if id(code) not in self._holders:
            text = self._files.text_of_frame(frame)
            if not text:
                return []
            places = [place for place in list(self._remedy.then) if place[0] == text.path]
            if places and text.path not in self._sources:
                self._sources[text.path] = Source(text)
            self._holders[id(code)] = code, self._held_by(code, places)
        return self._holders[id(code)][1]

    def _held_by(self, code: CodeType, places: list[Place]) -> list[_Statement]:
        if not places or is_expression(code):
            return []
        own_lines = {line for _, line in findlinestarts(code)}
        held = []
        for path, line in places:
            source = self._sources[path]
            statement = source.statement(line - source.first_line + 1)
            lines = range(statement.line, statement.last + 1)
            if own_lines.intersection(lines):
                held.append(_Statement((path, line), lines))
        return held

    def _reach_line(self, frame: FrameType, line: int) -> None:
        running = self._running.get(id(frame))
        if running and line in running.lines:
            return
        self._finish_statement(frame)
        for statement in self._statements(frame):
            if line in statement.lines and statement.place in self._remedy.then:
                self._running[id(frame)] = statement

    def _finish_statement(self, frame: FrameType) -> None:
        statement = self._running.pop(id(frame), None)
        if statement:
            self._remedy.run_after(statement.place, self._files.journal)
            if not self._remedy.then:
                self._stop()


class _ByMonitoring(AfterLine):
    """From Python 3.12. All other code runs at full speed, in every thread."""

    def start(self) -> None:
        self._monitoring: Any = vars(sys)["monitoring"]
        self._tool = claim_monitoring_tool()
        self._muted: set[int] = set()  # the ids of code objects with some line events off
        events = self._monitoring.events
        self._monitoring.register_callback(self._tool, events.PY_START, self._on_start)
        self._monitoring.register_callback(self._tool, events.LINE, self._on_line)
        self._monitoring.register_callback(self._tool, events.PY_RETURN, self._on_return)
        self._monitoring.set_events(self._tool, events.PY_START)

    def _stop(self) -> None:
        self._monitoring.set_events(self._tool, 0)
        for code, statements in list(self._holders.values()):
            if statements:
                self._monitoring.set_local_events(self._tool, code, 0)

    def _arm(self, code: CodeType) -> None:
        events = self._monitoring.events
        self._muted.discard(id(code))
        self._monitoring.set_local_events(self._tool, code, 0)
        self._monitoring.set_local_events(self._tool, code, events.LINE | events.PY_RETURN)

    def _on_start(self, code: CodeType, offset: int) -> Any:
        if self._statements(sys._getframe(1)):
            self._arm(code)
        return self._monitoring.DISABLE

    def _on_line(self, code: CodeType, line: int) -> Any:
        """Until a statement is first reached, the other lines are switched off as they run."""
        frame = sys._getframe(1)
        self._reach_line(frame, line)
        if id(frame) in self._running and id(code) in self._muted:
            self._arm(code)
        if self._running or self._remedy.placed:
            return None
        self._muted.add(id(code))
        return self._monitoring.DISABLE

    def _on_return(self, code: CodeType, offset: int, value: object) -> None:
        self._finish_statement(sys._getframe(1))


class _ByTracing(AfterLine):
    """Before Python 3.12. Each thread needs the trace function set for itself."""

    def start(self) -> None:
        self._spares_imports = False
        self._thread = _thread._local()
        self._start_thread = _thread.start_new_thread
        vars(_thread)["start_new_thread"] = self._start_traced_thread
        if "threading" in sys.modules:  # it has its own reference to the real function
            sys.modules["threading"].settrace(self._on_call)
        sys.settrace(self._on_call)

    def _stop(self) -> None:
        """Stop in this thread. Each other thread stops at its next event."""
        if _thread.start_new_thread == self._start_traced_thread:
            vars(_thread)["start_new_thread"] = self._start_thread
        if self._spares_imports:
            stop_watching_imports()
        if sys.gettrace() == self._on_call:
            sys.settrace(None)

    def is_displaced(self) -> bool:
        return bool(self._remedy.then) and sys.gettrace() != self._on_call

    def spare_imports(self) -> None:
        self._spares_imports = True
        watch_imports(self._import_starts, self._import_ends)

    def _import_starts(self, name: str, frame: FrameType) -> bool:
        """Resume, since the module may be the user's. Return whether tracing was paused."""
        was_paused = getattr(self._thread, "is_paused", False)
        self._resume()
        return was_paused

    def _import_ends(self, name: str, was_paused: bool, frame: FrameType) -> None:
        if was_paused:
            self._pause()
        else:
            self._resume()

    def _pause(self) -> None:
        if sys.gettrace() == self._on_call:
            self._thread.is_paused = True
            sys.settrace(None)

    def _resume(self) -> None:
        if getattr(self._thread, "is_paused", False) and sys.gettrace() is None:
            sys.settrace(self._on_call)
        self._thread.is_paused = False

    def _is_importing_a_library(self, frame: FrameType) -> bool:
        """Tell whether the frame is that of a module which is not the user's, in a new import."""
        if not self._spares_imports or frame.f_code.co_name != "<module>":
            return False
        is_new = getattr(frame.f_globals.get("__spec__"), "_initializing", False)
        return is_new and frame.f_code.co_filename in self._files.foreign

    def _start_traced_thread(self, function: Callable[..., Any], *rest: Any) -> int:
        def traced(*arguments: Any, **keywords: Any) -> None:
            sys.settrace(self._on_call)
            function(*arguments, **keywords)

        return self._start_thread(traced if self._remedy.then else function, *rest)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._remedy.then:
            self._stop()
        elif frame.f_code.co_filename not in self._files.foreign and self._statements(frame):
            return self._on_event
        elif self._is_importing_a_library(frame):
            self._pause()
        return None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "line":
            self._reach_line(frame, frame.f_lineno)
        elif event == "return" and _has_returned(frame):
            self._finish_statement(frame)
        if not self._remedy.then:
            frame.f_trace = None
            self._stop()


def _has_returned(frame: FrameType) -> bool:
    """Tell a real return from a yield or an exception, which give the same event."""
    return opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")


def follow_lines(remedy: Remedy, files: UsersFiles) -> AfterLine:
    """Start to look out for the lines of `remedy.then`."""
    kind = _ByMonitoring if hasattr(sys, "monitoring") else _ByTracing
    after_line = kind(remedy, files)
    after_line.start()
    return after_line
