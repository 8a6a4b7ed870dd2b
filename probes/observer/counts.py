"""Follows the thread counts that only a library itself knows.

Asking a library would start its pool; docs/probes.md has the ways round. Around a call of the
setter, asking changes nothing, since that call sizes the pool anyway. From Python 3.12
`sys.monitoring` tells of such calls. Before it, a trial wraps the setter, and the user's own run
asks only as it ends.
"""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable

from ..state import read_file
from .objects import attributes
from .process import Process
from .steps import Steps

_HAS_EVENTS = hasattr(sys, "monitoring")


def _find(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return attributes(sys.modules.get(module)).get(name)


def _passive_counter(paths: list[str]) -> Callable[[], Any]:
    """Return a function that reads the first of the paths that exists: a count, or its getter."""

    def count() -> Any:
        for found in map(_find, paths):
            if found is not None:
                return found() if callable(found) else found
        return None

    return count


class _Setter:
    """Stands in for a library's function."""

    def __init__(self, path: str, counts: Counts, own_steps: Callable[[], Steps]) -> None:
        self._setter, self._counts, self._own_steps = _find(path), counts, own_steps
        functools.update_wrapper(self, self._setter)
        self.__module__, _, self._name = path.rpartition(".")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        steps = self._own_steps()
        steps.safely(self._counts.before_call, self)
        result = self._setter(*arguments, **keywords)
        steps.safely(self._counts.after_call, self, steps, sys._getframe(1))
        return result

    def __reduce__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return repr(self._setter)


class Counts:
    def __init__(self, process: Process, own_steps: Callable[[], Steps]) -> None:
        self._process, self._own_steps = process, own_steps
        self._probes: dict[str, dict[str, Any]] = process.settings["counts"]
        self._with_setter = {
            library: probe for library, probe in self._probes.items() if probe["setter"]
        }
        self.setter_names = {
            probe["setter"].rpartition(".")[2] for probe in self._with_setter.values()
        }
        self._before = 0

    def imported(self, library: str) -> None:
        probe = self._probes.get(library)
        if not probe or library not in sys.modules:
            return
        if probe["passive"]:
            self._process.tracker.add_counter(library, _passive_counter(probe["passive"]))
        needs_wrapper = self._process.is_traced and not _HAS_EVENTS
        if needs_wrapper and _find(probe["setter"]) and _find(probe["getter"]):
            module, _, name = probe["setter"].rpartition(".")
            setattr(sys.modules[module], name, _Setter(probe["setter"], self, self._own_steps))

    def _library_of(self, called: object) -> str | None:
        for library, probe in self._with_setter.items():
            if _find(probe["setter"]) is called:
                return library
        return None

    def _ask(self, library: str) -> int:
        getter = _find(self._probes[library]["getter"])
        return getter() if getter else 0

    def before_call(self, called: object) -> None:
        library = self._library_of(called)
        if library:
            self._before = self._ask(library)

    def after_call(self, called: object, steps: Steps, caller: FrameType) -> None:
        """Note a setter's call. Its owner is the calling module, whatever the user's line calls."""
        process = self._process
        library = self._library_of(called)
        if not library:
            return
        step = steps.at(next(reversed(process.stack(caller)), None))
        owner = process.ownership.library(caller.f_globals.get("__name__"))
        step["libraries"] = [owner or library]
        before, after = str(self._before), str(self._ask(library))
        process.tracker.note_setting("count", before, after, lambda: step, library)

    def ask_at_end(self, cpus: int) -> None:
        """Tell of each count that is 1 with CPUs to spare, if only libraries call its setter."""
        if _HAS_EVENTS or self._process.is_traced or cpus < 2:
            return
        for library in self._with_setter:
            if library in self._process.imported and self._ask(library) == 1:
                callers = self._callers_of_setter(library)
                if callers and None not in callers:
                    self._process.journal.tell(
                        "limited", subject=library, before=str(cpus), names=sorted(callers)
                    )

    def _callers_of_setter(self, library: str) -> set[Any]:
        """Return the libraries whose loaded modules call it. None stands for the user's code."""
        call = f"{self._probes[library]['setter']}(".encode()
        bare_call = call.rpartition(b".")[2]
        callers = set()
        for name, module in list(sys.modules.items()):
            path = attributes(module).get("__file__")
            owner = self._process.ownership.library(name)
            if isinstance(path, str) and path.endswith(".py") and owner != library:
                source = read_file(path)
                if call in source or (not owner and bare_call in source):
                    callers.add(owner)
        return callers
