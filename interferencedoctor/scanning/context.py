"""What the stages of a scan share: the lab, the record, and what each library does alone."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field

from ..host.interpreter import Interpreter
from ..host.targets import Target
from ..measure.channel import WorkerFailed
from ..measure.lab import Key, Lab, OutOfMemory
from ..measure.stats import NEGLIGIBLE, THRESHOLD
from ..measure.worker import SharedObject
from ..mechanisms.spin import BURNING
from ..model.base import Gap, Severity
from ..model.evidence import Change, Experiment, Failure
from ..model.probe import Probe
from ..model.report import Record
from ..model.scenario import Recipe, Scenario, Step
from ..progress import Progress
from .duel import Table
from .options import ScanOptions

SLOW_START = 1  # seconds
_SLOW_CALL_MS = 4  # a turn holds three calls or more


@dataclass
class Survey:
    """One library, alone in a process."""

    target: Target
    steps: tuple[Step, ...]
    seconds: float = 0
    cpu_seconds: float = 0  # unlike `seconds`, free of a cold disk cache and of the workers started beside it
    answer: float | None = None
    objects: list[SharedObject] = field(default_factory=list)
    changes: list[tuple[Step, Change]] = field(default_factory=list)
    restless: bool = False
    # From a few calls of its first workload.
    call_ms: float = 0
    helpers: int = 0  # threads besides the caller that it keeps
    burn_after_call: float = 0
    pool_owners: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def work(self) -> tuple[str, str] | None:
        return self.target.probe.first_work if Step("use", self.name) in self.steps else None

    @property
    def spins(self) -> bool:
        return self.burn_after_call >= BURNING

    @property
    def slow_to_start(self) -> bool:
        return self.cpu_seconds > SLOW_START

    @property
    def slow_to_time(self) -> bool:
        return self.call_ms > _SLOW_CALL_MS

    @property
    def pin(self) -> tuple[Step, Change] | None:
        return next(((step, change) for step, change in self.changes if change.kind == "mask"), None)

    @property
    def victim_steps(self) -> tuple[Step, ...]:
        """Without a query that would make the library its own culprit."""
        harmful = self.pin and self.pin[0].kind == "query"
        return self.steps[:-1] if harmful else self.steps

    def steps_through(self, last: Step) -> tuple[Step, ...]:
        return self.steps[: self.steps.index(last) + 1]


def company(members: Sequence[tuple[Step, ...]], pins: Container[str], again: bool = True) -> Recipe:
    """Each library takes all its steps. A pin is undone, so that it hides nothing; it is tried by itself.

    With `again`, each works once more when all are loaded.
    """
    steps = [step for own in members for step in (*own, *([Step("restore")] if own[0].library in pins else []))]
    repeats = [step for own in members[:-1] for step in own if again and step.kind == "use"]
    return Recipe((*steps, *repeats))


@dataclass
class Scan:
    options: ScanOptions
    interpreter: Interpreter
    lab: Lab
    record: Record
    progress: Progress
    table: Table
    surveys: dict[str, Survey] = field(default_factory=dict)  # the libraries that work alone
    groups: list[list[str]] = field(default_factory=list)  # orders in which several work in one process
    forked: dict[Key, list[Failure | None]] = field(default_factory=dict)  # outcomes of forks that were made ahead
    crowds: list[tuple[Scenario, Experiment]] = field(default_factory=list)  # not guilty in several processes
    lulls_missed: int = 0  # duels in a row that found no quiet moment

    @property
    def probes(self) -> dict[str, Probe]:
        return {name: target.probe for name, target in self.lab.setup.targets.items()}

    def title(self, name: str) -> str:
        return self.record.environment.title(name)

    def victims(self) -> list[str]:
        """Those with a workload. First come the most telling to lead a finding: parallel, real, cheap and varied."""

        def preference(survey: Survey) -> tuple[bool, bool, bool, int, float]:
            workloads = len(survey.target.probe.workloads)
            return not survey.helpers, survey.slow_to_start, survey.target.is_runtime, -workloads, survey.cpu_seconds

        return [survey.name for survey in sorted(self.timed(), key=preference)]

    def culprits(self) -> list[Survey]:
        """A bare runtime comes after whatever loads it, so that `covered` can fold it in."""
        return sorted(self.surveys.values(), key=lambda each: (each.target.is_runtime, -len(each.objects)))

    def timed(self) -> list[Survey]:
        """Those with a workload. A runtime that nobody named is timed through a library that runs on it."""
        working = [each for each in self.culprits() if each.work]
        pooled = [each.name for each in working if each.helpers]
        return [each for each in working if self.options.libraries or not self.covered(each.name, pooled)]

    def loads(self, name: str, runtime: str) -> bool:
        target = self.surveys[runtime].target
        return target.is_runtime and any(each.path == target.path for each in self.surveys[name].objects)

    def covered(self, name: str, blamed: Iterable[str]) -> bool:
        """Whether a library that is blamed already loads this runtime: one cause is one finding."""
        return any(other != name and self.loads(other, name) for other in blamed)

    def blamed(self, pattern: str) -> list[str]:
        """The culprits that a confirmation has found guilty in this pattern."""
        proved = (each for each in self.record.experiments if (each.stage, each.verdict) == ("confirm", "slower"))
        return [each.culprit for each in proved if each.pattern == pattern and each.culprit in self.surveys]

    def alone(self, name: str) -> Recipe:
        return Recipe(self.surveys[name].victim_steps)

    def in_company(self, order: Sequence[str], again: bool = True) -> Recipe:
        """A quick scan restores the mask after everyone, so that it need not wait to learn who pins."""
        members = [self.surveys[name] for name in order]
        pins = [each.name for each in members if each.pin or (self.options.quick and len(order) > 1)]
        return company([each.steps for each in members], pins, again)

    def skip(self, check: str, reason: str, could_hide: Severity = "error") -> None:
        gap = Gap(check, reason, could_hide)
        if gap not in self.record.skipped:
            self.record.skipped.append(gap)

    def keep(self, experiment: Experiment) -> Experiment:
        """Records it, and with it any doubt that it leaves about a culprit who has not been found guilty."""
        self.record.experiments.append(experiment)
        proved = any(
            (each.stage, each.verdict, each.culprit) == ("confirm", "slower", experiment.culprit)
            and each.pattern.replace("threads", "workers") == experiment.pattern.replace("threads", "workers")
            for each in self.record.experiments
        )
        spinning = experiment.pattern == "alternating" and experiment.after.burn_after_call >= BURNING
        large = bool(experiment.slowdown and experiment.slowdown.ratio >= (NEGLIGIBLE if spinning else THRESHOLD))
        if (
            experiment.verdict != "clear"
            and not proved
            and (large or experiment.stage == "confirm" or experiment.blurred)
        ):
            why = "other processes kept the CPUs busy" if experiment.blurred else "neither confirmed nor ruled out"
            beside = experiment.culprit not in (None, experiment.victim)
            check = experiment.workload + (f" with {self.title(experiment.culprit or '')}" if beside else "")
            hidden = experiment.blurred and experiment.pattern not in ("workers", "threads")
            serious = hidden or experiment.pattern in ("lasting", "quota")
            self.skip(check, f"{experiment.slowdown}: {why}", "error" if serious else "warning")
        return experiment

    def attempt(self, check: str, action: Callable[[], object], could_hide: Severity = "error") -> None:
        """A worker may die under us. Its replacement gets a try, and then the check is a gap."""
        self.progress.status(check[0].upper() + check[1:])
        for last in (False, True):
            try:
                action()
                break
            except WorkerFailed as failed:
                if last:
                    self.skip(check, f"a worker failed: {failed.message}", could_hide)
            except OutOfMemory:
                self.skip(check, "too little free memory for the workers that it needs", could_hide)
                break
            except OSError as error:  # out of processes or descriptors
                self.skip(check, f"cannot start a worker: {error.strerror}", could_hide)
                break
