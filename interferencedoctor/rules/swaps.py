"""What the loaded files of a cured run show, beside those of the failing one."""

from collections.abc import Iterator

from ..engine.arms import trials_with
from ..interventions import Variant
from ..model.loading import Binary, Swap
from ..model.record import Record
from ..model.trial import PROGRAM
from ..words import listed

_MOST_SHOWN = 3


def under(record: Record, cure: Variant) -> list[Swap]:
    trials = trials_with(record.trials, PROGRAM, cure)
    return next((trial.swaps for trial in trials if trial.swaps), [])


def telling(record: Record, cure: Variant) -> list[Swap]:
    """Leave out the files that are gone only because the cure keeps a package out."""
    keeps_out = any(intervention.cause == "absence" for intervention in cure)
    return [swap for swap in under(record, cure) if swap.after or not keeps_out]


def allocator_among(swaps: list[Swap]) -> Binary | None:
    """Return an allocator that only the failing run had, in any copy."""
    return next((swap.before for swap in swaps if swap.before.allocates and not swap.after), None)


def evidence(swaps: list[Swap]) -> Iterator[str]:
    for swap in [swap for swap in swaps if swap.after][:_MOST_SHOWN]:
        yield f"The failing run loads {swap.before}, and the cured run {swap.after}"
    if gone := [str(swap.before) for swap in swaps if not swap.after]:
        yield f"Only the failing run loads {listed(gone, _MOST_SHOWN)}"
