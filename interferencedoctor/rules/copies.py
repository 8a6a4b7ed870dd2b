"""Two packages with copies of one shared object. Healthy environments have these too: evidence, and never a verdict."""

import re
from collections.abc import Iterator, Sequence

from ..model.observations import Binding, Overlap
from ..model.record import Record
from ..words import file_name, listed

_MOST_BINDINGS = 3


def _stem(overlap: Overlap) -> str:
    return re.sub(r"(-[0-9a-f]{8})+|\..*", "", file_name(overlap.paths[0]))


def bindings_among(record: Record, libraries: Sequence[str]) -> list[Binding]:
    """The system's copy belongs to no package, and may answer for any."""
    packages = {record.environment.library(name).package for name in libraries} | {None}
    return [
        each for each in record.bindings if each.package in packages and each.lender in packages
    ]


def evidence(record: Record, libraries: Sequence[str], stack: Sequence[str]) -> Iterator[str]:
    """What is on the failing stack comes first."""
    frames = " ".join(stack)
    bindings = sorted(
        bindings_among(record, libraries),
        key=lambda each: file_name(each.lender_file) not in frames,
    )
    yield from map(str, bindings[:_MOST_BINDINGS])
    twins = [each for each in record.twins if set(each.libraries) <= set(libraries)]
    twins.sort(key=lambda each: not any(file_name(path) in frames for path in each.paths))
    for pair in list(dict.fromkeys(each.libraries for each in twins))[:_MOST_BINDINGS]:
        stems = [_stem(each) for each in twins if each.libraries == pair]
        yield f"{listed(pair)} each bundle their own {listed(stems, 4)}"
