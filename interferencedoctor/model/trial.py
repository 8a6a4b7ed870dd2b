"""One run of a subject with some interventions in place. It holds facts, and no verdict."""

from typing import Literal

from msgspec import Struct

from ..interventions import Variant
from .failure import Failure
from .loading import Swap
from .metrics import Metrics, Work
from .observations import Change, Overlap
from .scenario import Scenario
from .timing import Block, Conditions
from .watch import Watch

# `observe` fills the record. Only `confirm` comes after a choice, so that luck had no part in it.
TrialPhase = Literal["observe", "search", "confirm"]
Mode = Literal[
    "unobserved",  # the program with only the fix inside; this settles failure and time
    "observed",  # as plain `run` watches it; or a scan's worker that reports its steps
    "traced",  # with its lines timed, and a crash held for its stack
    "victim",  # a worker's turns at the victim's workload
    "culprit",  # its turns at the culprit's own
]
PROGRAM = "program"  # the subject of every run of the user's program


class Trial(Struct, kw_only=True, omit_defaults=True):
    subject: str  # only trials of one subject are compared
    purpose: str = ""  # what it was run for: the id of a finding, or the name of a search
    interventions: Variant = ()
    phase: TrialPhase = "search"
    mode: Mode = "unobserved"
    round: int = 0  # trials of one round were run in turns, or one right after the other
    replica: int = 0  # of workers: trials of one replica come from the same processes
    metrics: Metrics = Metrics()
    failure: Failure | None = None
    side_failures: list[Failure] = []  # exceptions in threads and children, which it survived
    cut_short: bool = False  # it was stopped once it had lost
    work: Work = Work()
    # What was observed of a program.
    watch: Watch | None = None
    changes: list[Change] = []
    swaps: list[Swap] = []  # if it went well where the first run had failed
    # Of a worker's turns.
    blocks: list[Block] = []
    conditions: Conditions | None = None
    # Of a process that only loads some libraries.
    libraries: list[str] = []
    scenario: Scenario | None = None  # kept if it failed
    overlaps: list[Overlap] = []
    speaker: str = ""  # the runtime among whose constants the failure's message was found

    @property
    def is_watched(self) -> bool:
        return self.mode in ("observed", "traced")
