"""Times the user's lines in one thread, and looks at the process between them.

The clock is read on the way into the trace function and again on the way out, so our own time is in no line.
There is no sampling thread: it would take the GIL and a CPU from the program, and change what a fork does.
"""

from __future__ import annotations

from time import perf_counter
from types import FrameType
from typing import Any, Callable

from .activity import Activity
from .ledger import own_tid, thread_settings
from .locals_copy import ALWAYS_WRITES_BACK, KEEPS_COPY, guarded
from .process import Process
from .sites import FIRST_HITS, Function, Site

_SLOW = 100e-6
_MOST_CHECKS = 200
_SETTLED_HITS = 30
_UNUSUAL = 2  # times a line's mean
_CHECK_EVERY = 0.05
_CHEAP_TO_WATCH = 0.01  # a line this slow gets every check on every hit
_UNSEEN: Any = object()


class Tracer:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.site: Site | None = None
        self._started = 0.0
        self._activity: Activity | None = None
        self._shape = ""
        self._chain: list[str] = []  # the libraries being imported, outermost first
        self._latest: dict[str, tuple[float, tuple[str, int]]] = {}  # by library: when it was last called, and where
        self._earlier: list[Any] = []
        self.on_call = self._call_handler()
        self.restart()

    def restart(self) -> None:
        self._tid = own_tid()
        self._settings = thread_settings()
        self._activity = None
        self._outermost = self.site  # in a forked child, the line that forked it

    def announce(self) -> None:
        self.process.ledger.python_threads.add(self._tid)
        self.process.journal.tell("python", tids=[self._tid])

    def _call_handler(self) -> Callable[..., Any]:
        known = self.process.sources.get

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            # Runs for every call in every library, so it does one look-up and no more.
            source = known(frame.f_code.co_filename, _UNSEEN)
            return None if source is None else self._enter(frame, source)

        handler: Any = guarded(on_call) if ALWAYS_WRITES_BACK else on_call
        handler.tracer = self
        return handler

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
        function.calls += 1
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
                if not self._chain:
                    self.process.journal.tell("imported")
            return frame.f_trace

        self.check(self.site, full=True)
        self.process.note_import(library, self._chain)
        self._chain.append(library)
        frame.f_trace_lines = False
        self._started += perf_counter() - now
        return on_return

    def _line_handler(self, function: Function, caller: Site | None, callers_time: float) -> Callable[..., Any]:
        callers_shape = self._shape
        sites, refresh = function.sites, KEEPS_COPY and function.name != "<module>"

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
                    self._finish(last, frame, now, took)
            elif function.muted:
                function.muted_total += now - self._started
            if event == "return":
                if caller is self._outermost:
                    self.process.task_done(now)
                self.site, self._shape, self._started = caller, callers_shape, perf_counter() - callers_time
            elif function.muted:
                self.site, self._started, frame.f_trace_lines = None, perf_counter(), False
            else:
                self.site = site
                if site.attended:
                    self._begin(site, frame, now)
                self._started = perf_counter()
            if refresh:
                frame.f_locals  # noqa: B018  # or the copy that we made would keep deleted objects alive
            return frame.f_trace

        return guarded(on_line) if function.shares_variables and (KEEPS_COPY or ALWAYS_WRITES_BACK) else on_line

    def _begin(self, site: Site, frame: FrameType, now: float) -> None:
        process, is_slow = self.process, site.total >= site.hits * _SLOW
        if not site.settled:
            if site.hits < FIRST_HITS and not site.libraries:
                site.call, site.libraries = process.owners.of_statement(site.statement, frame)
            if site.libraries and is_slow:
                self._shape = process.owners.shapes(site.statement, frame)
        if now >= site.next_sample and is_slow and site.statement.operations and process.may_sample(now):
            self._earlier = sorted(self._latest.items(), key=lambda item: -item[1][0])[:8]
            self._activity = Activity(self._tid, process.ledger.helpers)
            process.sampling += perf_counter() - now
        if site.libraries:
            process.running[self._tid] = site
            self._latest[site.libraries[0]] = now, site.place

    def _finish(self, site: Site, frame: FrameType, now: float, took: float) -> None:
        """A settled line that took its usual time gets the cheapest check alone."""
        self.process.running.pop(self._tid, None)
        usual = site.settled and took * site.hits < _UNUSUAL * site.total
        if usual and now < site.next_check and not self._activity and thread_settings() == self._settings:
            if site.hits >= site.next_timing:
                site.add_timing(now, took)
                site.function.consider_muting(site)
            return
        if site.settled and not usual and site.libraries and took > _SLOW:
            shape = self.process.owners.shapes(site.statement, frame)
            self._shape = "" if shape in site.shapes else shape
        self._measure(site, now, took)
        self._inspect(site, now, took)

    def _measure(self, site: Site, now: float, took: float) -> None:
        process, activity, self._activity = self.process, self._activity, None
        if activity and (took > _SLOW or site.hits > 1):
            if process.ledger.threads_changed():
                process.ledger.note_threads(self._step(site))
            earlier = [(library, place) for library, (_, place) in self._earlier]
            site.add_sample(now, dict(activity.finish(process.ledger.helpers), first=site.hits == 1, earlier=earlier))
            process.sampling += perf_counter() - now
        if self._shape:
            site.add_shape(self._shape, took)
            self._shape = ""
        if site.hits >= site.next_timing:
            site.add_timing(now, took)

    def _inspect(self, site: Site, now: float, took: float) -> None:
        process, statement = self.process, site.statement
        if statement.imports and site.hits == 1:
            site.libraries = list(filter(None, map(process.owners.of_module, statement.imports)))
        if site.hits <= FIRST_HITS or (statement.sets_state and site.checks < _MOST_CHECKS):
            self.check(site, full=bool(statement.operations or statement.imports))
        else:
            self.check(site, full=took > _SLOW and process.is_full_check_due(now))
        has_fix = site.place in process.then and not site.function.is_expression
        if has_fix:
            process.run_fix(process.then[site.place])
            self.check(None, full=site.hits <= FIRST_HITS)
        mean, watched = site.total / site.hits, statement.sets_state or has_fix
        site.attended = bool(site.libraries) or site.hits < FIRST_HITS or mean > _SLOW or watched
        varied = len(site.shapes) > 1 and mean > _SLOW
        site.settled = site.hits >= _SETTLED_HITS and mean < _CHEAP_TO_WATCH and not (watched or varied)
        site.next_check = now + _CHECK_EVERY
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
        ledger.note_thread_settings(before, self._settings, step)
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
