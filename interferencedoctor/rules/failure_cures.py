"""What the trials of a failing program prove."""

from typing import get_args

from ..engine.arms import trials_with
from ..engine.by_failure import is_erratic
from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..engine.thresholds import REPEATS
from ..interventions import ImportFirst, Variant
from ..interventions.base import Cause
from ..interventions.variants import key_of, libraries_of, unique
from ..model.failure import Failure
from ..model.record import Record
from ..model.trial import PROGRAM, Trial, TrialPhase
from . import swaps
from .outcomes import program_failure
from .questions import FAILURE, failure_question


def tried(record: Record) -> list[Variant]:
    trials = record.trials_for(FAILURE)
    return unique(trial.interventions for trial in trials if trial.interventions)


def comes_and_goes(record: Record) -> bool:
    failure = program_failure(record)
    trials = [trial for trial in record.trials if trial.subject == PROGRAM]
    return bool(failure and is_erratic(failure_question(record, failure), trials))


def compared(record: Record, variant: Variant, phase: TrialPhase = "confirm") -> Comparison:
    failure = program_failure(record)
    assert failure
    return compare(failure_question(record, failure), record.trials, variant, phase)


def confirming(record: Record) -> list[Variant]:
    """Return the variants that worked, and went on to fresh runs."""
    trials = [trial for trial in record.trials_for(FAILURE) if trial.phase == "confirm"]
    return unique(trial.interventions for trial in trials if trial.interventions)


def cures(record: Record) -> list[Variant]:
    """Those that go to the cause come first.

    An order with no rival in it comes last, and so does giving up the user's allocator.
    """

    def rank(variant: Variant) -> tuple[bool, int]:
        is_last = is_only_early(record, variant) or drops_allocator(record, variant)
        return is_last, get_args(Cause).index(variant[-1].cause)

    proved = [variant for variant in confirming(record) if compared(record, variant).is_cure]
    return sorted(proved, key=rank)


def parts(variant: Variant) -> list[Variant]:
    """Split a cure into one part for each fault."""
    groups: dict[tuple[str, str | None], Variant] = {}
    for intervention in variant:
        fault = intervention.cause, intervention.owner
        groups[fault] = (*groups.get(fault, ()), intervention)
    return list(groups.values())


def failure_without(record: Record, cure: Variant, part: Variant) -> Failure | None:
    """Return how the program fails with all of a cure but one part."""
    rest = tuple(intervention for intervention in cure if intervention.key not in key_of(part))
    failures = [trial.failure for trial in trials_with(record.trials, PROGRAM, rest)]
    return next(filter(None, failures), None)


def _order_of(variant: Variant) -> list[str]:
    return variant[-1].order if variant and isinstance(variant[-1], ImportFirst) else []


def rivals(record: Record, variant: Variant) -> list[str]:
    """For an order that cures, return the fewest libraries that undo it by being loaded first."""
    failing = []
    for trial in record.trials_for(FAILURE):
        order, failure = _order_of(trial.interventions), trial.failure
        has_failed = failure and not failure.message.startswith("ModuleNotFoundError")
        if has_failed and order[1:] and order[-1:] == _order_of(variant)[-1:]:
            failing.append(order[:-1])
    return min(failing, key=len, default=[])


def is_only_early(record: Record, variant: Variant) -> bool:
    return bool(_order_of(variant)) and not rivals(record, variant)


def drops_allocator(record: Record, variant: Variant) -> bool:
    return bool(swaps.allocator_among(swaps.under(record, variant)))


def moves_failure(trial: Trial, called: str | None) -> bool:
    """With the failing library first, another fails: one that the program imports by itself."""
    if _order_of(trial.interventions) != [called] or not trial.failure or not trial.watch:
        return False
    return trial.failure.called != called and trial.failure.called in trial.watch.used


def moved_failure(record: Record, called: str | None) -> Failure | None:
    trials = [trial for trial in record.trials_for(FAILURE) if moves_failure(trial, called)]
    return trials[0].failure if len(trials) >= REPEATS and not comes_and_goes(record) else None


def is_caused_by(failure: Failure, variant: Variant) -> bool:
    """Tell whether a failure is only the lack of a package that the variant keeps out."""
    absences = tuple(intervention for intervention in variant if intervention.cause == "absence")
    return any(name in failure.message for name in libraries_of(absences))


def comes_later(failure: Failure, first: Failure) -> bool:
    """Tell whether the program plainly got further than it did before."""
    now, before = failure.exact_location, first.exact_location
    if not now or not before or now.file != before.file:
        return False
    return (now.cell or 0, now.line) > (before.cell or 0, before.line)


def progress(record: Record) -> list[Variant]:
    """Return the variants that cure the first failure every time, and reveal a later one."""
    first, found = program_failure(record), []
    for variant in tried(record):
        trials, comparison = trials_with(record.trials, PROGRAM, variant), compared(record, variant)
        later = comparison.failure if comparison.verdict == "different failure" else None
        if not first or not later or len(trials) < REPEATS or is_caused_by(later, variant):
            continue
        if comes_later(later, first) and not moves_failure(trials[0], first.called):
            found.append(variant)
    return found
