"""The record of an examination: all that was seen, and no verdict. The report is a pure function of it."""

from typing import Literal

from msgspec import Struct, field

from .bisection import Bisection
from .costs import Line, Program
from .coverage import Coverage
from .failure import Failure
from .host import Environment, FileClash, Host
from .observations import Attempt, Binding, Change, Overlap, Thread
from .profile import Profile
from .scenario import MOST_CALLERS, Remedy
from .timing import Block, Pair, Timing
from .triage import Retry
from .tuning import Reading, Tuning
from .watch import Watch

Command = Literal["scan", "run", "tune", "bisect", "attach", "read-profile"]


class Round(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One process or run with a remedy in place. Where the fault is a slowdown, it is timed beside others."""

    fate: Failure | None = None
    changes: list[Change] = []
    watch: Watch | None = None
    # The victim's calls: without the culprit, with it, and with it and the remedy.
    control: list[Block] = []
    treatment: list[Block] = []
    fixed: list[Block] = []
    foreign: float = 0
    demand: float = 0
    # In these the control is without the remedy, and the treatment with it.
    culprit: Pair | None = None  # the culprit's own work
    whole: Pair | None = None  # all of a program's repeated lines
    readings: tuple[Reading, Reading] | None = None  # the program from start to end


class Trial(Struct, kw_only=True):
    """Remedies tried against one finding."""

    finding: str
    remedies: list[Remedy]
    combined: bool = False  # each of the remedies has cured some finding by itself
    rounds: list[Round] = []


class Examination(Struct, kw_only=True):
    """What a record and its report have in common."""

    command: Command = "scan"
    tool_version: str = ""
    created: str = ""
    seconds: float = 0
    seed: int = 0
    quick: bool = False
    thorough: bool = True  # false for a scan that settles usage patterns from state and a screen
    workers: int | None = None
    processes_started: int = 0
    host: Host = field(default_factory=Host)
    environment: Environment = field(default_factory=Environment)
    program: Program | None = None
    profile: Profile | None = None
    coverage: Coverage = field(default_factory=Coverage)
    changes: list[Change] = []
    clashes: list[FileClash] = []
    threads: list[Thread] = []
    lines: list[Line] = []
    attempts: list[Attempt] = []
    bindings: list[Binding] = []
    twins: list[Overlap] = []  # shared objects of one name that two packages each bring
    watch: Watch | None = None
    retries: list[Retry] = []
    fix_trials: list[Trial] = []
    combination: list[Remedy] = []  # the set that was chosen to be tried together
    tuning: Tuning | None = None
    bisection: Bisection | None = None

    @property
    def has_more_workers_than_tried(self) -> bool:
        return (self.workers or 0) > MOST_CALLERS


class Record(Examination, kw_only=True):
    timings: list[Timing] = []

    def census(self) -> dict[str, int]:
        """How many observations it holds, so that a record which has lost some cannot pass for a whole one."""
        watch = self.watch or Watch()
        pairs = [pair for timing in self.timings for pair in timing.pairs]
        kinds: dict[str, int] = {
            "checks": len(self.coverage.planned) + len(self.coverage.missed),
            "libraries": len(self.environment.libraries) + len(self.environment.runtimes),
            "changes": len(self.changes),
            "clashes": len(self.clashes),
            "attempts": len(self.attempts),
            "timings": len(self.timings),
            "blocks": sum(len(pair.control) + len(pair.treatment) for pair in pairs),
            "processes": len(watch.processes),
            "pools": len(watch.pools),
            "loads": sum(1 + len(window.loads) for window in watch.windows),
            "sites": sum(1 + len(site.timings) for site in watch.sites),
            "hits": sum(1 + len(hit.shares) for site in watch.sites for hit in site.hits),
            "endings": len(watch.failures),
            "runs": len(self.tuning.runs) + 1 if self.tuning else 0,
            "retries": len(self.retries),
            "mixes": len(self.bisection.mixes) + 1 if self.bisection else 0,
            "rows": len(self.profile.rows) + 1 if self.profile else 0,
        }
        return {kind: number for kind, number in kinds.items() if number}
