"""For a failing program: the shared objects that two packages bring, and whose copy answers."""

import itertools

from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.question import Question
from ..interventions.variants import variables
from ..inventory import bindings
from ..inventory.load_errors import Process
from ..inventory.packages import Package
from ..model.metrics import Objective
from ..model.observations import Overlap
from ..platforms.current import system
from ..rules import loading_causes
from ..rules.outcomes import failure_of
from ..subjects.program.program import Program
from ..words import stem

_MOST_LIBRARIES = 12
_BINDINGS = "bindings"


def _bundled(package: Package) -> dict[str, str]:
    return {stem(path): path for path in package.native if stem(path).startswith("lib")}


def _twins(program: Program) -> list[Overlap]:
    libraries = program.record.environment.libraries[:_MOST_LIBRARIES]
    packages = {
        library.name: program.packages.named(library.package or "") for library in libraries
    }
    bundles = {name: _bundled(package) for name, package in packages.items() if package}
    twins = []
    for first, second in itertools.combinations(bundles, 2):
        if packages[first] != packages[second]:
            for name in sorted(bundles[first].keys() & bundles[second].keys()):
                paths = bundles[first][name], bundles[second][name]
                twins.append(Overlap((first, second), paths))
    return twins


def find_copies(program: Program, engine: Engine) -> None:
    """Without --verify the program runs only once, so the engine then has only its imports."""
    record, watch = program.record, program.record.watch
    has_packages = any(library.package for library in record.environment.libraries)
    if not watch or watch.succeeded or not has_packages:
        return
    failure = failure_of(watch)
    if not failure or loading_causes.is_settled(failure):
        return
    if program.options.verify and watch.process(failure.pid).forked:
        return  # its parent had the same files, and went well
    record.twins = _twins(program)
    if not system.has_loader_log or (not program.options.verify and len(watch.used) < 2):
        return
    question = Question(
        subject=_BINDINGS,
        purpose=_BINDINGS,
        objective=Objective("failure"),
        libraries=tuple(watch.used),
    )
    with bindings.logged(program.reaper.folder) as log:
        engine.run_once(question, [variables(log.variables)])
        found, record.unfound = log.read(program.packages), log.unfound(program.packages)
    python = program.python
    process = Process(python.program, python.variables, {}, (), program.packages)
    record.bindings = [
        replace(binding, brought_by=process.starter_of(binding.lender_file)) for binding in found
    ]
