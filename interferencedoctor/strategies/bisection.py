"""Finds the smallest set of version changes that turns a good environment bad. docs/bisect.md describes the steps."""

from collections.abc import Iterable, Iterator

from ..engine.minimiser import smallest
from ..model.bisection import Mix
from ..model.record import Record
from ..progress import Progress
from ..rules import bisection as judge
from ..rules.thresholds import FRESH_RUNS
from ..subjects.environments.mixes import Mixes
from ..words import count, listed

_MOST_CAUSES = 4


def _parts(suspects: list[str]) -> Iterator[list[str]]:
    """A half; and if that tells nothing, the other half, and ever smaller pieces."""
    size = len(suspects)
    while size > 1:
        size = (size + 1) // 2
        yield from (suspects[start : start + size] for start in range(0, len(suspects), size))


class Bisector:
    """Writes into the record as it goes."""

    def __init__(self, mixes: Mixes, record: Record, progress: Progress) -> None:
        self._mixes, self._record, self._progress = mixes, record, progress
        self._bisection = mixes.bisection

    @property
    def is_found(self) -> bool:
        return judge.is_found(self._record, self._bisection)

    def try_sides(self) -> None:
        bisection, mixes = self._bisection, self._mixes
        mixes.build_sides(self._progress)
        if not bisection.moves:
            return
        self._progress.say(
            f"{count(len(bisection.moves), 'package')} to try. The program's output is hidden."
        )
        self._progress.status("Trial 1: the bad side")
        bad = Mix(
            moved=[move.name for move in bisection.moves],
            failures=[mixes.observe_bad(self._progress)],
        )
        bisection.mixes.append(bad)
        bisection.symptom = "failure" if bad.failures[0] else "slowdown"
        bad.failures += [mixes.run_bad() for _ in range(FRESH_RUNS - 1) if bad.failures[0]]
        good = self._mix([])
        while not good.refusal and not any(good.failures) and self._wants_more(good):
            mixes.run(good)

    def _wants_more(self, good: Mix) -> bool:
        if self._bisection.symptom == "failure":
            return len(good.failures) < FRESH_RUNS
        return judge.is_slower(self._record, good) is None

    def _mix(self, moved: Iterable[str], release: tuple[str, str] | None = None) -> Mix:
        mix = judge.find(self._bisection, moved, release)
        if not mix:
            mix = Mix(moved=sorted(moved), release=release)
            self._bisection.mixes.append(mix)
            what = f"with {listed(mix.moved, 3)} moved" if mix.moved else "the good side"
            what = "==".join(release) if release else what
            self._progress.status(f"Trial {len(self._bisection.mixes)}: {what}")
        return mix

    def _verdict(
        self, moved: Iterable[str], release: tuple[str, str] | None = None
    ) -> judge.Verdict:
        mix = self._mix(moved, release)
        while not judge.is_sure(self._record, self._bisection, mix):
            self._mixes.run(mix)
        return judge.verdict(self._record, self._bisection, mix)

    def _prove(
        self, moved: Iterable[str], expected: judge.Verdict, release: tuple[str, str] | None = None
    ) -> bool:
        mix = self._mix(moved, release)
        while judge.may_yet_be_proved(self._record, self._bisection, mix, expected):
            self._mixes.run(mix)
        return judge.is_proved(self._record, self._bisection, mix, expected)

    def _with_needs(self, names: Iterable[str]) -> set[str]:
        return {needed for name in names for needed in self._mixes.needs[name]}

    def _suspects(self, names: Iterable[str]) -> list[str]:
        """Each comes after what it needs. Of those that only move together, the one that asks most stands for all."""
        needs = self._mixes.needs
        ranked = sorted(
            names, key=lambda name: (len(needs[name]), -self._mixes.requires(name), name)
        )
        return [
            name
            for index, name in enumerate(ranked)
            if all(needs[name] != needs[other] for other in ranked[:index])
        ]

    def _halved(self, suspects: list[str]) -> list[str]:
        """On the guess that one package is guilty. The same again if every part is skipped."""
        for part in _parts(suspects):
            moved = self._with_needs(part)
            verdict = "skipped" if moved.issuperset(suspects) else self._verdict(moved)
            if verdict != "skipped":
                return [name for name in suspects if (name in moved) == (verdict == "bad")]
        return suspects

    def _guilty_among(self, names: Iterable[str]) -> list[str]:
        everyone = suspects = self._suspects(names)
        while (fewer := self._halved(suspects)) != suspects:
            suspects = fewer
        if suspects[1:] or not self._prove(self._with_needs(suspects), "bad"):
            suspects = smallest(
                everyone, lambda some: self._verdict(self._with_needs(some)) == "bad"
            )[::-1]
        return suspects if self._prove(self._with_needs(suspects), "bad") else []

    def search(self) -> None:
        """If the bad side stays bad with the guilty package put back, there is another."""
        bisection, needs = self._bisection, self._mixes.needs
        rest = [] if judge.objection(self._record, bisection) else list(needs)
        for _ in range(_MOST_CAUSES):
            guilty = self._guilty_among(rest) if rest else []
            if not guilty:
                return
            if not bisection.guilty:
                bisection.guilty, bisection.companions = (
                    guilty,
                    sorted(self._with_needs(guilty) - set(guilty)),
                )
            bisection.pinned += sorted(
                (name for name in rest if guilty[0] in needs[name]), key=guilty[0].__ne__
            )
            rest = [name for name in rest if name not in bisection.pinned]
            if self._prove(rest, "good") or self._verdict(rest) != "bad":
                return

    def search_releases(self) -> None:
        bisection = self._bisection
        if not self.is_found:
            return
        name, moved = bisection.guilty[0], bisection.guilty + bisection.companions
        self._progress.status(f"Listing the releases of {name}")
        move = next(each for each in bisection.moves if each.name == name)
        releases = bisection.releases = self._mixes.releases(move)
        while releases:
            good, bad = judge.boundary(self._record, bisection)
            untried = [
                each
                for each in releases[good + 1 : bad]
                if not judge.find(bisection, moved, (name, each))
            ]
            if not untried:
                break
            self._verdict(moved, (name, untried[len(untried) // 2]))
        if releases and good and set(bisection.pinned) <= set(moved):
            rest = [each.name for each in bisection.moves if each.name not in bisection.pinned]
            self._prove(rest, "good", (name, releases[good]))
