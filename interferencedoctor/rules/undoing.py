"""Puts back what one step of a library changed for the whole process."""

from collections.abc import Iterator, Sequence

from ..interventions import RestoreState, Variant
from ..interventions.restore_state import setting_name
from ..model.observations import Change
from ..model.record import Record
from .knobs import library_of_step, step_of
from .wording import changes_by_owner, grouped

SHARED = ("variable", "signal", "dlopen", "locale")
KINDS = (*SHARED, "float", "mask")  # each thread has its own of the last two


def subject_of(change: Change) -> str:
    return setting_name(change.kind, change.subject)


def heirs(record: Record, change: Change) -> list[str]:
    """Return the other libraries whose threads started inside the step, and keep its float mode."""
    owners = []
    for other in record.changes:
        is_heir = (other.kind, other.step) == ("inherited", change.step)
        if is_heir and other.owner and other.owner != change.owner:
            owners.append(other.owner)
    return list(dict.fromkeys(owners))


def _restoring(record: Record, change: Change) -> RestoreState:
    return RestoreState(
        owner=change.owner,
        setting=change.kind,
        subject=change.subject,
        was_set=change.kind != "variable" or change.before is not None,
        step=step_of(change),
        module=change.imported,
        library=library_of_step(change),
        line=change.location,
        imported_first=heirs(record, change) if change.kind == "float" else [],
    )


def undoing(record: Record, changes: Sequence[Change]) -> Variant:
    return tuple(_restoring(record, change) for change in changes)


def undoings(record: Record, owner: str | None, kinds: Sequence[str] = SHARED) -> Iterator[Variant]:
    """Yield one variant for each step of a library, with each setting once."""
    own = changes_by_owner(record, *kinds).get(owner, [])
    for changes in grouped(own, lambda change: change.step).values():
        first: dict[tuple[str, str], Change] = {}
        for change in changes:
            first.setdefault((change.kind, change.subject), change)
        yield undoing(record, list(first.values()))
