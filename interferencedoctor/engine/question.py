"""What a strategy asks of the engine, and what the engine asks of a subject."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..interventions import Variant
from ..model.failure import Failure
from ..model.metrics import Objective
from ..model.scenario import Pattern, Scenario
from ..model.steps import Steps
from ..model.trial import Mode, Trial


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How much running a question is worth."""

    repeats: int = 1  # runs that a screen takes at least
    most_rounds: int = 8  # of runs, or of fresh processes; the first look is always reached
    gives_up_early: bool = False  # if the first pairs of runs show no gain
    # Of workers.
    lengths: tuple[float, ...] = (1,)  # of the first turns, and of each further lot if in doubt
    first_replica: int = 0
    waits_for_quiet: bool = False  # turns that other load made noisy are taken again
    is_brief: bool = False  # a crowd takes one turn in each of its many rounds


@dataclass(frozen=True, kw_only=True)
class Question:
    """Does a variant of the subject do better than the control, by the objective?"""

    subject: str
    purpose: str
    objective: Objective
    control: Variant = ()
    mode: Mode = "unobserved"  # of a screen; a verdict on a program also takes unobserved runs
    effort: Effort = field(default_factory=Effort)
    cpus: int = 2
    failure: Failure | None = None  # the one to cure, or one that the subject has anyway
    shows_fault: Callable[[Trial], bool] | None = None  # a rule's test of a watched trial
    culprit: str | None = None
    # Of a program.
    ends_by_itself: bool = True  # if not, it is cut off, and the clock tells nothing
    is_best_of_many: bool = False  # the variant was chosen by its times, so those do not count
    # Of workers, and of processes that only import.
    scenario: Scenario | None = None
    pattern: Pattern = "lasting"  # of a timing
    healthy: Variant | None = None  # the twin that has no fault
    libraries: tuple[str, ...] = ()
    steps: Steps | None = None  # lines that are to reproduce a finding


@dataclass(frozen=True)
class Round:
    """Variants to be run together. Several replicas stand for one round each."""

    variants: tuple[Variant, ...]
    mode: Mode
    replicas: tuple[int, ...] = (0,)
    length: float = 1  # times the usual number of turns
    cutoff: float | None = None  # seconds after which a run has lost


class Subject(Protocol):
    """What is run. Only the engine calls it."""

    def prepare(self, question: Question, round: Round) -> None:
        """Start whatever the round needs side by side, while nothing is timed."""

    def run(self, question: Question, round: Round) -> Iterable[Trial]:
        """Run a round of one replica, in its order. Give nothing if that is too much at once."""

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        """End whatever was kept for further trials of these variants."""
