"""For a failing program: the shared objects that two of its packages each bring, and whose copy answers."""

import itertools

from ...inventory import binaries, bindings
from ...inventory.packages import Package
from ...model.observations import Overlap
from ...model.record import Record
from ...model.scenario import Remedy
from ...rules.knobs import import_first
from .imports import fate_of_code
from .program import Program

_MOST_LIBRARIES = 12


def _bundled(package: Package) -> dict[str, str]:
    return {
        binaries.stem(path): path
        for path in package.native
        if binaries.stem(path).startswith("lib")
    }


def _twins(program: Program, record: Record) -> list[Overlap]:
    libraries = record.environment.libraries[:_MOST_LIBRARIES]
    packages = {each.name: program.packages.named(each.package or "") for each in libraries}
    bundles = {name: _bundled(package) for name, package in packages.items() if package}
    return [
        Overlap((first, second), (bundles[first][stem], bundles[second][stem]))
        for first, second in itertools.combinations(bundles, 2)
        for stem in sorted(bundles[first].keys() & bundles[second].keys())
        if packages[first] != packages[second]
    ]


def find_copies(program: Program, record: Record) -> None:
    """Without --verify the program runs only once, so then its imports stand in for it."""
    if (
        not record.watch
        or record.watch.succeeded
        or not any(each.package for each in record.environment.libraries)
    ):
        return
    record.twins = _twins(program, record)
    with bindings.logged(program.reaper.folder) as log:
        if program.options.verify:
            program.time([Remedy(env=dict(log.variables))], None)
        elif len(record.watch.used) > 1:
            fate_of_code(program, import_first(record, record.watch.used).first, log.variables)
        record.bindings = log.read(program.packages)
