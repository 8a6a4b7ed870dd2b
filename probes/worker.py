"""The worker: takes one JSON command a line from the doctor, and answers each with one line."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import os
import signal
import time
import traceback
from typing import Any, Callable

from . import runtimes, state, timing
from .causes import causes_of
from .library import Library, digest, no_collection
from .provenance import ImportChains

MARK = "@interference-doctor@"
FOLDER = os.path.dirname(__file__)
_LONGEST_ERROR = 2000  # characters
_MOST_FRAMES = 20
Answer = Any


class Worker:
    """Each public method is a command."""

    def __init__(self) -> None:
        self._libraries: dict[str, Library] = {}
        self._objects = set(runtimes.shared_objects())
        self._counts: dict[str, int | None] = {}
        self._first_mask = state.mask()
        self._namespace: dict[str, Any] = {"__name__": "fix"}
        self._child: Any = None
        self._callers = timing.Callers()
        self._timed = False

    def _step(self, action: Callable[[], dict[str, Any] | None]) -> Answer:
        """Take one step. Return its answer, with what it changed, started and loaded."""
        before = state.settings()
        start = time.perf_counter()
        with no_collection(), ImportChains() as imports:
            answer = action() or {}
        answer["seconds"] = time.perf_counter() - start
        changes = state.differences(before, state.settings()) + self._recount()
        for change in changes:
            change["chain"] = imports.chains.get((change["kind"], change["subject"]), [])
        changes += imports.inherited
        objects = [path for path in runtimes.shared_objects() if path not in self._objects]
        self._objects.update(objects)
        return dict(
            answer,
            changes=changes,
            births=imports.births,
            objects=list(map(runtimes.describe, objects)),
        )

    def _recount(self) -> list[dict[str, Any]]:
        """Return the changes in the libraries' thread counts.

        Only libraries that have been asked before are asked, so that asking starts nothing new.
        """
        before = {name: str(count) for name, count in self._counts.items()}
        self._counts = {name: self._libraries[name].query() for name in self._counts}
        after = {name: str(count) for name, count in self._counts.items()}
        return state.differences({"count": before}, {"count": after})

    def load(self, spec: dict[str, Any]) -> Answer:
        library = self._libraries.setdefault(spec["name"], Library(spec))
        return self._step(library.load)

    def submodule(self, name: str) -> Answer:
        def action() -> None:
            importlib.import_module(name)

        return self._step(action)

    def use(self, name: str, workloads: list[str]) -> Answer:
        def action() -> dict[str, Any]:
            library = self._libraries[name]
            results = [library.call(workload)() for workload in workloads]
            return {"answer": digest(results[0]), "detail": library.describe()}

        return self._step(action)

    def query(self, name: str) -> Answer:
        def action() -> dict[str, Any]:
            self._counts[name] = self._libraries[name].query()
            return {"count": self._counts[name]}

        return self._step(action)

    def code(self, source: str, threadpoolctl: str) -> Answer:
        def action() -> None:
            if "threadpoolctl" in source:
                runtimes.provide_threadpoolctl(threadpoolctl)
            exec(source, self._namespace)

        return self._step(action)

    def restore(self) -> Answer:
        def action() -> None:
            if self._first_mask:
                os.sched_setaffinity(0, self._first_mask)

        return self._step(action)

    def time(
        self, work: list[str], between: list[str] | None, pause: float, callers: int, seconds: float
    ) -> Answer:
        library = self._libraries[work[0]]
        if not self._timed:
            timing.keep_freed_memory()
            self._timed = True
        if callers > 1:
            return self._callers.block(library.calls(work[1], callers), seconds)
        other = self._libraries[between[0]].call(between[1]) if between else None
        if pause:
            other = timing.python_work(pause)
        waited_before = timing.waited()
        start = time.perf_counter()
        samples = timing.block(library.call(work[1]), other, seconds)
        waited = max(0, timing.waited() - waited_before)
        elapsed = time.perf_counter() - start
        return dict(samples, waiting=round(waited / elapsed, 3))

    def burn(self, after: list[str] | None, seconds: float) -> Answer:
        if after:
            self._libraries[after[0]].call(after[1])()
        return timing.burn(seconds)

    def settle(self, limit: float) -> Answer:
        return timing.settle(limit)

    def fork(self, work: list[str]) -> Answer:
        from . import forking

        self._child = forking.start_child(self._libraries[work[0]], work[1])
        return self._child.pid

    def join(self, seconds: float) -> Answer:
        self._child.join(seconds)
        return self._child.exitcode

    def threadpoolctl(self, fallback: str) -> Answer:
        return runtimes.threadpoolctl_view(fallback)


def _detach() -> tuple[Any, Any]:
    """Move commands and answers to descriptors that no library prints to, and return those.

    Also makes the worker die with the doctor.
    """
    commands = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if state.LINUX:
        state.LIBC.prctl(1, int(signal.SIGKILL))  # PR_SET_PDEATHSIG: works on a frozen process too
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    return commands, answers


def _error_reply(error: BaseException) -> dict[str, Any]:
    """Describe an exception: its message, and its frames outside the worker, innermost first."""
    parts = traceback.format_exception_only(type(error), error)
    # A line of source is indented.
    message = "".join(part for part in parts if not part.startswith("    ")).strip()
    causes = causes_of(error)
    stack = []
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith("<frozen") and os.path.dirname(frame.filename) != FOLDER:
            stack.append(f"{frame.name} ({frame.filename}:{frame.lineno})")
    loaded = runtimes.shared_objects() if state.WINDOWS else []
    return {
        "error": message[-_LONGEST_ERROR:],
        "stack": stack[:_MOST_FRAMES],
        "causes": causes,
        "dlls": {"loaded": loaded, "folders": state.added_folders()},
    }


def main() -> None:
    commands, answers = _detach()
    state.follow_added_folders()
    worker = Worker()
    pid = os.getpid()
    reply: dict[str, Any] = {"value": pid}
    while os.getpid() == pid:  # a library may fork and return in the child
        answers.write(("\n" + MARK + json.dumps(reply) + "\n").encode())
        answers.flush()
        line = commands.readline()
        if not line.strip():
            gc.unfreeze()  # so that it exits as a program would
            return
        request = json.loads(line)
        try:
            command = getattr(worker, request.pop("command"))
            reply = {"value": command(**request)}
        except BaseException as error:  # a library may call sys.exit while it is imported
            reply = _error_reply(error)
    os._exit(0)
