"""The worker: takes one JSON command a line from the doctor, and answers each with one line."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import os
import signal
import sys
import time
import traceback
from typing import Any, Callable

from . import runtimes, state, timing
from .library import Library, digest, no_collection
from .provenance import ImportChains

MARK = "@interference-doctor@"
FOLDER = os.path.dirname(__file__)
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
        before, start = state.settings(), time.perf_counter()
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
        """Asks only the libraries that have been asked before, so that asking starts nothing new."""
        before = {name: str(count) for name, count in self._counts.items()}
        self._counts = {name: self._libraries[name].query() for name in self._counts}
        return state.differences(
            {"count": before}, {"count": {name: str(n) for name, n in self._counts.items()}}
        )

    def load(self, spec: dict[str, Any]) -> Answer:
        return self._step(self._libraries.setdefault(spec["name"], Library(spec)).load)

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
        return self._step(
            lambda: os.sched_setaffinity(0, self._first_mask) if self._first_mask else None
        )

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
        waited, start = timing.waited(), time.perf_counter()
        samples = timing.block(
            library.call(work[1]), timing.python_work(pause) if pause else other, seconds
        )
        return dict(
            samples,
            waiting=round(max(0, timing.waited() - waited) / (time.perf_counter() - start), 3),
        )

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
    """Moves commands and answers to descriptors that no library prints to, and ties our life to the doctor's."""
    commands, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if state.LINUX:
        state.LIBC.prctl(1, int(signal.SIGKILL))  # PR_SET_PDEATHSIG: works on a frozen process too
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    return commands, answers


def main() -> None:
    commands, answers = _detach()
    worker, pid = Worker(), os.getpid()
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
            reply = {"value": getattr(worker, request.pop("command"))(**request)}
        except BaseException as error:  # a library may call sys.exit while it is imported
            frames = traceback.extract_tb(sys.exc_info()[2])
            said = traceback.format_exception_only(
                type(error), error
            )  # a line of source is indented
            reply = {
                "error": "".join(part for part in said if not part.startswith("    ")).strip()[
                    -2000:
                ],
                "stack": [
                    f"{frame.name} ({frame.filename}:{frame.lineno})"
                    for frame in reversed(frames)
                    if not frame.filename.startswith("<frozen")
                    and os.path.dirname(frame.filename) != FOLDER
                ][:20],
            }
    os._exit(0)
