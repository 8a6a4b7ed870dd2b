"""Narrows a set that has some effect to a smallest one that still does, in about k log n trials."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Test = Callable[[list[Item]], bool | None]  # null: this set gives no answer


def _last_needed(rest: list[Item], needed: list[Item], has_effect: Test[Item]) -> range:
    """Bisect for the shortest prefix that has the effect. Return the places where it may end."""
    low, high = 0, len(rest)
    unanswered: set[int] = set()
    while lengths := [length for length in range(low + 1, high) if length not in unanswered]:
        length = lengths[(len(lengths) - 1) // 2]
        answer = has_effect(rest[:length] + needed)
        if answer is None:
            unanswered.add(length)
        elif answer:
            high = length
        else:
            low = length
    return range(low, high)


def minimise(items: Sequence[Item], has_effect: Test[Item]) -> list[Item]:
    """Keep the order. `items` as a whole must have the effect.

    The last item of the shortest prefix that has it is needed: set that aside, and repeat.
    """
    needed: list[Item] = []
    rest = list(items)
    while rest and not (needed and has_effect(needed)):
        places = _last_needed(rest, needed, has_effect)
        needed = rest[places.start : places.stop] + needed
        rest = rest[: places.start]
    return needed
