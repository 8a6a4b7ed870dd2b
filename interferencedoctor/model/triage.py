"""A failing program, run again with one thing changed at a time."""

from typing import Literal

from msgspec import Struct

from .base import Location
from .failure import Failure
from .observations import Change
from .scenario import Remedy

IdeaKind = Literal["start", "state", "order", "absence", "rehearsal", "setting"]


class Idea(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing to change.

    start      Child processes start in another way.
    state      What a step of `libraries` changed for the whole process is put back.
    order      `libraries` are loaded first, in this order.
    absence    `libraries` are not loaded until the program uses them, or cannot be imported at all.
    rehearsal  The failing call is made once before `libraries` are loaded.
    setting    A knob of `libraries` is turned, or a variable of the user's is unset.
    """

    kind: IdeaKind
    libraries: list[str] = []
    remedy: Remedy
    undone: list[Change] = []


class Retry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    idea: Idea | None = None  # null: nothing was changed
    fate: Failure | None = None  # null: it went well
    location: Location | None = None
    called: str | None = None  # the library that the failing line was calling or importing
    used: list[str] = []  # the libraries that the user's own lines brought in
    said: str = ""
    confirming: bool = (
        False  # made after the idea was chosen, so that its luck had no part in the choice
    )
