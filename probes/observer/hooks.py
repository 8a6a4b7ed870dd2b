"""Starts the observer, and keeps it going across threads, imports, forks and the ways out.

The user's own run is watched through the import hook, audit events, samples and, from Python 3.12, `sys.monitoring`.
A traced trial also gets whatever could change the program: a trace function, its locals read, and crash handlers.
"""

from __future__ import annotations

import atexit
import os
import sys
from _thread import _local, get_ident  # before gevent replaces them
from time import perf_counter
from types import FrameType

from .. import state
from ..tolerance import tolerating
from .audit import Audit
from .counts import Counts
from .crashes import open_fault_file, pause_on_crash
from .events import line_events
from .imports import stop_watching_imports, watch_imports
from .objects import attributes
from .postponing import Postponed
from .process import Process
from .sampler import Sampler, has_subinterpreter
from .settings import call_doctor
from .steps import STANDARD, Steps
from .threads import own_tid
from .unseen import HAS_AUDIT, unseen

_LAST = -1000  # the priority of a finalizer of multiprocessing's


class Observer:
    def __init__(self, folder: str) -> None:
        self._process = process = Process(folder)
        self._local = _local()
        self._counts = Counts(process, self._own_steps)
        self._events = line_events(process, self._own_steps, self._counts)
        self._sampler = Sampler(process, self._events.sampled)
        self._audit = Audit(process, self._own_steps, self._events.give_way)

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
        process.remedy.run_first(process.ownership, process.journal)

    def _own_steps(self) -> Steps:
        """Those of the calling thread. The sampler may have seen it first."""
        steps = getattr(self._local, "steps", None)
        if steps is None:
            process, ident, tid = self._process, get_ident(), own_tid()
            steps = process.threads.get(ident)
            if not steps or steps.tid != tid:
                steps = Steps(process, tid, state.mask())
            steps.take_own_settings()
            self._local.steps = process.threads[ident] = steps
            process.ledger.note_python_thread(ident, tid)
        return steps

    def _import_starts(self, name: str, frame: FrameType) -> bool:
        """Says whether the end of this import is to be looked at too."""
        steps, package = self._own_steps(), name.partition(".")[0]
        importing = steps.importing
        if not (importing and (package == importing[-1] or package in STANDARD)):
            steps.safely(
                steps.go_on_importing, [*importing, package], lambda: self._process.stack(frame)
            )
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

    def _forking(self) -> None:
        """The parent's pools must be on record as older than the child. A mark tells the doctor to expect it."""
        self._local.fork_mark = f"{os.getpid()}-{perf_counter()}.forking"
        self._process.journal.mark(self._local.fork_mark)
        self._sampler.stop()
        steps, frame = self._own_steps(), sys._getframe()
        steps.safely(lambda: steps.check_stretch(self._process.stack(frame), has_begun=False))

    def _has_forked(self) -> None:
        """Python 3.13 counts the threads, to warn of them, only after this hook."""
        self._events.when_it_goes_on(_programs_frame(), self._sampler.start)

    def _forked(self) -> None:
        process, parents, frame = self._process, self._own_steps(), _programs_frame()
        forker = str(frame.f_globals.get("__name__")).partition(".")[0] if frame else ""
        process.forked(next(reversed(parents.stack), None), forker)
        call_doctor(process.settings)
        with tolerating(OSError, AttributeError):  # native code may fork without the hook before it
            os.remove(os.path.join(process.folder, self._local.fork_mark))
        if process.is_traced:
            open_fault_file(process.folder)
        self._local = _local()
        self._own_steps().importing = parents.importing
        self._own_steps().settle(process.stack(frame))
        self._events.forked()
        self._sampler.forked()
        self._sampler.start()
        if forker == "multiprocessing":
            self._end_with_multiprocessing()

    def _end_with_multiprocessing(self) -> None:
        """Its children skip `atexit`, but they run finalizers that are registered after the fork."""
        tools = attributes(sys.modules.get("multiprocessing.util"))
        if "Finalize" in tools and self not in tools["_afterfork_registry"].values():
            tools["register_after_fork"](
                self, lambda _: tools["Finalize"](None, unseen(self._end), exitpriority=_LAST)
            )

    def _end(self) -> None:
        self._sampler.stop()
        steps = self._own_steps()
        steps.safely(self._last_look, steps)
        self._process.has_ended = True

    def _last_look(self, steps: Steps) -> None:
        process = self._process
        if (
            not HAS_AUDIT
            and hasattr(sys, "last_value")
            and not os.path.exists(f"{process.folder}/stopping")
        ):
            self._audit.note_exception(steps, sys.last_value, sys.last_traceback, is_last=True)  # type: ignore[arg-type]
        self._sampler.count_last_moments(steps)
        self._events.end()
        steps.check_stretch([])
        process.ledger.note_origins()
        process.save()
        self._counts.ask_at_end(len(steps.mask))
        process.journal.tell("end", displaced=self._events.is_displaced())


def _programs_frame() -> FrameType | None:
    """The innermost frame that is not the observer's."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame


def install(folder: str) -> None:
    """A subinterpreter runs sitecustomize too, and could not be closed while a thread of ours ran in it."""
    if not has_subinterpreter():
        Observer(folder).install()
