"""Puts the remedy under trial into the program, which stays unmodified."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

from .journal import Journal
from .ownership import Ownership
from .settings import introduce, read_settings


class Remedy:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.then = {(file, line): code for file, line, code in settings["then"]}
        self._first = settings["first"]
        self._names: dict[str, Any] = {}
        # A wrapper script has put its own values over the remedy's.
        variables = sys.modules[os.__name__].environ
        for name, (wrappers, ours) in settings["overridden"].items():
            if variables.get(name) == wrappers:
                variables.pop(name, None)
                variables.update({} if ours is None else {name: ours})

    def run_first(self, ownership: Ownership, journal: Journal) -> None:
        """Runs its code as if that stood at the top of the user's first file, which a spawned child runs again."""

        def await_program(frame: FrameType, event: str, argument: Any) -> None:
            is_module = event == "call" and frame.f_code.co_name == "<module>"
            if is_module and ownership.text_of(frame.f_code, frame.f_globals, not frame.f_back):
                sys.setprofile(None)
                self._names["__name__"] = frame.f_globals.get("__name__")
                if self.run(self._first, journal):
                    journal.tell("fixed")

        if self._first:
            sys.setprofile(await_program)

    def run(self, code: str, journal: Journal) -> bool:
        try:
            exec(compile(code, "<fix>", "exec"), self._names)
        except Exception as error:
            journal.tell("exception", name="fix", message=f"{type(error).__name__}: {error}")
            return False
        return True


def install(folder: str) -> None:
    """For a run that is only timed: puts the remedy in place, and watches nothing."""
    settings, journal = read_settings(folder), Journal(folder)
    remedy, ownership = Remedy(settings), Ownership(folder, settings)
    introduce(journal, settings)
    remedy.run_first(ownership, journal)
