"""The changes that one library makes to another's thread count, and how to set a count back."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ..interventions import RunFirst, Variant
from ..interventions.variants import marked, setup_of
from ..model.observations import Change
from ..model.record import Record
from .knobs import Knobs, after
from .symptoms.pinning import pin_behind

_NAMES_A_SETTER = re.compile(r"set_?(num_?)?threads|threadpool_limits", re.IGNORECASE)


def number(text: str | None) -> int:
    return int(text) if text and text.isdigit() else 0


def is_raised(change: Change) -> bool:
    return 0 < number(change.before) < number(change.after)


def _with_owner(record: Record, change: Change) -> Change:
    """Name the library that changed a count, where one line uses both it and the victim.

    It is the one that loaded a runtime in that line, unless the line sets the count itself.
    """
    if change.owner != change.subject or change.estimated or not change.location:
        return change
    if _NAMES_A_SETTER.search(change.step):
        return change
    starters = set()
    for other in record.changes:
        is_same_step = other.pid == change.pid and other.step == change.step
        if other.kind == "runtime" and is_same_step:
            starters.add(other.owner)
    return replace(change, owner=starters.pop()) if len(starters) == 1 else change


def changes(record: Record) -> list[Change]:
    """Return the changes to other libraries' counts. One that follows a pin belongs to the pin."""
    found = []
    for change in [_with_owner(record, one) for one in record.changes if one.kind == "count"]:
        if change.owner in (None, change.subject):
            continue
        if record.host.thread_budget() == 1 and change.estimated and change.imported:
            continue  # a count that was only read at the end may be the library's own choice
        if is_raised(change) or not pin_behind(record, [change.owner], number(change.after)):
            found.append(change)
    return found


def settings_back(record: Record, change: Change) -> Iterator[Variant]:
    """Yield the victim's own calls that give it its count again, right after the culprit's step."""
    threads = number(change.before)
    for setter in Knobs(record, [change.subject]).own("threads", threads) if threads else ():
        code = setup_of(setter).first
        if code and change.imported:
            yield (RunFirst(code=f"import {change.imported}\n{code}", owner=change.owner),)
        elif code:
            yield marked(after(change, code), owner=change.owner)


def undone_by(record: Record, cure: Variant) -> list[Change]:
    return [change for change in changes(record) if cure in settings_back(record, change)]
