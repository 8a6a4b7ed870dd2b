"""Starts the observer, and keeps it going across threads, imports, forks and the ways out.

The user's own run is watched through the import hook, audit events, samples and, from Python 3.12,
`sys.monitoring`. A traced trial also gets whatever could change the program: a trace function, its
locals read, and crash handlers.
"""

from __future__ import annotations

import atexit
import os
import sys
from _thread import _local, get_ident  # before gevent replaces them
from types import FrameType

from .. import state
from . import lifetime
from .after_line import AfterLine, follow_lines
from .audit import Audit
from .counts import Counts
from .crashes import open_fault_file, pause_on_crash
from .events import line_events
from .imports import stop_watching_imports, watch_imports
from .postponing import Postponed
from .process import Process
from .sampler import Sampler, has_subinterpreter
from .settings import call_doctor
from .steps import STANDARD, Steps
from .threads import own_tid
from .unseen import HAS_AUDIT, unseen


class Observer:
    def __init__(self, folder: str) -> None:
        self._process = process = Process(folder)
        self._local = _local()
        self._counts = Counts(process, self._own_steps)
        self._events = line_events(process, self._own_steps, self._counts)
        self._sampler = Sampler(process, self._events.sampled)
        self._audit = Audit(process, self._own_steps, self._events.give_way)
        self._after_line: AfterLine | None = None

    def install(self) -> None:
        process = self._process
        call_doctor(process.settings)
        if process.is_traced:
            pause_on_crash()
            open_fault_file(process.folder)
        for package in process.settings["postponed"]:
            Postponed(package, process.function_of)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=unseen(self._forking), after_in_child=unseen(self._forked))
            os.register_at_fork(after_in_parent=unseen(self._has_forked))
        atexit.register(unseen(self._end))
        process.on_change, process.on_library = self._events.cool, self._events.library_comes
        for library in process.settings["counts"]:
            self._counts.imported(library)
        self._own_steps().check_line(None, full=True)
        watch_imports(self._import_starts, self._import_ends)
        self._events.start()
        self._audit.install()
        self._sampler.start()
        if process.remedy.then and not process.is_traced and not hasattr(sys, "monitoring"):
            self._after_line = follow_lines(process.remedy, process.files)
        process.remedy.run_first(process.ownership, process.journal)

    def _own_steps(self) -> Steps:
        """Return the steps of the calling thread. The sampler may have seen it first."""
        steps = getattr(self._local, "steps", None)
        if steps is None:
            process, ident, tid = self._process, get_ident(), own_tid()
            steps = process.threads.get(ident)
            if not steps or steps.tid != tid:
                steps = Steps(process, tid, state.mask())
            steps.take_own_settings()
            self._local.steps = process.threads[ident] = steps
            process.tracker.note_python_thread(ident, tid)
        return steps

    def _import_starts(self, name: str, frame: FrameType) -> bool:
        """Look at the process. Return whether the end of this import is to be looked at too."""
        steps, package = self._own_steps(), name.partition(".")[0]
        importing = steps.importing
        if not (importing and (package == importing[-1] or package in STANDARD)):
            steps.safely(
                steps.go_on_importing, [*importing, package], lambda: self._process.stack(frame)
            )
            self._events.package_changes()
        return steps.importing is not importing

    def _import_ends(self, name: str, followed: bool, frame: FrameType) -> None:
        steps = self._own_steps()
        self._events.imported(name)
        self._counts.imported(name)
        if name == "cProfile" and not HAS_AUDIT:  # nothing will tell when it starts
            stop_watching_imports()
        if followed:
            importing = steps.importing[:-1]
            try:
                steps.safely(steps.go_on_importing, importing, lambda: self._process.stack(frame))
            finally:
                steps.importing = importing
                self._events.package_changes()

    def _forking(self) -> None:
        """Put the parent's pools on record as older than the child."""
        self._local.fork_mark = lifetime.announce_fork(self._process.journal)
        self._sampler.stop()
        steps, frame = self._own_steps(), sys._getframe()
        steps.safely(lambda: steps.check_stretch(self._process.stack(frame), has_begun=False))

    def _has_forked(self) -> None:
        """Restart the sampler, but after Python 3.13 has counted the threads to warn of them."""
        self._events.when_it_goes_on(lifetime.programs_frame(), self._sampler.start)

    def _forked(self) -> None:
        process = self._process
        parents = self._own_steps()
        frame = lifetime.programs_frame()
        forker = lifetime.package_of(frame)
        process.forked(next(reversed(parents.stack), None), forker)
        call_doctor(process.settings)
        lifetime.remove_fork_mark(process.folder, getattr(self._local, "fork_mark", ""))
        if process.is_traced:
            open_fault_file(process.folder)
        self._local = _local()
        self._own_steps().importing = parents.importing
        self._own_steps().settle(process.stack(frame))
        self._events.forked()
        self._sampler.forked()
        self._sampler.start()
        if forker == "multiprocessing":
            lifetime.end_with_multiprocessing(self, unseen(self._end))

    def _end(self) -> None:
        self._sampler.stop()
        steps = self._own_steps()
        steps.safely(self._last_look, steps)
        self._process.has_ended = True

    def _last_look(self, steps: Steps) -> None:
        process = self._process
        self._audit.note_exception(steps, process.exceptions.at_end())
        self._sampler.count_last_moments(steps)
        self._events.end()
        steps.check_stretch([])
        process.tracker.note_origins()
        process.save()
        self._counts.ask_at_end(len(steps.mask))
        tracer = self._after_line or self._events
        lifetime.tell_end(process.journal, tracer.is_displaced())


def install(folder: str) -> None:
    """Observe this process. A subinterpreter is left alone: our thread would keep it open."""
    if not has_subinterpreter():
        Observer(folder).install()
