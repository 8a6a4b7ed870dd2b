"""Which mixes of two environments are good and which bad, and what that leaves unknown.

The program as it is runs on the bad side. A mix puts some packages back as they are on the good.
"""

import dataclasses
import math
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec.structs import replace

from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..engine.question import Effort, Question
from ..engine.thresholds import RECURRENCES, REPEATS, SLOWER
from ..interventions import ChangePackage, Variant
from ..interventions.variants import joined
from ..model.base import Gap
from ..model.metrics import Objective
from ..model.record import Record
from ..model.searches import Bisection, PackageDifference
from ..words import listed
from .outcomes import runs_as_it_is
from .questions import PACKAGES, objective_of, program_question

Verdict = Literal["good", "bad", "skipped"]
_MOST_PAIRS_IN_DOUBT = 5  # for a mix that lies about midway between the two sides


def _back(move: PackageDifference) -> ChangePackage:
    return ChangePackage(package=move.name, version=move.good, build=move.build)


def mix(bisection: Bisection, moved: Collection[str], release: str | None = None) -> Variant:
    """Return the mix in which `moved` are as on the bad side, but the guilty one is `release`."""
    kept = [move for move in bisection.moves if move.name not in moved]
    variant = tuple(map(_back, kept))
    if release:
        return joined(variant, (ChangePackage(package=bisection.guilty[0], version=release),))
    return variant


def guilty_mix(bisection: Bisection, release: str | None = None) -> Variant:
    return mix(bisection, bisection.guilty + bisection.companions, release)


def pinned_mix(bisection: Bisection, release: str | None = None) -> Variant:
    changes = {move.name: _back(move) for move in bisection.moves}
    if release and release != changes[bisection.guilty[0]].version:
        changes[bisection.guilty[0]] = ChangePackage(package=bisection.guilty[0], version=release)
    return tuple(changes[name] for name in bisection.pinned)


def sides_question(record: Record) -> Question:
    """Is the good side better than the bad?"""
    objective = replace(objective_of(record), least_effect=SLOWER)
    if record.bisection and record.bisection.symptom == "failure":
        objective = Objective("failure")
    question = program_question(record, PACKAGES, objective)
    return dataclasses.replace(question, effort=Effort(repeats=RECURRENCES))


def sides(record: Record, bisection: Bisection) -> Comparison:
    phase: Literal["search", "confirm"] = "search" if bisection.symptom == "failure" else "confirm"
    return compare(sides_question(record), record.trials, mix(bisection, []), phase)


def mix_question(record: Record, bisection: Bisection, is_final: bool = False) -> Question:
    """Is a mix nearer to the good side than to the bad? What the search ends with is repeated."""
    question = sides_question(record)
    gain = sides(record, bisection).effect
    if not gain:
        return question if is_final else dataclasses.replace(question, effort=Effort())
    objective = replace(question.objective, least_effect=gain.ratio)
    effort = Effort(repeats=RECURRENCES if is_final else REPEATS, most_rounds=_MOST_PAIRS_IN_DOUBT)
    return dataclasses.replace(question, objective=objective, effort=effort)


def pin_question(record: Record, bisection: Bisection) -> Question:
    """Does a pin win back more than half of what the bad side lost?"""
    question = sides_question(record)
    if not (gain := sides(record, bisection).effect):
        return question
    objective = replace(question.objective, least_effect=math.sqrt(gain.ratio))
    return dataclasses.replace(question, objective=objective)


def verdict_of(screen: Comparison) -> Verdict:
    """A mix that fails in another way, or does other work, tells nothing."""
    if screen.verdict == "better":
        return "good"
    is_slow = screen.verdict == "worse" and screen.effect
    return "bad" if screen.verdict == "same" or is_slow else "skipped"


def verdict(
    record: Record, bisection: Bisection, variant: Variant, is_final: bool = False
) -> Verdict:
    if not variant:
        return "bad"
    question = mix_question(record, bisection, is_final)
    return verdict_of(compare(question, record.trials, variant, "search"))


def objection(record: Record, bisection: Bisection) -> str:
    """Say why the search cannot start, if it cannot."""
    if not bisection.moves:
        return "no package differs between the two sides"
    outcomes = {}
    for trial in runs_as_it_is(record):
        failure = trial.failure
        outcomes[failure and failure.signature] = failure.first_line if failure else "no failure"
    if len(outcomes) > 1:
        return f"the bad side is not always bad in one way: {listed(list(outcomes.values()))}"
    comparison = sides(record, bisection)
    if not comparison.is_tried:
        return "the two sides were not both tried"
    if comparison.verdict == "better":
        return ""
    if comparison.effect:
        return f"the bad side is not bad: the program works, and takes {comparison.effect} as long"
    if comparison.verdict == "unknown" and not comparison.failure:
        return f"the two sides could not be told apart: {comparison.reason or 'too few runs'}"
    trouble = comparison.failure.first_line if comparison.failure else comparison.reason
    return f"the good side is not good: {trouble}"


def is_found(record: Record, bisection: Bisection) -> bool:
    if not bisection.guilty or objection(record, bisection):
        return False
    return verdict(record, bisection, guilty_mix(bisection), is_final=True) == "bad"


def boundary(record: Record, bisection: Bisection) -> tuple[int, int]:
    """Return the places of the last good release and the first bad one."""
    between = bisection.releases[1:-1]
    verdicts = [verdict(record, bisection, guilty_mix(bisection, name)) for name in between]
    verdicts = ["good", *verdicts, "bad"]
    first_bad = verdicts.index("bad")
    return max(index for index in range(first_bad) if verdicts[index] == "good"), first_bad


def gaps(record: Record) -> Iterator[Gap]:
    bisection = record.bisection or Bisection()
    is_answered = is_found(record, bisection)
    if not is_answered and not record.coverage.stopped:
        reason = objection(record, bisection) or "no set of packages was bad every time"
        yield Gap("which package it is", reason)
    for difference in bisection.untried:
        yield Gap(difference, "not tried", "note")
