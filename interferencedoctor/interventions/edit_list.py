"""Drop, move or add one entry of a variable that holds a list, and keep its other entries."""

import os
import re
from collections.abc import Hashable
from typing import ClassVar, Literal

from .base import BaseIntervention, Cause, Setup

PRELOAD, LIBRARY_PATH, TUNABLES = "LD_PRELOAD", "LD_LIBRARY_PATH", "GLIBC_TUNABLES"
DYLD_LISTS = ("DYLD_INSERT_LIBRARIES", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH")
DYLD_FALLBACK = "DYLD_FALLBACK_LIBRARY_PATH"


def entries_of(variable: str, value: str | None) -> list[str]:
    """Split a variable's value. An empty entry of a path stands for the working folder."""
    if variable == PRELOAD:
        return re.findall(r"[^: ]+", value or "")
    return value.split(os.pathsep) if value else []


class EditList(BaseIntervention, frozen=True, kw_only=True, tag="edit-list"):
    cause: ClassVar[Cause] = "loading"

    variable: str
    given: str  # the user's value
    entry: str
    to: Literal["front", "end"] | None  # null drops it
    number: int = 0  # tells two entries apart that read the same once they are redacted

    def apply(self, setup: Setup) -> None:
        value = setup.env.get(self.variable, self.given)
        entries = [entry for entry in entries_of(self.variable, value) if entry != self.entry]
        if self.to:
            entries.insert(0 if self.to == "front" else len(entries), self.entry)
        setup.env[self.variable] = os.pathsep.join(entries) or None

    def describe(self) -> str:
        if not self.to:
            return f"drop {self.entry or 'the empty entry'} from {self.variable}"
        if self.variable == PRELOAD:
            return f"preload {self.entry}"
        return f"put {self.entry} at the {self.to} of {self.variable}"

    @property
    def key(self) -> Hashable:
        return "edit-list", self.variable, self.entry, self.to, self.number
