"""Times the user's lines in one thread, and looks at the process between them.

The clock is read on the way into the trace function and again on the way out, so our own time is in no line.
There is no sampling thread: it would take the GIL and a CPU from the program, and change what a fork does.
"""

from __future__ import annotations

import sys
from time import perf_counter
from types import FrameType
from typing import Any, Callable

from .activity import Activity
from .ledger import own_tid, thread_settings
from .process import Process
from .sites import FIRST_HITS, Function, Site

_SLOW = 100e-6
_MOST_CHECKS = 200
# Before 3.13 a trace function's copy of the locals is written back when it returns. A stale copy would undo what
# another thread did to a shared variable, and keep deleted objects alive.
_COPIES_LOCALS = sys.version_info < (3, 13)
_UNSEEN: Any = object()


class Tracer:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.site: Site | None = None
        self._started = 0.0
        self._activity: Activity | None = None
        self._shape = ""
        self._chain: list[str] = []  # the libraries being imported, outermost first
        self._latest: dict[str, tuple[str, int]] = {}  # by library, the last line that called it
        self._earlier: list[Any] = []
        self.on_call = self._call_handler()
        self.restart()

    def restart(self) -> None:
        self._tid = own_tid()
        self._settings = thread_settings()
        self._activity = None

    def announce(self) -> None:
        self.process.ledger.python_threads.add(self._tid)
        self.process.journal.tell("python", tids=[self._tid])

    def _call_handler(self) -> Callable[..., Any]:
        known = self.process.sources.get

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            # Runs for every call in every library, so it does one look-up and no more.
            source = known(frame.f_code.co_filename, _UNSEEN)
            return None if source is None else self._enter(frame, source)

        on_call.tracer = self  # type: ignore[attr-defined]
        return on_call

    def _enter(self, frame: FrameType, source: Any) -> Any:
        now = perf_counter()
        if source is _UNSEEN:
            source = self.process.read(frame)
            if source is None:
                return self._enter_library(frame, now)
            self.process.run_first(frame)
        function = self.process.function(source, frame)
        if function.muted and function.is_expression:
            return None
        caller = self.site
        if caller.checks < FIRST_HITS if caller else not function.sites:
            self.check(caller, full=True)
        handler = self._line_handler(function, caller, now - self._started if caller else 0.0)
        frame.f_trace_lines = not function.muted
        self.site, self._activity, self._shape = None, None, ""
        self._started = perf_counter()
        return handler

    def _enter_library(self, frame: FrameType, now: float) -> Any:
        """Looks before and after each package's import, since one may import another that makes the change."""
        is_import = frame.f_code.co_name == "<module>"
        library = self.process.owners.of_module(frame.f_globals.get("__name__")) if is_import else None
        if not library or self._chain[-1:] == [library]:
            return None

        def on_return(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "return":
                self.check(self.site, full=True)
                self._chain.pop()
            return frame.f_trace

        self.check(self.site, full=True)
        self.process.note_import(library, self._chain)
        self._chain.append(library)
        frame.f_trace_lines = False
        self._started += perf_counter() - now
        return on_return

    def _line_handler(self, function: Function, caller: Site | None, callers_time: float) -> Callable[..., Any]:
        sites, refresh = function.sites, _COPIES_LOCALS and function.name != "<module>"

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            now, last = perf_counter(), self.site
            if event == "line":
                site = sites.get(frame.f_lineno) or function.site(frame.f_lineno)
                if site is last and site.spans_lines:
                    return frame.f_trace
            elif event != "return":
                return frame.f_trace
            if last is not None:
                took = now - self._started
                last.hits += 1
                last.total += took
                if last.attended or took > _SLOW or last.hits >= last.next_timing:
                    self._finish(last, now, took)
            elif function.muted:
                function.muted_total += now - self._started
            if event == "return":
                self.site, self._started = caller, perf_counter() - callers_time
            elif function.muted:
                self.site, self._started, frame.f_trace_lines = None, perf_counter(), False
            else:
                self.site = site
                if site.attended:
                    self._begin(site, frame, now)
                self._started = perf_counter()
            if refresh:
                frame.f_locals  # noqa: B018
            return frame.f_trace

        return on_line

    def _begin(self, site: Site, frame: FrameType, now: float) -> None:
        process, is_new = self.process, site.hits < FIRST_HITS
        is_slow = site.hits == 0 or site.total > site.hits * _SLOW
        try:
            if is_new and not site.libraries:
                site.call, site.libraries = process.owners.of_statement(site.statement, frame)
            if site.libraries and is_slow:
                self._shape = process.owners.shapes(site.statement, frame)
        except Exception:  # an object that resists being looked at must not fail the program
            self._shape = ""
        if site.libraries:
            process.running[self._tid] = site
        if is_slow and site.statement.operations and now >= site.next_sample and process.may_sample(now):
            self._earlier = list(self._latest.items())[-8:]
            self._activity = Activity(self._tid, process.ledger.helpers)
            process.sampling += perf_counter() - now

    def _finish(self, site: Site, now: float, took: float) -> None:
        process, statement = self.process, site.statement
        activity, self._activity = self._activity, None
        if activity and (took > _SLOW or site.hits > 1):
            if process.ledger.threads_changed():
                process.ledger.note_threads(self._step(site))
            sample = activity.finish(process.ledger.helpers)
            site.add_sample(now, dict(sample, first=site.hits == 1, earlier=self._earlier))
            process.sampling += perf_counter() - now
        if self._shape:
            site.add_shape(self._shape, took)
            self._shape = ""
        if site.hits >= site.next_timing:
            site.add_timing(now, took)
            site.function.consider_muting(site)
        if statement.imports and site.hits == 1:
            site.libraries = list(filter(None, map(process.owners.of_module, statement.imports)))
        if site.hits <= FIRST_HITS or (statement.sets_state and site.checks < _MOST_CHECKS):
            self.check(site, full=bool(statement.operations or statement.imports))
        elif took > _SLOW or statement.sets_state:
            self.check(site, full=process.is_full_check_due(now))
        if site.libraries:
            process.running.pop(self._tid, None)
            self._latest[site.libraries[0]] = site.place
        if site.place in process.then and not site.function.is_expression:
            process.run_fix(process.then.pop(site.place))
            self.check(None, full=True)
        site.attended = bool(site.libraries) or site.hits < FIRST_HITS or site.total > site.hits * _SLOW
        site.attended |= statement.sets_state
        if now > process.journal.next_save:
            process.save()

    def check(self, site: Site | None, full: bool) -> None:
        """Whatever has changed since the last check is the work of this line, or of the import under way."""
        ledger, before, self._settings = self.process.ledger, self._settings, thread_settings()
        if not (full or before != self._settings or ledger.threads_changed()):
            return
        if site and not self._chain:
            site.checks += 1
        step = self._step(site)
        ledger.note_settings(before, self._settings, step)
        shared = step if step["libraries"] or step["chain"] else self._step(self._elsewhere() or site)
        ledger.note_threads(shared)
        if full:
            ledger.note_process(shared)
            if self._tid == self.process.journal.pid:
                ledger.note_counts(step)

    def _elsewhere(self) -> Site | None:
        """A library line that another thread is in: the likelier maker of what we see from a line with none."""
        return next((site for tid, site in list(self.process.running.items()) if tid != self._tid), None)

    def _step(self, site: Site | None) -> dict[str, Any]:
        step: dict[str, Any] = {"chain": list(dict.fromkeys(self._chain)), "libraries": []}
        if site:
            step.update(place=site.place, source=site.statement.text, libraries=site.libraries)
        return step
