"""Finds the smallest set of settings under which a program runs best. docs/tune.md describes the steps."""

import contextlib
import random
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from ..engine import stats
from ..model.record import Record
from ..model.scenario import Remedy
from ..model.tuning import Run, Setting, Tuning
from ..progress import Progress
from ..rules import gains
from ..rules.settings import conflict
from ..rules.thresholds import LOST, SEEMS_BETTER
from ..rules.tuning import confirmation, has_failed

Choice = tuple[int, ...]  # settings, by their places
Stopwatch = Callable[[Sequence[Remedy], float | None], Run]

_DEFAULT: Choice = ()
_DEFAULT_EVERY = 6  # runs, since a host's speed drifts
_MOST_WINNERS = 4
_RUNS_IN_DOUBT = 4
_CLEARLY = 1.15  # a difference that needs no second run


class _OutOfTime(Exception):
    pass


class Search:
    """Writes into the record as it goes, so that Ctrl-C keeps the best so far."""

    def __init__(
        self, record: Record, settings: list[Setting], stopwatch: Stopwatch, progress: Progress
    ) -> None:
        self._record, self._stopwatch, self._progress = record, stopwatch, progress
        self._tuning = record.tuning = Tuning(settings=settings)
        self._yardstick = gains.yardstick_of(record)
        self._chance = random.Random(record.seed)
        self._deadline = self._run_seconds = 0.0

    def run(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        if not self._tuning.settings:
            return
        with contextlib.suppress(_OutOfTime):
            self._explore()
        with contextlib.suppress(_OutOfTime):
            self._confirm()

    def _time(self, choice: Choice, doing: str, confirming: bool = False) -> None:
        """The search leaves enough of the budget for the first look at its winner."""
        tuning, began = self._tuning, time.monotonic()
        reserved = 0 if confirming or not tuning.best else 2 * min(stats.TUNING_LOOKS)
        if began + (1 + reserved) * self._run_seconds > self._deadline:
            raise _OutOfTime
        remedies = [tuning.settings[index].remedy for index in choice]
        named = ", ".join(remedy.name for remedy in remedies) or "as it is"
        lead = (
            f"; best so far {self._score(_DEFAULT) / self._score(tuning.best):.2f}x"
            if tuning.best
            else ""
        )
        self._progress.status(f"Run {len(tuning.runs) + 1}{lead}; {doing}: {named}")
        can_lose = choice and not confirming and not self._yardstick.metric
        run = self._stopwatch(remedies, LOST * self._score(_DEFAULT) if can_lose else None)
        tuning.runs.append(replace(run, settings=choice, confirming=confirming))
        if not choice:
            self._run_seconds = time.monotonic() - began

    def _searched(self, choice: Choice) -> list[Run]:
        return [run for run in self._tuning.runs if run.settings == choice and not run.confirming]

    def _score(self, choice: Choice) -> float:
        """Lower is better."""
        runs = self._searched(choice)
        if not runs or has_failed(self._tuning, choice) or all(run.cut_short for run in runs):
            return float("inf")
        return statistics.median(gains.cost(run.reading, self._yardstick) for run in runs)

    def _ensure(self, choice: Choice, runs: int, doing: str) -> None:
        while len(self._searched(choice)) < runs and not has_failed(self._tuning, choice):
            self._time(choice, doing)

    def _beats(self, choice: Choice, rival: Choice, margin: float = SEEMS_BETTER) -> bool:
        return margin * self._score(choice) < self._score(rival)

    def _compare(self, choice: Choice, rival: Choice, doing: str) -> None:
        """Runs them until the difference is plain, or each has run twice."""
        self._ensure(choice, 1, doing)
        if not self._beats(choice, rival, _CLEARLY) and not self._beats(rival, choice, _CLEARLY):
            self._ensure(choice, 2, doing)
            self._ensure(rival, 2, doing)

    def _joined(self, choice: Choice, more: Iterable[int]) -> Choice:
        """Of two values of one knob, the later stays."""
        settings, joined = self._tuning.settings, list(choice)
        for index in more:
            joined = [each for each in joined if not conflict(settings[each], settings[index])] + [
                index
            ]
        return tuple(sorted(joined))

    def _blocks(self) -> list[Choice]:
        """All thread counts at once, and all ways of waiting: to limit one pool may only hand the CPUs to the next."""
        groups: dict[str, list[int]] = {}
        for index, setting in enumerate(self._tuning.settings):
            has_lost = self._searched((index,)) and self._score((index,)) == float("inf")
            if setting.group and not has_lost:
                groups.setdefault(setting.group, []).append(index)
        return [self._joined((), reversed(members)) for members in groups.values()]

    def _winners(self) -> list[Choice]:
        """The best first. Of those that are about as good, the one with fewer settings, and with no code."""
        tried = dict.fromkeys(run.settings for run in self._tuning.runs)
        winners = sorted(
            (choice for choice in tried if self._beats(choice, _DEFAULT)), key=self._score
        )
        level = [choice for choice in winners if not self._beats(winners[0], choice)]
        return list(dict.fromkeys([*sorted(level, key=self._weight), *winners]))

    def _weight(self, choice: Choice) -> tuple[int, int]:
        return len(choice), sum(self._tuning.settings[index].remedy.has_code for index in choice)

    def _keep_best(self) -> None:
        self._tuning.best = next(iter(self._winners()), _DEFAULT)

    def _explore(self) -> None:
        self._time(_DEFAULT, "timing")
        singles = [(index,) for index in range(len(self._tuning.settings))]
        self._screen([*self._blocks(), *self._chance.sample(singles, len(singles))])
        self._screen(self._blocks())
        self._ensure(_DEFAULT, 2, "timing")
        for winner in self._winners()[:_MOST_WINNERS]:
            self._ensure(winner, 2, "checking")
        self._keep_best()
        if self._tuning.best:
            self._combine()
            self._prune()

    def _screen(self, choices: list[Choice]) -> None:
        for choice in choices:
            if len(self._tuning.runs) >= _DEFAULT_EVERY * len(self._searched(_DEFAULT)):
                self._time(_DEFAULT, "timing")
            self._ensure(choice, 1, "trying")
            self._keep_best()

    def _combine(self) -> None:
        """A large fault drowns small ones, so the blocks get another chance beside its cure."""
        tuning = self._tuning
        for other in dict.fromkeys([*self._winners()[1:_MOST_WINNERS], *self._blocks()]):
            joined = self._joined(tuning.best, other)
            self._ensure(joined, 1, "combining")
            if self._beats(joined, tuning.best):
                self._compare(joined, tuning.best, "combining")
            if self._beats(joined, tuning.best):
                tuning.best = joined

    def _prune(self) -> None:
        """The setting that did least by itself goes first."""
        tuning, whole = self._tuning, self._tuning.best
        for index in sorted(whole, key=lambda index: -self._score((index,))):
            rest = tuple(each for each in tuning.best if each != index)
            if not rest:
                return
            self._ensure(rest, 1, "removing")
            if self._beats(whole, rest):
                self._compare(rest, whole, "removing")
            is_doubtful = self._beats(whole, rest) and not self._beats(whole, rest, _CLEARLY)
            if is_doubtful and not self._beats(
                (index,), _DEFAULT, _CLEARLY
            ):  # the whole may have won by luck
                self._ensure(rest, _RUNS_IN_DOUBT, "removing")
                self._ensure(whole, _RUNS_IN_DOUBT, "removing")
            if not self._beats(whole, rest):
                tuning.best = rest

    def _confirm(self) -> None:
        """A winner that fails now gives way to the next."""
        tuning = self._tuning
        while not confirmation(self._record, tuning).settled:
            for choice in self._chance.sample([_DEFAULT, tuning.best], 2):
                self._time(choice, "confirming", confirming=True)
            if has_failed(tuning, tuning.best):
                self._keep_best()
