"""Turns leads that stand for many candidates into candidates, one at a time."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from ..engine.comparison import Verdict
from ..interventions import ChangePackage, Variant
from ..interventions.variants import unique

Versions = Callable[[ChangePackage], Iterable[str]]
_MOST_PARTS = 12  # of one group


def working_parts(group: Variant, screen: Callable[[Variant], Verdict]) -> Iterator[Variant]:
    """Yield the parts of a group that cure. The program may need one variable, and die of another.

    So a part under which it fails in another way is split, and one that changes nothing is not.
    """
    parts = deque([group])
    for _ in range(_MOST_PARTS):
        if not parts:
            return
        part = parts.popleft()
        verdict = screen(part)
        if verdict == "better" or (verdict == "different failure" and len(part) == 1):
            yield part
        elif verdict in ("different failure", "worse") and len(part) > 1:
            half = len(part) // 2
            parts += [part[:half], part[half:]]


def no_versions(lead: ChangePackage) -> Iterable[str]:
    """Stand in for an index where no other version is to be tried."""
    return ()


def _resolved(lead: ChangePackage, versions: Versions) -> Iterator[Variant]:
    for version in versions(lead):
        yield (replace(lead, version=version, specifier=""),)


def nearest_first(leads: list[Variant], versions: Versions) -> Iterator[Variant]:
    """Yield the nearest version of each lead, then the next of each, and so on."""
    changes = [one for lead in unique(leads) for one in lead if isinstance(one, ChangePackage)]
    walks = deque(_resolved(change, versions) for change in changes)
    while walks:
        walk = walks.popleft()
        for variant in itertools.islice(walk, 1):
            yield variant
            walks.append(walk)
