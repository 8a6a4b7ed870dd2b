"""Facts about processes: what a step changed, what its threads did, and how it ended."""

from typing import Literal

from msgspec import Struct

from ..symbols import short_symbol
from ..words import file_name, listed, stem
from .base import Location, Mask
from .scenario import Scenario

ChangeKind = Literal[
    "mask", "escape", "float", "variable", "signal", "dlopen", "locale",
    "count", "threads", "runtime", "restless",
    "inherited",  # the owner's threads started in another float mode than the default, and keep it
    "gil",  # a free-threaded Python turned it on
    "cuda",  # it was started, which a forked child cannot do again
    # The MB that the process holds on the GPU whose number is the subject; from 0, a new context.
    "device",
    "card",  # the same, estimated from all that is in use there
]  # fmt: skip


class Change(Struct, frozen=True, kw_only=True):
    """One step changed something that the whole process shares."""

    kind: ChangeKind
    subject: str = ""  # the variable, signal, runtime, or library whose thread count changed
    before: str | None = None
    after: str | None = None
    owner: str | None = None  # null: the user's own code, unless `untraced`
    # It came from somewhere inside the libraries, or was seen only from outside.
    untraced: bool = False
    step: str = ""
    imported: str | None = None  # the module, if the step is an import
    chain: list[str] = []  # packages being imported at the time, outermost first
    location: Location | None = None
    estimated: bool = False  # the location is the likeliest of some lines that were only sampled
    lines: tuple[int, int] | None = None  # the first and the last of those
    at: float | None = None  # seconds since the program started
    pid: int | None = None
    scenario: Scenario | None = None


class Thread(Struct, frozen=True, kw_only=True):
    process: str
    tid: int
    name: str
    pool: str  # the step that created it, or its group where that is unknown
    mask: Mask
    # Shares of one CPU over the time watched.
    busy: float = 0
    waiting: float = 0
    idle_burn: float | None = None
    forced_switches: int = 0


class Overlap(Struct, frozen=True):
    """Two libraries' shared objects that share some symbols or, with none listed, a name."""

    libraries: tuple[str, str]
    paths: tuple[str, str]
    symbols: list[str] = []


class Binding(Struct, frozen=True, kw_only=True):
    """Symbols that a package has itself, but that the loader answered from another's copy."""

    package: str
    version: str
    own_file: str
    lender: str | None  # null: the file is in no package
    lender_version: str | None
    lender_file: str
    count: int
    symbols: list[str]  # the first few
    brought_by: str | None = None  # the executable or the preload that had loaded `lender_file`

    def __str__(self) -> str:
        lender = f"{self.lender} {self.lender_version}" if self.lender else "the system"
        named = listed(list(map(short_symbol, self.symbols[:2])))
        taken = f"{self.count} symbols, such as {named}," if self.count > 2 else named
        theirs, own = file_name(self.lender_file), file_name(self.own_file)
        source = f"the executable {theirs}" if theirs == self.brought_by else f"{lender}'s {theirs}"
        files = f"{source}, and not from its own {'copy' if own == theirs else own}"
        sentence = f"{self.package} {self.version} takes {taken} from {files}"
        is_a_dependency = self.brought_by not in (None, theirs, stem(theirs))
        return f"{sentence}; {self.brought_by} links to that file" if is_a_dependency else sentence
