"""Notices changes to what the whole process shares, and writes down which step made them."""

from __future__ import annotations

import os
import re
import signal
import sys
from typing import Any, Callable, Dict

from .. import runtimes, state
from .devices import Devices
from .journal import Journal
from .objects import attributes
from .threads import Origins

# It is called only once there is a change, since a step takes time to work out.
Step = Callable[[], Dict[str, Any]]

_STATUS = re.compile(rb"(?s)VmLib:\s*(\d+).*Threads:\s*(\d+).*SigIgn:\s*(\w+)\s*SigCgt:\s*(\w+)")
_CONTESTED_SIGNALS = [
    signal.SIGSEGV.value,
    signal.SIGABRT.value,
    signal.SIGINT.value,
    signal.SIGTERM.value,
]
_MOST_REPEATS = 4
_MOST_UNKNOWN = 256  # threads whose origin is still to be read


def _glance() -> tuple[object, bytes, object]:
    """Return a mark of the loaded code, the number of threads, and a mark of the settings."""
    status = _STATUS.search(state.read_thread_file(os.getpid(), "status"))
    code_size, thread_count, *signals = status.groups() if status else (b"", b"")
    handlers = [state.handler_address(number) for number in _CONTESTED_SIGNALS if state.LINUX]
    flags = state.LINUX and sys.getdlopenflags()
    mark = signals, handlers, state.variables_mark(), state.locale(), flags, state.has_gil()
    return code_size or runtimes.loaded_mark(), thread_count, mark


def _thread_count() -> bytes:
    fields = state.read_thread_file(os.getpid(), "stat").rpartition(b") ")[2].split()
    return fields[17] if len(fields) > 17 else b""


class StateTracker:
    def __init__(self, journal: Journal, devices: Devices | None) -> None:
        self.origins = Origins()
        # By variable, the step of Python code that is about to set it.
        self.setters: dict[str, dict[str, Any]] = {}
        self._devices = devices
        self._objects: set[str] = set()
        self._counters: dict[str, Any] = {}
        self._code_size: object = b""
        self._mark: object = None
        self.restart(journal)

    def restart(self, journal: Journal) -> None:
        """Take the present state as given: at the start, and in the child of a fork."""
        self._journal = journal
        if self._devices:
            self._devices.forked()
        self._settings = self._shared_settings()
        self._counts = {path: counter() for path, counter in self._counters.items()}
        self._repeats: dict[tuple[Any, ...], int] = {}
        self._thread_count = _thread_count()
        self._threads = set(state.thread_ids())
        self._unknown: list[int] = []
        self.python_threads = set(self._threads)
        self.tids: dict[int, int] = {}  # of Python's threads, by the id that Python gives them

    @property
    def helpers(self) -> set[int]:
        """The threads that native code started."""
        return self._threads - self.python_threads

    @staticmethod
    def _shared_settings() -> dict[str, dict[str, str]]:
        return {
            kind: values
            for kind, values in state.settings().items()
            if kind not in ("mask", "float")
        }

    def note_python_thread(self, ident: int, tid: int) -> None:
        self.tids[ident] = tid
        if tid not in self.python_threads:
            self.python_threads.add(tid)
            is_started = tid != self._journal.pid
            origin = self.origins.origin(tid) if is_started else None
            self._journal.tell("python", tids=[tid], name=origin or "")

    def threads_changed(self) -> bool:
        return _thread_count() != self._thread_count

    def note_threads(self, step: Step, mask: list[int], float_mode: str) -> None:
        """Note new threads. `mask` and `float_mode` are those of their likely starter."""
        self._thread_count = _thread_count()
        known, self._threads = self._threads, set(state.thread_ids())
        self.python_threads -= known - self._threads
        self._unknown += self._threads - known - self.python_threads
        self.note_origins()
        born = sorted(self._threads - known - self.python_threads)
        if born and self._is_news("threads", "", step(), 64):
            alive = sorted(self.helpers.intersection(known))[-256:]
            self._journal.tell(
                "threads", tids=born, alive=alive, mask=mask, before=float_mode, step=step()
            )

    def note_origins(self) -> None:
        """Note where new threads began. One that has not yet run is asked again later."""
        if not self._unknown:
            return
        unknown, self._unknown = self._unknown, []
        by_origin: dict[str, list[int]] = {}
        for tid in self._threads.intersection(unknown) - self.python_threads:
            origin = self.origins.origin(tid)
            if origin is None:
                self._unknown.append(tid)
            elif origin:
                by_origin.setdefault(origin, []).append(tid)
            else:
                self.tids[self.origins.ident(tid) or 0] = tid
                self.python_threads.add(tid)
                by_origin.setdefault("", []).append(tid)
        for origin, tids in by_origin.items():
            self._journal.tell("origin" if origin else "python", tids=tids, name=origin)
        if self._unknown:
            self._ask_threading()
        del self._unknown[_MOST_UNKNOWN:]

    def _ask_threading(self) -> None:
        """Ask `threading` for its own threads, which it knows from Python 3.8."""
        active = attributes(sys.modules.get("threading")).get("_active", {})
        for ident, thread in list(active.items()):
            names = attributes(thread)
            if names.get("_native_id") in self._unknown and type(thread).__name__ != "_DummyThread":
                self.note_python_thread(ident, names["_native_id"])

    def note_setting(
        self, kind: str, before: str, after: str, step: Step, subject: str = ""
    ) -> None:
        """Note a single setting, such as one of those that each thread has for itself."""
        if before != after:
            self._note_settings({kind: {subject: before}}, {kind: {subject: after}}, step)

    def _note_settings(self, before: dict[str, Any], after: dict[str, Any], step: Step) -> None:
        for change in state.differences(before, after):
            setter = None
            if change["kind"] == "variable":
                setter = self.setters.pop(change["subject"], None)
            if self._is_news(change["kind"], change["subject"], setter or step()):
                self._journal.tell("change", step=setter or step(), **change)

    def is_unchanged(self) -> bool:
        """Tell whether `note_process` would find nothing, without letting go of the GIL."""
        return not self._devices and _glance() == (self._code_size, self._thread_count, self._mark)

    def note_process(self, step: Step, thorough: bool) -> bool:
        """Note settings, shared objects and GPUs. Return whether the number of threads changed.

        Only a `thorough` look, which costs a tenth of a millisecond, sees every handler that
        replaces another.
        """
        code_size, thread_count, mark = _glance()
        if thorough or mark != self._mark:
            before, self._settings, self._mark = self._settings, self._shared_settings(), mark
            self._note_settings(before, self._settings, step)
        if code_size != self._code_size:
            self._code_size = code_size
            self._note_objects(step)
        for change in self._devices.changes(step) if self._devices else ():
            self._journal.tell("change", **change)
        return thread_count != self._thread_count

    def note_counts(self, step: Step) -> None:
        """Note thread counts. Only the main thread may: OpenMP keeps a count for each thread."""
        earlier = self._counts
        self._counts = {path: counter() for path, counter in list(self._counters.items())}
        if earlier != self._counts:
            before = {path: str(count) for path, count in earlier.items()}
            after = {path: str(self._counts[path]) for path in earlier}
            self._note_settings({"count": before}, {"count": after}, step)

    def add_counter(self, name: str, counter: Callable[[], Any]) -> None:
        self._counters[name] = counter

    def _note_objects(self, step: Step) -> None:
        paths = [path for path in runtimes.shared_objects() if path not in self._objects]
        self._objects.update(paths)
        objects = [runtimes.describe(path) for path in paths if "lib-dynload" not in path]
        for found in objects:
            if "kind" not in found:
                continue
            counter = runtimes.passive_counter(found["path"], found["kind"])
            if counter:
                self._counters[found["path"]] = counter
                found["threads"] = counter()
        if objects:
            self._journal.tell("objects", objects=objects, step=step())

    def _is_news(
        self, kind: str, subject: str, step: dict[str, Any], most: int = _MOST_REPEATS
    ) -> bool:
        """Count a change, and tell whether to report it. A loop may repeat it without end."""
        key = (kind, subject if len(self._repeats) < 10000 else "", step.get("place"))
        self._repeats[key] = self._repeats.get(key, 0) + 1
        return self._repeats[key] <= most
