"""The result of comparing a treatment with its control, and the status of a fix that follows."""

from dataclasses import dataclass, field
from typing import Literal

from ..model.base import Interval
from ..model.failure import Failure
from ..model.findings import Runs, Status
from ..model.metrics import Gain
from ..model.timing import Pair
from .question import Round

Verdict = Literal["better", "same", "worse", "different failure", "unknown"]


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    reason: str = ""  # for the user
    next_round: Round | None = None  # null once more trials would not change the verdict
    is_tried: bool = True
    effect: Interval | None = None  # the control's cost over the treatment's
    fault_remains: bool = False
    may_cost: bool = False  # it gains, but the whole is not shown to be no slower
    failure: Failure | None = None  # of the treatment
    remaining: Interval | None = None  # the treatment's cost over the healthy twin's
    culprit_cost: float | None = None  # of the culprit's own work: with the treatment over without
    whole: Gain | None = None  # the program from start to end
    runs: Runs | None = None  # what `effect` comes from, for a program
    is_noisy: bool = False
    pairs: list[Pair] = field(default_factory=list)  # what `effect` comes from, treatment first

    @property
    def is_settled(self) -> bool:
        return self.next_round is None

    @property
    def could_not_apply(self) -> bool:
        """Whether the treatment's own code raised, or its packages could not be installed."""
        return bool(self.failure and self.failure.phase == "code")

    @property
    def is_cure(self) -> bool:
        return self.status == "verified"

    @property
    def shows_no_harm(self) -> bool:
        """Whether the cause is gone, and that is shown to gain nothing."""
        return self.verdict == "same" and bool(self.effect) and not self.fault_remains

    @property
    def status(self) -> Status:
        """docs/measuring.md says what each status means. This is the only place that gives one."""
        if not self.is_tried:
            return "untested"
        if self.verdict == "better" and (self.fault_remains or self.may_cost):
            return "partial"
        return _STATUSES[self.verdict]


_STATUSES: dict[Verdict, Status] = {
    "better": "verified",
    "same": "ineffective",
    "worse": "harmful",
    "different failure": "partial",
    "unknown": "inconclusive",
}
