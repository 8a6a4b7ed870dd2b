"""What the judge makes of a record."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from .base import Interval, Location, Severity
from .failure import FailureKind
from .observations import Change
from .scenario import USAGE_PATTERNS, Remedy, Scenario
from .timing import Timing
from .tuning import Gain

Verdict = Literal["slower", "clear", "inconclusive"]
Status = Literal["verified", "partial", "ineffective", "harmful", "untested"]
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
        """Proved; or the one screen of a usage pattern that the state gave away, which alone keeps its scenario."""
        return self.proved or (self.verdict == "slower" and self.scenario is not None)

    @property
    def timing(self) -> Timing:
        return Timing(**{name: getattr(self, name) for name in Timing.__struct_fields__})


class ExplainedFailure(Struct, frozen=True, kw_only=True):
    """`together`: each library works alone. `program`: in the user's program, whose reruns may show a `cause`."""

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
    cause: Literal["clash", "state", "setting", "memory", "cuda"] | None = None
    undone: list[Change] = []  # the state

    @property
    def summary(self) -> str:
        return VERBS[self.kind]


class Fix(Remedy, frozen=True, kw_only=True):
    """A remedy, and what came of trying it. `code` is `first` and `then` as one text to paste."""

    code: str | None = None
    status: Status = "untested"
    result: str = ""
    slowdown: Interval | None = None  # the victim with the fix, over the unfixed control
    cost: float | None = None  # the culprit's own work with the fix, over without
    samples: list[float] = []  # milliseconds

    def __post_init__(self) -> None:
        if self.code is None:
            later = self.then and f"{_THEN}{self.after_step}:\n{self.then}"
            force_setattr(self, "code", "\n".join(filter(None, [self.first, later])) or None)
        elif (
            not self.has_code
        ):  # as the first release saved a fix, and as callers of the API make one
            first, _, later = self.code.partition(_THEN)
            step, _, then = later.partition("\n")
            for name, text in {
                "first": first.strip(),
                "after_step": step.removesuffix(":"),
                "then": then,
            }.items():
                force_setattr(self, name, text)

    @property
    def is_costly(self) -> bool:
        return (self.cost or 1) >= NOTICEABLE_COST

    @property
    def remedy(self) -> Remedy:
        return Remedy(**{name: getattr(self, name) for name in Remedy.__struct_fields__})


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
    accepted: str | None = None  # why it does not count at the gate: ignored, or in the baseline

    def __post_init__(self) -> None:
        self.evidence = list(dict.fromkeys(self.evidence))

    @property
    def needs_usage(self) -> bool:
        """A scan's warning that concerns only a program which alternates calls, has several workers, or forks."""
        staged = self.scenario and self.scenario.kind in (*USAGE_PATTERNS, "fork")
        return bool(staged) and self.severity == "warning"


class Cure(Struct, frozen=True, kw_only=True):
    """The smallest set of fixes, and what came of trying them together."""

    fixes: list[Fix]
    status: Literal["verified", "partial", "untested"]
    cures: list[str]  # ids of findings
    remains: list[str] = []
    gain: Gain | None = None  # of the whole program
