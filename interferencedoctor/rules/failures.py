"""What the processes that only load some libraries prove. A library is blamed only if needed."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from ..engine.thresholds import REPEATS
from ..interventions.variants import libraries_of
from ..model.failure import Failure
from ..model.findings import ExplainedFailure
from ..model.record import Record
from ..model.trial import Trial
from ..symbols import short_symbol
from ..words import duration, file_name, listed
from . import copies
from .loading_causes import by_facts, is_settled
from .program_failures import of_program
from .questions import LIBRARIES
from .thresholds import SAME_ANSWER


def loads(record: Record) -> list[Trial]:
    """Return the trials in which a process loaded some libraries, and perhaps exited or forked."""
    return [trial for trial in record.trials if trial.subject == LIBRARIES]


def with_other_variables(record: Record) -> list[Trial]:
    """Return those that tried a library with another threading layer."""
    changed = [trial for trial in loads(record) if trial.interventions]
    return [trial for trial in changed if not libraries_of(trial.interventions)]


def _differ(first: float, second: float | None) -> bool:
    return second is None or not math.isclose(first, second, rel_tol=SAME_ANSWER, abs_tol=1e-9)


def answers_alone(record: Record, library: str) -> list[float | None]:
    plain = [trial for trial in loads(record) if not trial.interventions]
    alone = [trial.work.answers for trial in plain if trial.libraries == [library]]
    return [answers[library] for answers in alone if library in answers]


def failure_in(trial: Trial, record: Record) -> Failure | None:
    """Return its own; or a wrong answer, if the library by itself always gives the same."""
    if trial.failure or len(trial.libraries) < 2:
        return trial.failure
    for library, answer in trial.work.answers.items():
        usual, *again = answers_alone(record, library) or [None]
        if usual is None or any(_differ(usual, other) for other in again):
            continue
        if _differ(usual, answer):
            step = f"the first call of {record.environment.title(library)}"
            message = f"the result is {answer}, but {usual} alone"
            return Failure(kind="wrong", phase="use", library=library, step=step, message=message)
    return None


def _explained(failure: Failure, libraries: list[str]) -> ExplainedFailure:
    return ExplainedFailure(
        kind=failure.kind,
        library=failure.library,
        step=failure.step,
        at_exit=failure.phase == "exit",
        message=failure.message,
        stack=failure.stack,
        libraries=libraries,
        load=failure.load,
        mismatch=failure.mismatch,
    )


def failed_loads(record: Record) -> list[tuple[Trial, Failure]]:
    """Return those in the order that the libraries were named in, with nothing changed."""
    failed = []
    for trial in loads(record):
        if trial.purpose != "fork" and not trial.interventions:
            failure = failure_in(trial, record)
            failed += [(trial, failure)] if failure else []
    return failed


def _orders(record: Record, libraries: list[str]) -> tuple[list[str] | None, int]:
    """Return an order that works, if any, and how many were tried."""
    orders: dict[tuple[str, ...], list[Trial]] = {}
    for trial in loads(record):
        order = libraries_of(trial.interventions)
        if trial.libraries == libraries and order:
            orders.setdefault(tuple(order), []).append(trial)
    for tried, trials in orders.items():
        if not any(failure_in(trial, record) for trial in trials):
            return list(tried), len(orders) + 1
    return None, len(orders) + 1 if orders else 0


def _clash_evidence(trial: Trial, failure: Failure) -> Iterator[str]:
    if trial.speaker:
        yield f"Those words come from the runtime {file_name(trial.speaker)}"
    for overlap in [] if is_settled(failure) else trial.overlaps:
        (first, second), (ours, theirs) = overlap.libraries, overlap.paths
        if overlap.symbols:
            symbols = listed(list(map(short_symbol, overlap.symbols)), 3)
            yield f"{ours} and {theirs} both define {symbols}"
        else:
            yield f"Same name, different files: {first} loads {ours}, {second} loads {theirs}"
    if trial.purpose == "import":
        yield f"{failure.library} can be imported in a process of its own"
    else:
        yield f"Each works alone. Smallest set that fails, in order: {', '.join(trial.libraries)}"


def _of_clash(record: Record, trial: Trial, failure: Failure) -> ExplainedFailure:
    working_order, orders_tried = _orders(record, trial.libraries)
    bindings = copies.evidence(record, trial.libraries, failure.stack)
    return replace(
        _explained(failure, trial.libraries),
        context="together",
        working_order=working_order,
        orders_tried=orders_tried,
        speaker=trial.speaker,
        evidence=[*_clash_evidence(trial, failure), *bindings],
        scenario=trial.scenario,
    )


def _of_loads(record: Record) -> list[ExplainedFailure]:
    failed = failed_loads(record)
    found: dict[frozenset[str], ExplainedFailure] = {}
    for trial, failure in failed:
        libraries = trial.libraries
        repeats = sum(other.libraries == libraries and other.replica > 0 for other, _ in failed)
        if frozenset(libraries) in found:
            continue
        if len(libraries) == 1:
            alone, scenario = _explained(failure, libraries), trial.scenario
            found[frozenset(libraries)] = replace(alone, library=libraries[0], scenario=scenario)
        elif trial.replica and repeats >= REPEATS:
            found[frozenset(libraries)] = _of_clash(record, trial, failure)
    return [by_facts(one) if is_settled(one) else one for one in found.values()]


def failed_forks(record: Record, library: str) -> list[Trial]:
    forks = [trial for trial in record.trials_for("fork") if trial.libraries == [library]]
    return [trial for trial in forks if trial.failure]


def _of_forks(record: Record) -> Iterator[ExplainedFailure]:
    for library in record.environment.libraries:
        failed = failed_forks(record, library.name)
        if len(failed) < REPEATS or not failed[-1].failure:
            continue
        evidence = []
        if library.call_ms:
            evidence.append(f"The parent does this work in {duration(library.call_ms)}")
        explained = _explained(failed[-1].failure, [library.name])
        yield replace(explained, context="fork", evidence=evidence, scenario=failed[-1].scenario)


def failures(record: Record) -> list[ExplainedFailure]:
    of_loads = _of_loads(record)
    if record.watch:
        return of_program(record, record.watch, of_loads)
    return [*of_loads, *_of_forks(record)]
