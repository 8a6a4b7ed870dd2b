"""Runs every trial: it shuffles them, reuses those that were made, keeps the budget and records."""

import contextlib
import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..errors import OutOfTime
from ..interventions import Variant
from ..interventions.variants import describe, key_of, unique
from ..model.record import Record
from ..model.timing import Pair
from ..model.trial import PROGRAM, Mode, Trial, TrialPhase
from ..progress import Progress
from ..words import count
from . import stats
from .arms import in_mode, trials_with
from .budget import Budget
from .by_failure import fails
from .by_turns import is_noisy
from .compare import compare
from .comparison import Comparison
from .question import Question, Round, Subject
from .thresholds import QUIET_TRIES, RECURRENCES, REPEATS

_DOING = {"search": "trying", "confirm": "confirming"}
_AS_IT_IS = {"observed": "as it is", "traced": "with its lines traced"}
_MOST_MISSED_QUIET = 4  # rounds in a row that found no quiet period; later ones wait less long


def _merged(rounds: list[Round]) -> Round | None:
    """Return one round for several variants that ask for the same, so that they share a control."""
    first = rounds[0]
    if any(replace(other, variants=first.variants) != first for other in rounds):
        return None
    variants = unique(variant for round in rounds for variant in round.variants)
    return replace(first, variants=tuple(variants))


class Engine:
    """Adds each trial to the record as it ends, so that Ctrl-C keeps what has been tried."""

    def __init__(
        self, subject: Subject, record: Record, budget: Budget, progress: Progress
    ) -> None:
        self.record, self._subject = record, subject
        self._budget, self._progress = budget, progress
        self._random = random.Random(record.seed)
        self._rounds = itertools.count(1)
        self._to_reverse: dict[object, list[int]] = {}  # orders that await their mirror image
        self._seconds: dict[Mode, float] = {}  # that a run of the subject as it is takes
        self._keeps_time_back = self._has_lead = False
        self._before_search = 0  # trials
        self._missed_quiet = 0

    def compare(
        self, question: Question, variant: Variant, phase: TrialPhase = "confirm"
    ) -> Comparison:
        """Compare on the trials so far, and run nothing."""
        return compare(question, self.record.trials, variant, phase)

    def screen(self, question: Question, variant: Variant) -> Comparison:
        """Get a lead from as few trials as will give one."""
        (comparison,) = self._settle(question, [variant], "search")
        self._has_lead = self._has_lead or comparison.verdict == "better"
        return comparison

    def confirm(
        self, question: Question, variants: Sequence[Variant], keeps_workers: bool = False
    ) -> list[Comparison]:
        """Run the variants beside their control until more trials would change no verdict."""
        comparisons = self._settle(question, variants, "confirm")
        if not keeps_workers:
            self.release(question, variants)
        return comparisons

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        self._subject.release(question, variants)

    def run_once(
        self, question: Question, variants: Sequence[Variant] = ((),), phase: TrialPhase = "search"
    ) -> list[Trial]:
        """Make one round, for what it shows and not for a verdict."""
        effort = question.effort
        round = Round(tuple(variants), question.mode, (effort.first_replica,), effort.lengths[0])
        return self._run(question, round, phase)

    def fails_again(self, question: Question) -> bool:
        """Tell whether the control fails in any of a few runs in the question's mode."""
        made = trials_with(self.record.trials, question.subject, question.control)
        earlier = in_mode(made, question.mode)
        outcomes = itertools.chain(earlier, self._repeated(question, question.control))
        runs = max(RECURRENCES, len(earlier))
        return any(fails(question, trial) for trial in itertools.islice(outcomes, runs))

    def repeat(self, question: Question, variant: Variant = ()) -> list[Trial]:
        """Run a variant again in fresh processes, since what was seen once may be luck."""
        return list(itertools.islice(self._repeated(question, variant), REPEATS))

    def fails_every_time(self, question: Question, variant: Variant = ()) -> bool:
        return all(fails(question, trial) for trial in self.repeat(question, variant))

    def announce_budget(self) -> None:
        """Say how many more runs will fit."""
        seconds = self._seconds.get("unobserved") or max(self._seconds.values(), default=0)
        left = max(self._budget.left, 0)
        if seconds and left < math.inf:
            runs = count(int(left / seconds), "more run")
            self._progress.say(
                f"A run takes {seconds:.1f} s, so the {left:.0f} s left of --budget allow {runs}."
            )

    @contextlib.contextmanager
    def leaving_time_to_confirm(self) -> Iterator[None]:
        """End a search, once it has a lead, while a first look and one more pair still fit."""
        self._keeps_time_back, self._has_lead = True, False
        self._before_search = len(self.record.trials)
        try:
            with contextlib.suppress(OutOfTime):
                yield
        finally:
            self._keeps_time_back = False

    def _repeated(self, question: Question, variant: Variant) -> Iterator[Trial]:
        for replica in itertools.count(1):
            yield from self._run(question, Round((variant,), question.mode, (replica,)), "search")

    def _settle(
        self, question: Question, variants: Sequence[Variant], phase: TrialPhase
    ) -> list[Comparison]:
        while True:
            comparisons = [self.compare(question, variant, phase) for variant in variants]
            rounds = [comparison.next_round for comparison in comparisons if comparison.next_round]
            if not rounds:
                return comparisons
            shared = _merged(rounds) if len(rounds) > 1 else None
            if not (shared and self._run(question, shared, phase)):
                for round in rounds:
                    self._run(question, round, phase)

    def _run(self, question: Question, round: Round, phase: TrialPhase) -> list[Trial]:
        self._check_budget(round)
        self._show(question, round, phase)
        self._subject.prepare(question, round)
        trials = []
        for replica in round.replicas:
            number = next(self._rounds)
            single = replace(round, variants=self._shuffled(round), replicas=(replica,))
            began = self._budget.clock()
            for trial in self._in_a_quiet_period(question, single):
                trial.purpose, trial.phase = question.purpose, phase
                trial.round, trial.replica = number, replica
                self.record.trials.append(trial)
                trials.append(trial)
                ended = self._budget.clock()
                if not trial.interventions and not question.scenario:
                    self._seconds[round.mode] = ended - began
                began = ended
        return trials

    def _shuffled(self, round: Round) -> tuple[Variant, ...]:
        """Every second round mirrors the one before, so that a place in the order gains nothing."""
        kind = round.mode, *map(key_of, round.variants)
        order = self._to_reverse.pop(kind, [])[::-1]
        if not order:
            places = range(len(round.variants))
            order = self._to_reverse[kind] = self._random.sample(places, len(places))
        return tuple(round.variants[place] for place in order)

    def _in_a_quiet_period(self, question: Question, round: Round) -> Iterator[Trial]:
        """Turns are short, so those that other load made noisy are thrown away and taken again."""
        if not question.effort.waits_for_quiet or round.mode != "victim":
            yield from self._subject.run(question, round)
            return
        tries = QUIET_TRIES if self._missed_quiet < _MOST_MISSED_QUIET else 2
        self._missed_quiet += 1
        for attempt in range(tries):
            longer = replace(round, length=round.length + 1) if attempt > 1 else round
            trials = list(self._subject.run(question, longer))
            if not trials or not _is_noisy(trials[0], question.cpus):
                self._missed_quiet = 0
                break
        yield from trials

    def _check_budget(self, round: Round) -> None:
        if not self._seconds:  # a first run is always begun, and workers keep the deadline too
            return
        runs = len(round.variants)
        if self._keeps_time_back and self._has_lead:
            runs += 2 * (stats.FIRST_LOOK + 1)
            if len(self.record.trials) - self._before_search >= self._budget.search_runs:
                raise OutOfTime
        seconds = self._seconds.get(round.mode) or min(self._seconds.values())
        if runs * seconds > self._budget.left:
            raise OutOfTime

    def _show(self, question: Question, round: Round, phase: TrialPhase) -> None:
        if question.subject != PROGRAM:  # other trials are brief, and their stages are named
            return
        made = sum(trial.subject == question.subject for trial in self.record.trials)
        tried = [variant for variant in round.variants[::-1] if variant]
        text = _AS_IT_IS.get(round.mode, "as it is, with no observer")
        if tried:
            text = f"{_DOING[phase]} {describe(tried[0])}"
        if self._budget.left < math.inf:
            text += f" ({max(self._budget.left, 0):.0f} s left)"
        self._progress.status(f"Run {made + 1}: {text}")


def _is_noisy(healthy: Trial, cpus: int) -> bool:
    """Workers give the trial of the healthy twin first."""
    demand = healthy.conditions.demand if healthy.conditions else 0
    pair = Pair(healthy.blocks, [], healthy.metrics.foreign, demand)
    return bool(healthy.blocks) and is_noisy(pair, cpus)
