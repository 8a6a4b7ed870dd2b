"""Narrows a group that shows a fault to a smallest set that still does, in about k log n trials."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def smallest(items: Sequence[Item], shows_fault: Callable[[list[Item]], bool]) -> list[Item]:
    """Keeps the order. `items` as a whole must show the fault.

    Bisects for the shortest prefix that shows it. The last of that prefix is needed: set it aside, and repeat.
    """
    needed: list[Item] = []
    rest = list(items)
    while rest and not (needed and shows_fault(needed)):
        low, high = 0, len(rest)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if shows_fault(rest[:middle] + needed) else (middle, high)
        needed, rest = [rest[high - 1], *needed], rest[: high - 1]
    return needed
