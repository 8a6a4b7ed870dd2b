"""One library in a worker: loads its probe file and takes its steps. docs/probes.md describes the file."""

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
    """Searching a large import's objects for cycles costs a tenth of its time, then and at each later collection."""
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
        if self.spec["local"] and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        if self._loaded:
            return
        self._loaded = True
        if self.spec["is_module"]:
            self._functions = vars(importlib.import_module(self.spec["module"]))
        elif self.spec["file"]:
            module = ModuleType("_probe_" + self.spec["name"].replace(".", "_"))
            module.__file__, sys.modules[module.__name__], self._functions = (
                self.spec["file"],
                module,
                vars(module),
            )
            with open(self.spec["file"], "rb") as source:
                exec(
                    compile(source.read(), self.spec["file"], "exec", dont_inherit=True),
                    self._functions,
                )
        if "load" in self._functions:
            self._functions["load"](self.context)
        elif self.spec["module"]:
            importlib.import_module(self.spec["module"])

    def calls(self, workload: str, count: int) -> list[Callable[[], Any]]:
        """Separate instances of a workload, so that threads share no buffers."""
        calls = self._calls.setdefault(workload, [])
        while len(calls) < count:
            calls.append(self._functions["work_" + workload](self.context))
        return calls[:count]

    def call(self, workload: str) -> Callable[[], Any]:
        return self.calls(workload, 1)[0]

    def query(self) -> int | None:
        count = self._functions["query"](self.context) if "query" in self._functions else None
        return None if count is None else int(count)

    def describe(self) -> str:
        return (
            str(self._functions["describe"](self.context)) if "describe" in self._functions else ""
        )


def digest(result: Any) -> float | None:
    """One number that stands for a workload's result, so that two processes can compare answers."""
    try:
        value = float(result.sum() if hasattr(result, "sum") else result)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None
    return value if abs(value) < float("inf") else None
