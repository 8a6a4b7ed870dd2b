"""Whether a traced trial shows the program as it is. Tracing may break a program, cure it, or hide its fault."""

from ..model.observations import Change
from ..model.watch import Watch
from .endings import first_ending

_HARMFUL = ("mask", "escape", "float", "gil")


def _outcome(watch: Watch) -> tuple[str, str] | None:
    """How a run failed, as far as that is the same in each run."""
    ending = first_ending(watch)
    if not ending:
        return None
    kind = "hang" if ending.kind == "spin" else ending.kind
    return kind, ending.message.partition(":")[0] if kind == "error" else ""


def _harmful_kinds(changes: list[Change]) -> set[str]:
    return {change.kind for change in changes if change.kind in _HARMFUL}


def shows_the_same(
    first: Watch, first_changes: list[Change], traced: Watch, traced_changes: list[Change]
) -> bool:
    return _outcome(first) == _outcome(traced) and _harmful_kinds(first_changes) <= _harmful_kinds(
        traced_changes
    )
