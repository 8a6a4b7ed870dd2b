"""One library in a worker: loads its probe file (see docs/probes.md) and takes its steps."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Iterator


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """Pause the garbage collector, and then exempt what was made meanwhile.

    Searching a large import's objects for cycles costs a tenth of its time, then and at each
    later collection.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class Library:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.context = SimpleNamespace(**spec["context"])
        self._loaded = False
        self._functions: dict[str, Any] = {}
        self._calls: dict[str, list[Callable[[], Any]]] = {}

    def load(self) -> None:
        """Import the library, once, in the way that its probe file says."""
        if self.spec["local"] and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        if self._loaded:
            return
        self._loaded = True
        if self.spec["is_module"]:
            self._functions = vars(importlib.import_module(self.spec["module"]))
        elif self.spec["file"]:
            self._run_probe_file()
        if "load" in self._functions:
            self._functions["load"](self.context)
        elif self.spec["module"]:
            importlib.import_module(self.spec["module"])

    def _run_probe_file(self) -> None:
        """Run the probe file as a module of a private name. Keep what it defines."""
        path = self.spec["file"]
        module = ModuleType("_probe_" + self.spec["name"].replace(".", "_"))
        module.__file__ = path
        sys.modules[module.__name__] = module
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
        self._functions = vars(module)
        exec(code, self._functions)

    def calls(self, workload: str, count: int) -> list[Callable[[], Any]]:
        """Return separate instances of a workload, so that threads share no buffers."""
        calls = self._calls.setdefault(workload, [])
        while len(calls) < count:
            calls.append(self._functions["work_" + workload](self.context))
        return calls[:count]

    def call(self, workload: str) -> Callable[[], Any]:
        return self.calls(workload, 1)[0]

    def query(self) -> int | None:
        """Return the library's thread count, if its probe file can ask for it."""
        if "query" not in self._functions:
            return None
        count = self._functions["query"](self.context)
        return None if count is None else int(count)

    def describe(self) -> str:
        if "describe" not in self._functions:
            return ""
        return str(self._functions["describe"](self.context))


def digest(result: Any) -> float | None:
    """Reduce a workload's result to one number, so that two processes can compare answers."""
    try:
        value = float(result.sum() if hasattr(result, "sum") else result)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None
    return value if abs(value) < float("inf") else None
