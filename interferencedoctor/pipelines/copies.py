"""For a failing program: the shared objects that two packages bring, and whose copy answers."""

import itertools

from ..engine.engine import Engine
from ..engine.question import Question
from ..interventions.variants import variables
from ..inventory import binaries, bindings
from ..inventory.packages import Package
from ..model.metrics import Objective
from ..model.observations import Overlap
from ..rules import failure_cures
from ..rules.failures import loads
from ..subjects.program.program import Program

_MOST_LIBRARIES = 12
_BINDINGS = "bindings"


def _bundled(package: Package) -> dict[str, str]:
    stems = {binaries.stem(path): path for path in package.native}
    return {stem: path for stem, path in stems.items() if stem.startswith("lib")}


def _twins(program: Program) -> list[Overlap]:
    libraries = program.record.environment.libraries[:_MOST_LIBRARIES]
    packages = {
        library.name: program.packages.named(library.package or "") for library in libraries
    }
    bundles = {name: _bundled(package) for name, package in packages.items() if package}
    twins = []
    for first, second in itertools.combinations(bundles, 2):
        if packages[first] != packages[second]:
            for stem in sorted(bundles[first].keys() & bundles[second].keys()):
                paths = bundles[first][stem], bundles[second][stem]
                twins.append(Overlap((first, second), paths))
    return twins


def find_copies(program: Program, engine: Engine) -> None:
    """Without --verify the program runs only once, so the engine then has only its imports."""
    record, watch = program.record, program.record.watch
    has_packages = any(library.package for library in record.environment.libraries)
    if not watch or watch.succeeded or not has_packages:
        return
    causes = {cure[-1].cause for cure in failure_cures.cures(record)}
    if causes and causes <= {"start", "state", "setting"} and not loads(record):
        return  # no clash is suspected
    record.twins = _twins(program)
    if not program.options.verify and len(watch.used) < 2:
        return
    question = Question(
        subject=_BINDINGS,
        purpose=_BINDINGS,
        objective=Objective("failure"),
        libraries=tuple(watch.used),
    )
    with bindings.logged(program.reaper.folder) as log:
        engine.run_once(question, [variables(log.variables)])
        record.bindings = log.read(program.packages)
