"""Runs the program in a mix of the two sides."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from ...model.bisection import Bisection, Mix, Move
from ...model.record import Record
from ...model.watch import Watch
from ...platforms.reaper import Reaper
from ...progress import Progress
from ...rules.endings import first_ending
from ..interpreter import Interpreter, choose
from ..program.options import RunOptions
from ..program.program import Program
from ..program.target import Target, find_target
from .installed import Contents, differing, ties
from .sides import Side
from .venv_builder import Refused, VenvBuilder, find_python


@dataclass(frozen=True)
class BisectOptions:
    good: str
    bad: str
    releases: bool = False


def _python(given: str | None, sides: Sequence[Side]) -> Interpreter:
    own = next(filter(None, (side.interpreter for side in sides)), None)
    if given is None and own:
        return own
    recorded = next((side.python for side in sides if side.python), "")
    return choose(given if given is not None or not recorded else find_python(recorded) or None)


def _untried(good: Side, bad: Side, python: Interpreter) -> list[str]:
    names = sorted(good.conda_only | bad.conda_only)
    moves = [Move(name, good.conda_only.get(name), bad.conda_only.get(name)) for name in names]
    found = [f"{move}, which only conda has" for move in moves if move.good != move.bad]
    others = dict.fromkeys(
        side.python for side in (good, bad) if side.python not in ("", python.version)
    )
    return found + [f"Python {version}: every mix runs on {python.version}" for version in others]


def _signature(watch: Watch) -> str:
    """Equal for the same failure in another environment."""
    ending = first_ending(watch)
    if not ending:
        return ""
    if not ending.pid:
        return ending.message
    what = ending.message.partition(":")[0] if ending.kind == "error" else f"a {ending.kind}"
    return f"{what} at {ending.location}" if ending.location and not ending.estimated else what


class Mixes:
    """Keeps one environment as the bad side, and turns another into each mix."""

    def __init__(
        self, good: Side, bad: Side, options: RunOptions, reaper: Reaper, record: Record
    ) -> None:
        self._sides, self._options, self._reaper, self._record = (
            (good, bad),
            options,
            reaper,
            record,
        )
        python = _python(options.python, [bad, good])
        folder = reaper.another_folder(
            os.path.dirname(reaper.folder)
        )  # what a trial writes to it must not last
        self._workshop = VenvBuilder(Path(folder), python, bad.index_options + good.index_options)
        self.bisection = record.bisection = Bisection(untried=_untried(good, bad, python))
        self._good: Contents = {}
        self._bad: Contents = {}
        self.needs: Mapping[str, set[str]] = {}
        self._built: tuple[Mix, Target] | None = None
        self.program: Program | None = None

    def close(self) -> None:
        if self.program:
            self.program.close()

    def _build_side(self, name: str, side: Side, place: Path, progress: Progress) -> Contents:
        progress.status(f"Installing the {name} side in a throwaway environment")
        try:
            missing = self._workshop.build(place, side)
        except Refused as refusal:
            raise UsageError(f"cannot install the {name} side: {refusal}") from None
        self.bisection.untried += [
            f"{line}, of the {name} side, which no index has" for line in missing
        ]
        return self._workshop.contents(place)

    def build_sides(self, progress: Progress) -> None:
        """What a report does not list is taken to be as on the other side."""
        (good, bad), workshop = self._sides, self._workshop
        self._good = self._build_side("good", good, workshop.mix, progress)
        self._bad = self._build_side("bad", bad, workshop.bad, progress)
        if good.is_partial:
            self._good = self._bad | self._good
        if bad.is_partial:
            self._bad = self._good | self._bad
            workshop.sync(workshop.bad, [each.line for each in self._bad.values()])
        versions = [
            {name: each.version for name, each in side.items()} for side in (self._good, self._bad)
        ]
        names = differing(self._good, self._bad)
        self.bisection.moves = [
            Move(name, versions[0].get(name), versions[1].get(name)) for name in names
        ]
        self.needs = ties(self._good, self._bad)

    def requires(self, name: str) -> int:
        """How many other packages it asks for."""
        return len(self._bad[name].requires) if name in self._bad else 0

    def _target(self, place: Path) -> Target:
        target = find_target(self._options.command, str(place))
        return dataclasses.replace(target, env=target.env | {"VIRTUAL_ENV": str(place)})

    def observe_bad(self, progress: Progress) -> str:
        """The first run, which fills the record. Gives its failure."""
        place, record = self._workshop.bad, self._record
        self.program = Program(self._options, self._target(place), self._reaper, record, progress)
        self.program.observe(show=False)
        record.environment.chosen_because = "a copy of the bad side"
        if self.program.python.prefix not in ("", str(place)):
            raise UsageError(
                f"the command runs {self.program.python.executable}, whatever the environment; "
                "name the script, or a command that is found on PATH"
            )
        return _signature(record.watch or Watch())

    def return_to_bad(self) -> Program:
        assert self.program
        self.program.move_to(self._target(self._workshop.bad))
        return self.program

    def _build(self, mix: Mix) -> Target:
        chosen = {name: each for name, each in self._good.items() if name not in mix.moved}
        chosen |= {name: each for name, each in self._bad.items() if name in mix.moved}
        self._workshop.sync(self._workshop.mix, [each.line for each in chosen.values()])
        if mix.release:
            self._workshop.add(self._workshop.mix, "==".join(mix.release))
        return self._target(self._workshop.mix)

    def run(self, mix: Mix) -> None:
        """Adds a run to the mix; for a slowdown, beside one on the bad side."""
        assert self.program
        built, self._built = self._built, None
        is_new = not built or built[0] is not mix
        try:
            self._built = built if built and not is_new else (mix, self._build(mix))
        except (Refused, UsageError) as refusal:  # the program itself may be one of the packages
            mix.refusal = str(refusal)
            return
        self.program.move_to(self._built[1])
        if (
            is_new or self.bisection.symptom == "failure"
        ):  # a first run reads from the disk, and so is never timed
            mix.failures.append(_signature(self.program.run_again([]).watch))
        if self.bisection.symptom == "slowdown" and not any(mix.failures):
            here, there = self.program.time([], None), self.return_to_bad().time([], None)
            mix.failures += filter(None, [here.failure or there.failure])
            mix.pairs.append((there.reading, here.reading))

    def run_bad(self) -> str:
        return _signature(self.return_to_bad().run_again([]).watch)

    def releases(self, move: Move) -> list[str]:
        return (
            self._workshop.releases(move.name, move.good, move.bad)
            if move.good and move.bad
            else []
        )
