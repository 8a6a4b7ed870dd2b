"""What the threads of one observed process share."""

from __future__ import annotations

import json
import os
import sys
from time import perf_counter
from types import FrameType
from typing import Any

from .. import state
from .journal import Journal
from .ledger import Ledger
from .owners import Owners, read_source
from .sites import Function, Site
from .source import Source

_SHARE = 0.005  # of the time, for sampling, and as much for saving after tasks
_ALLOWANCE = 0.03


class Process:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "settings.json"), encoding="utf-8") as file:
            self.settings = json.load(file)
        self.folder = folder
        self.is_root = os.getppid() == self.settings["doctor"]
        self.owners = Owners(self.settings["known"])
        self.sources: dict[str, Source | None] = {}  # by file name; None for a file that is not the user's
        self.running: dict[int, Site] = {}  # by thread, the library line that it is in
        self.sampling = 0.0  # seconds spent on it
        self._saving = self.next_full_check = 0.0
        self.journal = Journal(folder)
        self.ledger = Ledger(self.journal)
        self._functions: dict[tuple[str, int, str], Function] = {}
        self._imported: set[str] = set()
        self._fix_names: dict[str, Any] = {}
        self._first = self.settings["first"]
        self.then = {(file, line): code for file, line, code in self.settings["then"]}
        self.journal.tell("start", pid=os.getpid(), parent=os.getppid(), mask=state.mask())

    def forked(self, site: Site | None) -> None:
        parent, self.journal = self.journal.pid, Journal(self.folder)
        self.is_root, self.sampling, self._saving = False, 0.0, 0.0
        self.running.clear()
        self.ledger.restart(self.journal)
        for function in self._functions.values():
            function.reset()
        place = site.place if site else None
        self.journal.tell("start", pid=os.getpid(), parent=parent, mask=state.mask(), forked=True, place=place)

    def read(self, frame: FrameType) -> Source | None:
        name = frame.f_code.co_filename
        is_users = self.owners.is_users(name, str(frame.f_globals.get("__name__")))
        if is_users:
            self.journal.tell("file", name=os.path.abspath(name))
        if is_users or len(self.sources) < 50000:  # generated code can have a new name each time
            self.sources[name] = Source(os.path.abspath(name), read_source(name)) if is_users else None
        return self.sources.get(name)

    def note_import(self, library: str, chain: list[str]) -> None:
        if library not in self._imported:
            self._imported.add(library)
            self.journal.tell("import", name=library, step={"chain": chain})

    def function(self, source: Source, frame: FrameType) -> Function:
        code = frame.f_code
        key = (code.co_filename, code.co_firstlineno, code.co_name)
        return self._functions.get(key) or self._functions.setdefault(key, Function(source, code))

    def may_sample(self, now: float) -> bool:
        return state.LINUX and self.sampling < _ALLOWANCE + _SHARE * (now - self.journal.began)

    def save(self) -> None:
        self.journal.save(list(self._functions.values()))

    def task_done(self, now: float) -> None:
        """A pool's worker is killed without notice after its last task."""
        if not self.is_root and self._saving < _ALLOWANCE + _SHARE * (now - self.journal.began):
            self.save()
            self._saving += perf_counter() - now

    def run_first(self, frame: FrameType) -> None:
        """A fix's code runs as if it stood at the top of the script, which a spawned child runs again."""
        module = frame.f_globals.get("__name__")
        if self._first and (self.is_root or module == "__mp_main__"):
            code, self._first = self._first, ""
            self._fix_names["__name__"] = "__main__" if self.is_root else module
            self.run_fix(code)

    def run_fix(self, code: str) -> None:
        try:
            sys.call_tracing(exec, (compile(code, "<fix>", "exec"), self._fix_names))
        except Exception as error:
            self.journal.tell("exception", name="fix", message=f"{type(error).__name__}: {error}")

    def is_full_check_due(self, now: float) -> bool:
        if now < self.next_full_check:
            return False
        self.next_full_check = perf_counter() + 0.25
        return True
