"""Finds the smallest set of version changes that turns a good environment bad.

docs/bisect.md describes the steps.
"""

from collections.abc import Iterable, Mapping

from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..interventions import Variant
from ..model.searches import Bisection
from ..rules import bisection as mixes
from ..rules.outcomes import program_failure

_MOST_CAUSES = 4


class Bisect:
    """`needs` has what must move with each package, and `weights` how much each asks for."""

    def __init__(
        self,
        engine: Engine,
        bisection: Bisection,
        needs: Mapping[str, set[str]],
        weights: Mapping[str, int],
    ) -> None:
        self._engine, self._record, self._bisection = engine, engine.record, bisection
        self._needs, self._weights = needs, weights

    def try_sides(self) -> None:
        bisection, good = self._bisection, mixes.mix(self._bisection, [])
        bisection.symptom = "failure" if program_failure(self._record) else "slowdown"
        question = mixes.sides_question(self._record)
        if bisection.symptom == "slowdown":
            self._engine.confirm(question, [good])
        elif self._engine.fails_every_time(question):
            self._engine.screen(question, good)

    def _verdict(self, variant: Variant, is_final: bool = False) -> mixes.Verdict:
        if variant:
            question = mixes.mix_question(self._record, self._bisection, is_final)
            self._engine.screen(question, variant)
        return mixes.verdict(self._record, self._bisection, variant, is_final)

    def _is_bad(self, variant: Variant) -> bool | None:
        verdict = self._verdict(variant)
        return None if verdict == "skipped" else verdict == "bad"

    def _cures(self, pin: Variant) -> bool:
        question = mixes.pin_question(self._record, self._bisection)
        return self._engine.confirm(question, [pin])[0].is_cure

    def _with_needs(self, names: Iterable[str]) -> set[str]:
        return {needed for name in names for needed in self._needs[name]}

    def _moving(self, names: Iterable[str]) -> Variant:
        return mixes.mix(self._bisection, self._with_needs(names))

    def _suspects(self, names: Iterable[str]) -> list[str]:
        """Put each after what it needs. Of those that only move together, one stands for all."""

        def rank(name: str) -> tuple[int, int, str]:
            return len(self._needs[name]), -self._weights.get(name, 0), name

        standing: dict[frozenset[str], str] = {}
        for name in sorted(names, key=rank):
            standing.setdefault(frozenset(self._needs[name]), name)
        return list(standing.values())

    def _guilty_among(self, names: Iterable[str]) -> list[str]:
        guilty = minimise(self._suspects(names), lambda some: self._is_bad(self._moving(some)))
        is_proved = guilty and self._verdict(self._moving(guilty), is_final=True) == "bad"
        return guilty[::-1] if is_proved else []

    def search(self) -> None:
        """If the bad side stays bad with the guilty package put back, there is another."""
        bisection = self._bisection
        rest = [] if mixes.objection(self._record, bisection) else list(self._needs)
        for _ in range(_MOST_CAUSES):
            if not (guilty := self._guilty_among(rest)):
                return
            if not bisection.guilty:
                bisection.guilty = guilty
                bisection.companions = sorted(self._with_needs(guilty) - set(guilty))
            dependents = [name for name in rest if guilty[0] in self._needs[name]]
            bisection.pinned += sorted(dependents, key=lambda name: name != guilty[0])
            rest = [name for name in rest if name not in bisection.pinned]
            pin = mixes.pinned_mix(bisection)
            if not self._is_bad(pin):
                self._cures(pin)
                return

    def search_releases(self, releases: list[str]) -> None:
        """Find the first bad release: the last of the fewest upgrades that turn the program bad."""
        bisection = self._bisection
        bisection.releases = releases

        def is_bad_after(upgrades: list[str]) -> bool | None:
            if upgrades[-1] == releases[-1]:
                return True
            return self._is_bad(mixes.guilty_mix(bisection, upgrades[-1]))

        minimise(releases[1:], is_bad_after)
        last_good = mixes.boundary(self._record, bisection)[0] if releases else 0
        has_one_cause = set(bisection.pinned) <= {*bisection.guilty, *bisection.companions}
        if last_good and has_one_cause:
            self._cures(mixes.pinned_mix(bisection, releases[last_good]))
