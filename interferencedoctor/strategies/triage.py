"""Tries one idea after another on a failing program, narrows the one that works, and repeats it to rule out luck."""

import contextlib
import random
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..engine.minimiser import smallest
from ..model.coverage import Miss
from ..model.failure import Failure
from ..model.record import Record
from ..model.scenario import Remedy
from ..model.triage import Idea, Retry
from ..model.watch import Watch
from ..progress import Progress
from ..rules import candidates, retries
from ..rules.endings import first_ending
from ..rules.thresholds import FRESH_RUNS
from ..subjects.program.program import Rerun


class _OutOfTime(Exception):
    pass


class Triage:
    """Writes into the record as it goes, so that Ctrl-C keeps what has been tried."""

    def __init__(
        self, record: Record, run_again: Callable[[Sequence[Remedy]], Rerun], progress: Progress
    ) -> None:
        self._record, self._run_again, self._progress = record, run_again, progress
        self._watch = record.watch or Watch()
        self._deadline = 0.0
        self._coin = random.Random(0)

    def run(self, seconds: float) -> None:
        ending = first_ending(self._watch)
        candidates = candidates.ideas(self._record, self._watch, ending) if ending else []
        if not ending or not candidates:
            return
        self._deadline = time.monotonic() + seconds
        self._progress.say(
            f"The program failed. Trying what might cure it, for up to {seconds:g} s."
        )
        try:
            if any(self._retry(None).fate for _ in range(FRESH_RUNS)):
                self._try_all(candidates, ending)
        except _OutOfTime:
            self._record.coverage.missed.append(Miss("triage", "budget"))

    def _retry(self, idea: Idea | None, confirming: bool = False) -> Retry:
        if time.monotonic() > self._deadline and not confirming:
            raise _OutOfTime
        doing = "Confirming" if confirming else "Trying"
        self._progress.status(f"{doing}: {idea.remedy.name if idea else 'the program as it is'}")
        run = self._run_again([idea.remedy] if idea else [])
        retry = Retry(idea=idea, fate=run.fate, confirming=confirming)
        if ending := first_ending(run.watch):
            where = {"location": ending.location, "called": ending.called, "used": run.watch.used}
            retry = replace(
                retry, fate=run.fate or ending, said="" if idea else run.watch.said, **where
            )
        self._record.retries.append(retry)
        return retry

    def _works(self, idea: Idea) -> bool:
        return not any(
            retry.fate for retry in retries.runs_of(self._record, idea) or [self._retry(idea)]
        )

    def _try_all(self, candidates: list[Idea], ending: Failure) -> None:
        """Another start, or an early import, leaves open which library it is. A knob may then tell."""
        for idea in candidates:
            cures = retries.cures(self._record)
            if any(
                each.kind != "start"
                and (each.kind != "order" or retries.rivals(self._record, each))
                for each in cures
            ):
                return
            if not cures or idea.kind == "setting":
                self._pursue(idea, ending)

    def _pursue(self, idea: Idea, ending: Failure) -> None:
        if not self._works(idea):
            last = retries.runs_of(self._record, idea)[-1]
            if retries.moves_failure(last, ending.called):
                self._retry(idea)
            if idea.kind != "state" or not last.fate or last.fate.phase != "code":
                return
            idea = candidates.state(
                self._record, idea.undone, in_place=True
            )  # its import cannot be moved to the top
            if not self._works(idea):
                return
        idea = self._narrowed(idea)
        if self._confirm(idea) and idea.kind == "absence":
            rehearsal = candidates.rehearsal(self._record, ending, idea.libraries)
            with contextlib.suppress(_OutOfTime):
                if rehearsal and self._works(rehearsal):
                    self._confirm(rehearsal)

    def _narrowed(self, idea: Idea) -> Idea:
        record = self._record
        if idea.kind == "state":
            in_place = bool(idea.remedy.then)
            only_moved = candidates.order(record, [idea.undone[0].imported or ""])
            if not in_place and self._works(only_moved):
                return self._narrowed(only_moved)
            needed = smallest(
                idea.undone, lambda some: self._works(candidates.state(record, some, in_place))
            )
            return candidates.state(record, needed, in_place)
        if (
            idea.kind == "order"
        ):  # its rivals are the fewest that, loaded before it, bring the failure back
            earlier = candidates.loaded_before(self._watch, idea.libraries[0])
            if earlier and not self._works(candidates.order(record, earlier + idea.libraries)):
                smallest(
                    earlier,
                    lambda some: not self._works(candidates.order(record, some + idea.libraries)),
                )
        if idea.remedy.postponed:
            return candidates.postponed(
                smallest(idea.libraries, lambda some: self._works(candidates.postponed(some)))
            )
        if idea.kind == "setting" and not idea.libraries:
            variables = list(idea.remedy.env.items())
            needed_variables = smallest(variables, lambda some: self._works(_setting(some)))
            return _setting(needed_variables)
        return idea

    def _confirm(self, idea: Idea) -> bool:
        """Fresh runs in a row, then plain ones, which show that nothing else has cured the program meanwhile.

        An erratic failure may have a rhythm of its own, so a coin decides which of the two comes next.
        """
        record = self._record
        if any(self._retry(idea, confirming=True).fate for _ in range(FRESH_RUNS)):
            return False
        while not retries.standing(record, idea).settled:
            with_idea = retries.is_erratic(record) and self._coin.random() < 0.5
            self._retry(idea if with_idea else None, confirming=True)
        return retries.standing(record, idea).status == "verified"


def _setting(variables: list[tuple[str, str | None]]) -> Idea:
    return Idea(kind="setting", remedy=Remedy(env=dict(variables)))
