"""Finds the source of the user's code, and tells the doctor of each file once."""

from __future__ import annotations

from types import CodeType, FrameType

from .journal import Journal
from .ownership import Names, Ownership, Text

_MOST_FILES = 50000  # generated code can have a new name each time


class UsersFiles:
    def __init__(self, ownership: Ownership, journal: Journal) -> None:
        self.journal = journal  # a forked child replaces it
        self.foreign: set[str] = set()  # the names of files that are not the user's
        self._ownership = ownership
        self._texts: dict[str, Text] = {}

    def text_of_frame(self, frame: FrameType) -> Text | None:
        return self.text_of(frame.f_code, frame.f_globals, is_outermost=not frame.f_back)

    def text_of(self, code: CodeType, names: Names, is_outermost: bool) -> Text | None:
        """Return the source of some code, if it is the user's. `names` are its globals.

        Code that is in no file has no name of its own. Two cells may share one, and all that
        `exec` runs does.
        """
        name = code.co_filename
        if name in self.foreign:
            return None
        known = self._texts.get(name)
        is_module = code.co_name == "<module>"
        if known and name == "<string>":
            is_of_command = names.get("__name__") == "__main__" and not is_module
            return known if is_of_command else None
        if known and (known.on_disk or not is_module):
            return known
        text = self._ownership.text_of(code, names, is_outermost)
        if not text:
            if name != "<string>" and len(self.foreign) < _MOST_FILES:
                self.foreign.add(name)
            return None
        if not known or known.path != text.path:
            self._texts[name] = text
            self._tell(name, text)
        return self._texts[name]

    def _tell(self, name: str, text: Text) -> None:
        listing = ""
        if not text.on_disk:
            listing = "\n" * (text.first_line - 1) + text.data.decode(errors="replace")
        self.journal.tell("file", name=name, place=(text.path, text.first_line), message=listing)
