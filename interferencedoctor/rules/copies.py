"""Describes copies of one shared object in two packages.

Healthy environments have these too, so they are evidence and never a verdict.
"""

from collections.abc import Iterator, Sequence

from ..model.observations import Binding
from ..model.record import Record
from ..words import file_name, listed, stem

_MOST_BINDINGS = 3  # that a finding quotes; likewise for pairs of packages


def bindings_among(record: Record, libraries: Sequence[str]) -> list[Binding]:
    """Return the bindings between these libraries' packages.

    The system's copy counts too: it belongs to no package, and may answer for any.
    """
    packages = {record.environment.library(name).package for name in libraries} | {None}
    return [
        binding
        for binding in record.bindings
        if binding.package in packages and binding.lender in packages
    ]


def borrowed_by(record: Record, libraries: Sequence[str]) -> list[Binding]:
    packages = {record.environment.library(name).package for name in libraries}
    return [binding for binding in record.bindings if binding.package in packages]


def evidence(record: Record, libraries: Sequence[str], stack: Sequence[str]) -> Iterator[str]:
    """Yield sentences on the libraries' copies. What is on the failing stack comes first."""
    frames = " ".join(stack)
    bindings = bindings_among(record, libraries)
    bindings.sort(key=lambda binding: file_name(binding.lender_file) not in frames)
    yield from map(str, bindings[:_MOST_BINDINGS])
    twins = [twin for twin in record.twins if set(twin.libraries) <= set(libraries)]
    twins.sort(key=lambda twin: not any(file_name(path) in frames for path in twin.paths))
    pairs = list(dict.fromkeys(twin.libraries for twin in twins))
    for pair in pairs[:_MOST_BINDINGS]:
        stems = [stem(twin.paths[0]) for twin in twins if twin.libraries == pair]
        yield f"{listed(pair)} each bundle their own {listed(stems, 4)}"
