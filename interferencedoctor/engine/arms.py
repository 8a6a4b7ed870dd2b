"""Picks the trials that one comparison rests on out of the record's list, and pairs them."""

from collections.abc import Sequence

from ..interventions import Variant
from ..interventions.variants import key_of
from ..model.trial import Mode, Trial
from .question import Question, Round
from .thresholds import FOREIGN_SHARE

TrialPair = tuple[Trial, Trial]  # the control, and the treatment


def trials_with(trials: Sequence[Trial], subject: str, variant: Variant) -> list[Trial]:
    key = key_of(variant)
    own = [trial for trial in trials if trial.subject == subject]
    return [trial for trial in own if key_of(trial.interventions) == key]


def in_mode(trials: Sequence[Trial], mode: Mode) -> list[Trial]:
    return [trial for trial in trials if trial.mode == mode]


def foreign_allowance(cpus: int) -> float:
    """Return how many CPUs' worth of other load still count as quiet."""
    return FOREIGN_SHARE * max(2, cpus)


class Arms:
    def __init__(self, question: Question, trials: Sequence[Trial], variant: Variant) -> None:
        self.question, self.variant = question, variant
        self.everything = [trial for trial in trials if trial.subject == question.subject]
        self.control = self.of(question.control)
        self.treatment = self.of(variant)

    def of(self, variant: Variant) -> list[Trial]:
        return trials_with(self.everything, self.question.subject, variant)

    def pairs(self, mode: Mode) -> list[TrialPair]:
        """Pair each trial of the treatment with the control of its round, or the last before it.

        A later trial never changes a pair, so a verdict stands while other variants are tried.
        """
        unpaired = in_mode(self.control, mode)
        pairs = []
        for trial in in_mode(self.treatment, mode):
            earlier = [control for control in unpaired if control.round <= trial.round]
            if earlier:
                pairs.append((earlier[-1], trial))
                unpaired = unpaired[len(earlier) :]
        return pairs

    def next_pair(self, mode: Mode) -> Round:
        """Return the round that adds a pair. The first may use a control that has been run."""
        if in_mode(self.control, mode) and not in_mode(self.treatment, mode):
            return self.treatment_alone(mode)
        return Round((self.question.control, self.variant), mode)

    def treatment_alone(self, mode: Mode) -> Round:
        return Round((self.variant,), mode, (self.next_replica,))

    @property
    def next_replica(self) -> int:
        return self.question.effort.first_replica + len(self.treatment)

    @property
    def fault_remains(self) -> bool:
        """Whether the rule still sees its fault in most of the watched trials."""
        shows_fault = self.question.shows_fault
        watched = [trial for trial in self.treatment if trial.is_watched]
        if not shows_fault or not watched:
            return False
        return 2 * sum(map(shows_fault, watched)) >= len(watched)
