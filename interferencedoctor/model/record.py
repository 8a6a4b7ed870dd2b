"""The record of an examination: all that was seen, and no verdict.

The report is a pure function of it.
"""

from typing import Literal

from msgspec import Struct, field

from ..interventions import Variant
from .costs import Line, Program
from .coverage import Coverage
from .host import Environment, FileClash, Host, PinnedCaller
from .loading import LoadError, Mismatch, OpenMPLink
from .observations import Binding, Change, Overlap, Thread
from .profile import Profile
from .scenario import MOST_CALLERS, Pattern, Scenario
from .searches import Bisection, Tuning
from .steps import Steps
from .timing import Conditions
from .trial import Trial
from .watch import Watch

Command = Literal["scan", "run", "tune", "bisect", "attach", "read-profile"]


class Timing(Struct, frozen=True, kw_only=True):
    """One victim's workload with and without a culprit.

    A scan's has trials. One that is `observed` was seen in a program, and has none.
    """

    pattern: Pattern
    stage: Literal["screen", "confirm", "observed"]
    culprit: str | None  # null: all the `suspects` at once
    victim: str | None
    workload: str
    decodes: bool = False  # the workload is the decoding of a video or an image
    trigger: str = ""
    suspects: list[str] = []
    before: Conditions | None = None
    after: Conditions = Conditions()
    subject: str = ""  # of its trials
    treatment: Variant = ()  # of those among them that have the culprit
    scenario: Scenario | None = None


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
    mismatches: list[Mismatch] = []  # that a scan read from the installed files
    openmp_links: list[OpenMPLink] = []  # likewise
    threads: list[Thread] = []
    lines: list[Line] = []
    bindings: list[Binding] = []
    unfound: list[LoadError] = []  # the loads that failed in a failing program, caught or not
    twins: list[Overlap] = []  # shared objects of one name that two packages each bring
    watch: Watch | None = None
    trials: list[Trial] = []  # in the order that they were run
    combination: list[Variant] = []  # the fixes that were chosen to be tried together
    tuning: Tuning | None = None
    bisection: Bisection | None = None
    steps: list[Steps] = []  # the shortest that were found for each finding
    pinned_caller: PinnedCaller | None = None  # of a scan

    @property
    def has_more_workers_than_tried(self) -> bool:
        """Whether the declared workers have a smaller thread budget than a scan's crowd has."""
        return self.host.thread_budget(self.workers or 1) < self.host.thread_budget(MOST_CALLERS)

    def trials_for(self, purpose: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.purpose == purpose]


class Record(Examination, kw_only=True):
    timings: list[Timing] = []

    def census(self) -> dict[str, int]:
        """Count the observations, so that a record which has lost some cannot pass for whole."""
        watch = self.watch or Watch()
        counts = {
            "checks": len(self.coverage.planned) + len(self.coverage.missed),
            "libraries": len(self.environment.libraries) + len(self.environment.runtimes),
            "changes": len(self.changes),
            "clashes": len(self.clashes) + len(self.mismatches) + len(self.openmp_links),
            "timings": len(self.timings),
            "trials": len(self.trials),
            "blocks": sum(len(trial.blocks) for trial in self.trials),
            "processes": len(watch.processes),
            "pools": len(watch.pools),
            "loads": sum(1 + len(window.loads) for window in watch.windows),
            "sites": sum(1 + len(site.timings) for site in watch.sites),
            "hits": sum(1 + len(hit.shares) for site in watch.sites for hit in site.hits),
            "failures": len(watch.failures),
            "searches": bool(self.tuning) + bool(self.bisection),
            "rows": len(self.profile.rows) + 1 if self.profile else 0,
        }
        return {kind: number for kind, number in counts.items() if number}
