"""What a patient expert would try on a failing program, likeliest first."""

import ast
import builtins
from collections.abc import Iterator, Sequence

from ..interventions import BlockImport, CallFirst, PostponeImport, Variant
from ..interventions.variants import is_usual, marked, unique, variables
from ..model.failure import Failure
from ..model.host import Library
from ..model.record import Record
from ..model.watch import Watch
from ..words import listed
from . import counts, devices, forks, loader_cures, loading_causes, undoing
from .knobs import (
    BIND_WORDS,
    NO_SPIN,
    SPIN_WORDS,
    THREAD_VARIABLES,
    THREAD_WORDS,
    Knobs,
    import_first,
    is_in_force,
)
from .mechanisms import denormals
from .messages import matches
from .outcomes import is_untraceable
from .wording import changes_by_owner

_MOST_LIBRARIES = 10  # for each kind of candidate
_LONGEST_STRING = 8  # in a call that is copied into a fix, and so into the report


def _postponed(names: Sequence[str]) -> Variant:
    note = "do not import {} before it is needed; if it never is, remove the import"
    return tuple(PostponeImport(package=name, note=note.format(name)) for name in names)


def _bound_names(statement: str) -> set[str]:
    aliases = [node for node in ast.walk(ast.parse(statement)) if isinstance(node, ast.alias)]
    return {alias.asname or alias.name.partition(".")[0] for alias in aliases}


def _has_long_string(nodes: list[ast.AST]) -> bool:
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return any(isinstance(value, (str, bytes)) and value[_LONGEST_STRING:] for value in values)


def call_first(record: Record, failure: Failure, absent: Sequence[str]) -> Variant:
    """Make the failing call before some libraries are loaded, if it needs nothing but imports."""
    present = [library for library in record.environment.libraries if library.name not in absent]
    statements = [statement for library in present for statement in library.imports]
    try:
        nodes = list(ast.walk(ast.parse(failure.step, mode="eval")))
        bound = {statement: _bound_names(statement) for statement in statements}
    except SyntaxError:
        return ()
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    needed = [statement for statement in statements if bound[statement] & names]
    if not needed or names.difference(vars(builtins), *bound.values()) or _has_long_string(nodes):
        return ()
    note = f"make that call before {listed(absent)} is imported"
    return (CallFirst(code="\n".join([*needed, failure.step]), before=list(absent), note=note),)


def loaded_before(watch: Watch, library: str) -> list[str]:
    """For a library that only another imports, return all of the program's own."""
    return watch.used[: watch.used.index(library)] if library in watch.used else watch.used


def _states(record: Record) -> Iterator[Variant]:
    """Several libraries may each break the program in the same way, so all are put back too."""
    everything: Variant = ()
    for owner in filter(None, changes_by_owner(record, *undoing.KINDS)):
        for variant in undoing.undoings(record, owner, undoing.KINDS):
            everything += variant
            yield variant
    yield everything
    for change in counts.changes(record):
        yield from counts.settings_back(record, change)


def _orders(record: Record, watch: Watch, libraries: list[Library]) -> Iterator[Variant]:
    movable = [library.name for library in libraries if loaded_before(watch, library.name)]
    for name in movable[:_MOST_LIBRARIES]:
        yield import_first(record, [name])


def _absences(watch: Watch, libraries: list[Library], called: str | None) -> Iterator[Variant]:
    names = [library.name for library in libraries if library.module and library.name != called]
    direct = [name for name in names if name in watch.used]
    for name in direct[:_MOST_LIBRARIES]:
        yield _postponed([name])
    for name in [name for name in names if name not in direct][:_MOST_LIBRARIES]:
        yield (BlockImport(package=name, note=f"or uninstall {name}: only a library imports it"),)
    yield _postponed(direct)


def _own_knobs(record: Record, library: Library) -> Iterator[Variant]:
    knobs = Knobs(record, [library.name])
    purposes = sorted(library.purposes - {devices.MEMORY, devices.FORK, denormals.NAME})
    for purpose in sorted(purposes, key=lambda purpose: (purpose != "fork", purpose != "threads")):
        yield from (variant for variant in knobs.own(purpose) if not is_usual(variant))
    for name, values in library.variants.items():
        yield from (variables({name: value}) for value in values)
    yield from knobs.discovered(THREAD_WORDS, "1")
    yield from knobs.discovered(f"{SPIN_WORDS}|{BIND_WORDS}", "0")


def _runtime_knobs(record: Record, library: Library) -> Iterator[Variant]:
    """OpenBLAS reads OpenMP's variable too, so its own is tried first."""
    for runtime in sorted(record.environment.runtimes, key=lambda runtime: runtime.is_openmp):
        if library.name not in runtime.loaded_by or runtime.kind not in THREAD_VARIABLES:
            continue
        yield variables({THREAD_VARIABLES[runtime.kind]: "1"})
        yield variables(NO_SPIN.get(runtime.kind, {}))
        if runtime.kind == "mkl":
            yield variables({"MKL_THREADING_LAYER": "GNU"})
            yield variables({"MKL_THREADING_LAYER": "SEQUENTIAL"})


def _settings(record: Record, failure: Failure, libraries: list[Library]) -> Iterator[Variant]:
    for library in libraries:
        for variant in [*_own_knobs(record, library), *_runtime_knobs(record, library)]:
            yield marked(variant, owner=library.name)
    if failure.step.startswith(("import ", "from ")) and failure.called:
        # A runtime that brings the process down as it loads was never recorded.
        yield variables(dict.fromkeys(THREAD_VARIABLES.values(), "1"))
    else:
        yield Knobs(record, [library.name for library in libraries]).runtime_limits(1)


def _of_gpus(record: Record, failure: Failure, libraries: list[Library]) -> Iterator[Variant]:
    """Without NVML the holder of memory is unknown, so every library's knob is tried."""
    for library in libraries:
        knobs, variants = Knobs(record, [library.name]), list[Variant]()
        if devices.start_before_fork(record, record.watch or Watch()):
            variants += knobs.own(devices.FORK)
        if devices.changes(record) or devices.may_have_run_out(failure):
            variants += knobs.on_demand()
        yield from (marked(variant, owner=library.name) for variant in variants)


def _by_suspicion(record: Record, watch: Watch, failure: Failure) -> list[Library]:
    """The libraries on the failing stack come first."""
    owners = [pool.owner for pool in watch.pools if not pool.at_import]
    suspects = dict.fromkeys([failure.called, *failure.libraries, *owners, *watch.used])
    ranks = {name: rank for rank, name in enumerate(suspects)}
    libraries = record.environment.libraries
    return sorted(libraries, key=lambda library: ranks.get(library.name, len(ranks)))


def _new(record: Record, variants: list[Variant]) -> list[Variant]:
    return [variant for variant in unique(variants) if not is_in_force(record, variant)]


def _of_loading(record: Record, failure: Failure, libraries: list[Library]) -> list[Variant]:
    """No order helps against the symbols of the executable or of a preload, so those come first."""
    watch = record.watch or Watch()
    at_start = [binding for binding in record.bindings if binding.brought_by]
    found = [*_states(record), loader_cures.deep_binding(record, at_start)]
    found += _orders(record, watch, libraries)
    found += _absences(watch, libraries, failure.called)
    return [*found, loader_cures.deep_binding(record, record.bindings)]


def _of_settled(record: Record, failure: Failure, libraries: list[Library]) -> list[Variant]:
    """Its cause is known. A parent's variables, or what was loaded earlier, may have led to it."""
    error = failure.load
    found: list[Variant] = []
    if error and failure.in_child:
        found += _states(record)
    if error and (error.loaded_by or error.problem == "tls"):
        found += _orders(record, record.watch or Watch(), libraries)
    return found


def candidates(record: Record, failure: Failure) -> tuple[list[Variant], list[Variant]]:
    """Return those to try before the user's own variables are suspected, and those for after."""
    watch = record.watch or Watch()
    libraries = _by_suspicion(record, watch, failure)
    if loading_causes.is_settled(failure):
        return _new(record, _of_settled(record, failure, libraries)), []
    first = [*forks.other_starts(record), *_of_gpus(record, failure, libraries)]
    first += forks.supports(record, libraries)
    if failure.kind == "crash" and is_untraceable(record):  # a traced trial has this on
        first.append(variables({"PYTHONFAULTHANDLER": "1"}))
    settings = list(_settings(record, failure, libraries))
    loading = _of_loading(record, failure, libraries)
    if any(match.mechanism == "duplicate-runtime" for match in matches(failure.message)):
        loading = [*loader_cures.one_openmp(record), *loading]
    if watch.process(failure.pid).forked:
        return _new(record, first + settings + loading), []
    return _new(record, first + loading), _new(record, settings)
