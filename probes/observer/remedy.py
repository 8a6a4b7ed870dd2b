"""Puts the remedy under trial into the program, which stays unmodified."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .journal import Journal
from .ownership import Ownership


class Remedy:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.then: dict[tuple[str, int], str] = {}  # by line, the code that is still due after it
        self.placed: set[tuple[str, int]] = set()  # the lines after which it has run
        self._repeating: set[tuple[str, int]] = set()
        for file, line, code, repeats in settings["then"]:
            earlier = self.then.get((file, line), "")
            self.then[file, line] = f"{earlier}\n{code}"
            if repeats:
                self._repeating.add((file, line))
        self._first = settings["first"]
        self._names: dict[str, Any] = {}

    def run_first(self, ownership: Ownership, journal: Journal) -> None:
        """Run its code as if that stood at the top of the user's first file.

        A spawned child runs that file again, and so the code too.
        """

        def await_program(frame: FrameType, event: str, argument: Any) -> None:
            is_module = event == "call" and frame.f_code.co_name == "<module>"
            if is_module and ownership.text_of(frame.f_code, frame.f_globals, not frame.f_back):
                sys.setprofile(None)
                self._names["__name__"] = frame.f_globals.get("__name__")
                if self._run(self._first, journal):
                    journal.tell("fixed")

        if self._first:
            sys.setprofile(await_program)

    def run_after(self, place: tuple[str, int], journal: Journal) -> None:
        """Run the code that belongs after a line, which has just been executed."""
        code = self.then.get(place) if place in self._repeating else self.then.pop(place, None)
        if code and self._run(code, journal) and place not in self.placed:
            self.placed.add(place)
            journal.tell("placed")

    def _run(self, code: str, journal: Journal) -> bool:
        try:
            exec(compile(code, "<fix>", "exec"), self._names)
        except Exception as error:
            journal.tell("exception", name="fix", message=f"{type(error).__name__}: {error}")
            return False
        return True
