"""What the judge makes of a record."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from ..interventions import SetVariable
from ..interventions.base import Anchor, Setup, Snippet, last_call
from .base import Interval, Location, Severity
from .failure import FailureKind
from .loading import LoadError, Mismatch, Swap
from .metrics import Gain, Metric, Resource
from .observations import Change
from .record import Timing
from .scenario import USAGE_PATTERNS, Scenario
from .timing import Pair

Verdict = Literal["slower", "clear", "inconclusive"]
Status = Literal["verified", "partial", "ineffective", "harmful", "inconclusive", "untested"]
FailureCause = Literal[
    "clash",  # of libraries that each work alone
    "state",  # that a library changed
    "setting",  # one cures it, and it is not known why
    "threads",  # the system refused to start a thread, and a smaller pool cures it
    "memory",  # of a GPU
    "cuda",  # it was started before a fork
    "loader",  # it refused a file
    "files",  # a cured run loads other ones
    "symbols",  # the executable's or a preload's answer those of a library
    "versions",  # of two packages, which do not go together
    "overwritten",  # two packages own the same files
    "variable",  # of the user's
]
LOOK_ALIKES = ("warm-up", "deferred-work", "small-calls", "hot-spot", "unaccounted-time")
VERBS: dict[FailureKind, str] = {
    "error": "fails",
    "crash": "crashes",
    "hang": "hangs",
    "spin": "never returns",
    "flood": "floods its output",
    "wrong": "gives another answer",
}
NOTICEABLE_COST = 1.1
_THEN = "# ... then, right after "


class Experiment(Timing, frozen=True, kw_only=True):
    """A timing with its verdict."""

    verdict: Verdict
    pairs: list[Pair] = []  # its trials, by the processes that took turns
    slowdown: Interval | None = None
    before_ms: float | None = None
    after_ms: float | None = None
    tail_ms: tuple[float, float] | None = None  # 99th percentile, before and after
    blurred: bool = False
    location: Location | None = None
    victim_location: Location | None = None

    @property
    def ratio(self) -> float:
        return self.slowdown.ratio if self.slowdown else 1

    @property
    def proved(self) -> bool:
        return self.verdict == "slower" and self.stage != "screen"

    @property
    def accuses(self) -> bool:
        """Whether it is proved, or is the one screen of a usage pattern that the state gave away.

        No other screen keeps its scenario.
        """
        return self.proved or (self.verdict == "slower" and self.scenario is not None)

    @property
    def timing(self) -> Timing:
        return Timing(**{name: getattr(self, name) for name in Timing.__struct_fields__})


class ExplainedFailure(Struct, frozen=True, kw_only=True):
    """A failure, with what trials have shown of it.

    In the context `together`, each library works alone. In `program`, it happened in the user's
    program, whose trials may show a `cause`.
    """

    context: Literal["alone", "together", "fork", "program"] = "alone"
    kind: FailureKind
    library: str | None  # whose step failed
    step: str
    at_exit: bool = False
    message: str
    stack: list[str] = []  # innermost first
    libraries: list[str] = []  # the smallest set, in the order that fails
    working_order: list[str] | None = None
    orders_tried: int = 0
    speaker: str = ""  # the runtime whose words the message is
    evidence: list[str] = []
    scenario: Scenario | None = None
    location: Location | None = None
    certain: bool = False  # of a hang: nothing can end it
    cause: FailureCause | None = None
    undone: list[Change] = []  # the state
    variables: list[str] = []  # the user's, whose removal cures it
    load: LoadError | None = None
    mismatch: Mismatch | None = None
    swaps: list[Swap] = []  # between the failing run and a cured one

    @property
    def summary(self) -> str:
        return VERBS[self.kind]


class Runs(Struct, frozen=True, kw_only=True):
    """What each run of a program measured, without and with a fix. Times are in milliseconds."""

    metric: Metric
    before: list[float]
    after: list[float]


class Fix(Struct, frozen=True, kw_only=True):
    """A change as the user makes it, and what came of trying it."""

    env: dict[str, str | None] = {}  # null unsets
    first: str = ""  # code that runs before the program's own
    then: str = ""  # code that runs right after the culprit's step
    after_step: str = ""
    after_library: str | None = None
    after_line: Location | None = None
    command: str | None = None  # a shell command, for what neither variables nor code can do
    # Changes for the user to make by hand, which `note` describes.
    postponed: list[str] = []  # packages to import only when they are first used
    dropped: list[str] = []  # arguments to take off the command
    edits: list[str] = []  # to the source or the command, in words
    pins: list[str] = []  # lines for a requirements file
    label: str = ""  # all but the variables and the command, in a few words
    note: str = ""
    usual: bool = False  # it is commonly advised
    budget: bool = False  # it limits threads by design
    code: str | None = None  # `first` and `then` as one text to paste
    status: Status = "untested"
    result: str = ""
    slowdown: Interval | None = None  # the victim with the fix, over the unfixed control
    cost: float | None = None  # the culprit's own work with the fix, over without
    samples: list[float] = []  # of a scan's calls with it, in milliseconds
    runs: Runs | None = None  # of a program

    def __post_init__(self) -> None:
        if self.code is None:
            later = self.then and f"{_THEN}{self.after_step}:\n{self.then}"
            force_setattr(self, "code", "\n".join(filter(None, [self.first, later])) or None)
        elif not self.has_code:  # a caller of the API gives only `code`
            first, _, later = self.code.partition(_THEN)
            step, _, then = later.partition("\n")
            force_setattr(self, "first", first.strip())
            force_setattr(self, "after_step", step.removesuffix(":"))
            force_setattr(self, "then", then)

    @property
    def has_code(self) -> bool:
        return bool(self.first or self.then)

    @property
    def by_hand(self) -> list[str]:
        """What it changes that neither variables, code nor a command can."""
        return [*self.postponed, *self.dropped, *self.edits]

    @property
    def setup(self) -> Setup:
        """Its variables and its code, as a trial has them."""
        anchor = Anchor(self.after_step, self.after_library, self.after_line) if self.then else None
        return Setup(dict(self.env), {"": Snippet(anchor, [self.first], [self.then])})

    @property
    def is_costly(self) -> bool:
        return (self.cost or 1) >= NOTICEABLE_COST

    @property
    def hazard(self) -> str:
        """How it could break a program that works, and that it was not tried on."""
        if "set_start_method" in self.first:
            return (
                "spawning breaks a program with no `__main__` guard, "
                "or whose tasks cannot be pickled"
            )
        if "PYTHON_GIL" in self.env:
            return (
                "the library may not be safe without the GIL, "
                "and a usual Python will not start with that variable"
            )
        return ""

    @property
    def name(self) -> str:
        """The fix in a few words, for where nobody should paste it."""
        variables = [SetVariable(variable=name, value=value) for name, value in self.env.items()]
        settings = " ".join(variable.describe() for variable in variables)
        code = self.label or last_call(f"{self.first}\n{self.then}")
        return "; ".join(filter(None, [settings, code, self.command])) or self.note

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same change, whatever came of it."""
        variables = tuple(sorted(self.env.items()))
        return variables, self.first, self.then, self.after_step, self.command, *self.by_hand


class Measurement(Struct, frozen=True, kw_only=True):
    """One row of a finding. The samples are a spread of the raw ones, for plots."""

    victim: str | None
    workload: str
    before_ms: float | None
    after_ms: float | None
    slowdown: Interval | None
    basis: str = ""
    location: Location | None = None
    before_samples: list[float] = []
    after_samples: list[float] = []


class Finding(Struct, kw_only=True):
    id: str
    mechanism: str
    severity: Severity
    culprit: str | None
    victims: list[str] = []
    slowdown: Interval | None = None
    location: Location | None = None
    fixes: list[Fix] = []
    title: str = ""
    trigger: str = ""
    measurements: list[Measurement] = []
    evidence: list[str] = []
    advice: list[str] = []
    suspects: list[str] = []
    stack: list[str] = []
    scenario: Scenario | None = None
    fails: bool = False  # it is about the failure of the user's program
    wastes: Resource | None = None  # what whole runs must show it to cost, if only they can
    accepted: str | None = None  # why it does not count at the gate: ignored, or in the baseline

    def __post_init__(self) -> None:
        self.evidence = list(dict.fromkeys(self.evidence))

    @property
    def needs_usage(self) -> bool:
        """Whether it concerns only a program that alternates calls, has workers, or forks."""
        staged = self.scenario and self.scenario.kind in (*USAGE_PATTERNS, "fork")
        return bool(staged) and self.severity == "warning"


class Cure(Struct, frozen=True, kw_only=True):
    """The smallest set of fixes, and what came of trying them together."""

    fixes: list[Fix]
    status: Literal["verified", "partial", "inconclusive", "untested"]
    cures: list[str]  # ids of findings
    remains: list[str] = []
    gain: Gain | None = None  # of the whole program
