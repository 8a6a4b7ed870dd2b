"""What the attempts in a record prove. A library is blamed only if the failure needs it."""

import math
import re
from collections.abc import Iterator

from msgspec.structs import replace

from ..model.failure import Failure
from ..model.findings import ExplainedFailure
from ..model.observations import Attempt
from ..model.record import Record
from ..model.scenario import Scenario
from ..words import duration, file_name, listed
from . import copies
from .endings import of_program
from .thresholds import REPEATS, SAME_ANSWER


def _differ(first: float, second: float | None) -> bool:
    return second is None or not math.isclose(first, second, rel_tol=SAME_ANSWER, abs_tol=1e-9)


def answers_alone(record: Record, library: str) -> list[float | None]:
    alone = [each for each in record.attempts if each.libraries == [library] and not each.variant]
    return [each.answers[library] for each in alone if library in each.answers]


def fate_of(attempt: Attempt, record: Record) -> Failure | None:
    """Its own, or a wrong answer: one that differs where the library by itself always gives the same."""
    if attempt.fate or len(attempt.libraries) < 2:
        return attempt.fate
    for library, answer in attempt.answers.items():
        usual, *again = answers_alone(record, library) or [None]
        if (
            usual is not None
            and _differ(usual, answer)
            and not any(_differ(usual, each) for each in again)
        ):
            step = f"the first call of {record.environment.title(library)}"
            message = f"the result is {answer}, but {usual} alone"
            return Failure(kind="wrong", phase="use", library=library, step=step, message=message)
    return None


def _failure(fate: Failure, libraries: list[str]) -> ExplainedFailure:
    return ExplainedFailure(
        kind=fate.kind,
        library=fate.library,
        step=fate.step,
        at_exit=fate.phase == "exit",
        message=fate.message,
        stack=fate.stack,
        libraries=libraries,
    )


def failed_loads(record: Record) -> list[tuple[Attempt, Failure]]:
    """In the order that the libraries were named in, with no other imported first."""
    plain = [
        each
        for each in record.attempts
        if each.goal != "fork" and not (each.imported_first or each.variant)
    ]
    return [(attempt, fate) for attempt in plain if (fate := fate_of(attempt, record))]


def _orders(record: Record, libraries: list[str]) -> tuple[list[str] | None, int]:
    """An order that works, if any, and how many were tried."""
    orders: dict[tuple[str, ...], list[Attempt]] = {}
    for attempt in record.attempts:
        if attempt.libraries == libraries and attempt.imported_first:
            orders.setdefault(tuple(attempt.imported_first), []).append(attempt)
    for order, attempts in orders.items():
        if not any(fate_of(attempt, record) for attempt in attempts):
            return list(order), len(orders) + 1
    return None, len(orders) + 1 if orders else 0


def _clash_evidence(attempt: Attempt, fate: Failure) -> Iterator[str]:
    if symbol := re.search(r"undefined symbol: (\S+)", fate.message):
        yield f"Symbol not found: {symbol[1]}"
    if attempt.speaker:
        yield f"Those words come from the runtime {file_name(attempt.speaker)}"
    for overlap in attempt.overlaps:
        (first, second), (ours, theirs) = overlap.libraries, overlap.paths
        if overlap.symbols:
            yield f"{ours} and {theirs} both define {listed(overlap.symbols, 3)}"
        else:
            yield f"Same name, different files: {first} loads {ours}, {second} loads {theirs}"
    if attempt.goal == "import":
        yield f"{fate.library} can be imported in a process of its own"
    else:
        yield f"Each works alone. Smallest set that fails, in order: {', '.join(attempt.libraries)}"


def _of_loads(record: Record) -> list[ExplainedFailure]:
    failed = failed_loads(record)
    found: dict[frozenset[str], ExplainedFailure] = {}
    for attempt, fate in failed:
        libraries = attempt.libraries
        repeats = sum(other.libraries == libraries and other.replica > 0 for other, _ in failed)
        if len(libraries) == 1:
            found.setdefault(
                frozenset(libraries), replace(_failure(fate, libraries), library=libraries[0])
            )
        elif attempt.replica and repeats >= REPEATS and frozenset(libraries) not in found:
            working, tried = _orders(record, libraries)
            found[frozenset(libraries)] = replace(
                _failure(fate, libraries),
                context="together",
                working_order=working,
                orders_tried=tried,
                speaker=attempt.speaker,
                evidence=[
                    *_clash_evidence(attempt, fate),
                    *copies.evidence(record, libraries, fate.stack),
                ],
                scenario=attempt.recipe and Scenario(kind="failure", treatment=attempt.recipe),
            )
    return list(found.values())


def failed_forks(record: Record, library: str) -> list[Attempt]:
    return [
        each
        for each in record.attempts
        if (each.goal, each.libraries) == ("fork", [library]) and each.fate
    ]


def _of_forks(record: Record) -> Iterator[ExplainedFailure]:
    for library in record.environment.libraries:
        failed = failed_forks(record, library.name)
        if len(failed) >= REPEATS and failed[-1].fate and failed[-1].recipe:
            yield replace(
                _failure(failed[-1].fate, [library.name]),
                context="fork",
                evidence=[f"The parent does this work in {duration(library.call_ms)}"]
                if library.call_ms
                else [],
                scenario=Scenario(kind="fork", treatment=failed[-1].recipe, work=failed[-1].work),
            )


def failures(record: Record) -> list[ExplainedFailure]:
    tried = _of_loads(record)
    return of_program(record, record.watch, tried) if record.watch else [*tried, *_of_forks(record)]
