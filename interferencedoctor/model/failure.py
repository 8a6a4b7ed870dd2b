"""How a process failed."""

import re
from typing import Literal

from msgspec import Struct

from ..exit_codes import ABORTS
from .base import Location
from .loading import LoadError, Mismatch

FailureKind = Literal["error", "crash", "hang", "spin", "flood", "wrong"]
Phase = Literal["start", "import", "use", "query", "code", "restore", "exit", "fork", "program"]

_SIGNAL = re.compile(r"SIG[A-Z0-9]+|STATUS_[A-Z0-9_]+")
# Addresses, counts, paths and generated names differ between two runs that fail in the same way.
_VARYING = re.compile(r"\S*[\d/\\]\S*")


class Failure(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A process or one of its threads raised, crashed, hung, or gave a wrong answer."""

    kind: FailureKind
    message: str  # in the words of the exception, the runtime or the system
    phase: Phase = "program"  # `code` means that the code of a fix failed
    library: str | None = None  # the one that it happened in
    step: str = ""
    stack: list[str] = []  # innermost first
    load: LoadError | None = None
    mismatch: Mismatch | None = None
    # The rest is known only of the user's program.
    pid: int = 0
    in_thread: bool = False  # it ended a thread, and the process went on
    in_child: bool = False  # another Python of the program's had started the process
    libraries: list[str] = []  # on the stack, innermost first
    called: str | None = None  # the library that the user's line was calling or importing
    location: Location | None = None
    estimated: bool = False  # it left no stack, and the location is only where it was last seen
    certain: bool = False  # nothing can end its wait, or it goes round in circles

    @property
    def first_line(self) -> str:
        return self.message.partition("\n")[0][:300]

    @property
    def exact_location(self) -> Location | None:
        return None if self.estimated else self.location

    @property
    def signature(self) -> str:
        """What the failure is, in words that are the same in every run that fails this way."""
        if self.kind in ("hang", "spin"):
            return "hang"
        if self.kind == "crash":
            signal = _SIGNAL.search(self.message)
            name = signal[0] if signal else "crash"
            return "SIGABRT" if name in ABORTS else name
        return " ".join(_VARYING.sub("#", self.first_line).split())

    def is_same_as(self, other: "Failure") -> bool:
        """Compare the signatures, and the lines and files too if both runs could tell them."""
        lines = self.exact_location, other.exact_location
        if all(lines) and lines[0] != lines[1]:
            return False
        if self.load and other.load and self.load.name != other.load.name:
            return False
        return self.signature == other.signature
