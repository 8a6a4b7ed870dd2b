"""What a patient expert would try on a failing program, likeliest first."""

import ast
import builtins
from collections.abc import Iterator, Sequence

from ..model.failure import Failure
from ..model.host import Library
from ..model.observations import Change
from ..model.record import Record
from ..model.scenario import Remedy
from ..model.triage import Idea
from ..model.watch import Watch
from ..words import listed
from . import devices, forks, undoing
from .knobs import NO_SPIN, THREAD_VARIABLES, Knobs, import_first, is_in_force
from .wording import changes_by_owner

_MOST_LIBRARIES = 10  # of each kind of idea
_LONGEST_STRING = 8  # in a call that is copied into a fix, and so into the report
_ONLY_HIDES = "KMP_DUPLICATE_LIB_OK"


def state(record: Record, changes: Sequence[Change], in_place: bool = False) -> Idea:
    remedy = undoing.undoing(record, changes, in_place)
    return Idea(
        kind="state", libraries=[changes[0].owner or ""], remedy=remedy, undone=list(changes)
    )


def order(record: Record, libraries: Sequence[str]) -> Idea:
    return Idea(kind="order", libraries=list(libraries), remedy=import_first(record, libraries))


def postponed(libraries: Sequence[str]) -> Idea:
    note = (
        f"do not import {listed(libraries)} before it is needed; if it never is, remove the import"
    )
    remedy = Remedy(
        postponed=list(libraries), label=f"without {listed(libraries)}, until first used", note=note
    )
    return Idea(kind="absence", libraries=list(libraries), remedy=remedy)


def _blocked(library: str) -> Idea:
    code = f"import sys\nsys.modules[{library!r}] = None"
    remedy = Remedy(
        first=code,
        label=f"without {library}",
        note=f"or uninstall {library}: only a library imports it",
    )
    return Idea(kind="absence", libraries=[library], remedy=remedy)


def _bound_names(statement: str) -> set[str]:
    aliases = [node for node in ast.walk(ast.parse(statement)) if isinstance(node, ast.alias)]
    return {alias.asname or alias.name.partition(".")[0] for alias in aliases}


def rehearsal(record: Record, ending: Failure, absent: Sequence[str]) -> Idea | None:
    """If the failing call needs nothing but imports."""
    statements = [
        line
        for each in record.environment.libraries
        if each.name not in absent
        for line in each.imports
    ]
    try:
        nodes = list(ast.walk(ast.parse(ending.step, mode="eval")))
        bound = {statement: _bound_names(statement) for statement in statements}
    except SyntaxError:
        return None
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    texts = [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes))
    ]
    needed = [statement for statement in statements if bound[statement] & names]
    if (
        not needed
        or names.difference(vars(builtins), *bound.values())
        or any(text[_LONGEST_STRING:] for text in texts)
    ):
        return None
    label = f"make that call before {listed(absent)} is imported"
    remedy = Remedy(first="\n".join([*needed, ending.step]), label=label, note=label)
    return Idea(kind="rehearsal", libraries=list(absent), remedy=remedy)


def loaded_before(watch: Watch, library: str) -> list[str]:
    """For a library that only another imports, all of the program's own."""
    return watch.used[: watch.used.index(library)] if library in watch.used else watch.used


def _states(record: Record) -> Iterator[Idea]:
    for owner in filter(None, changes_by_owner(record, *undoing.KINDS)):
        yield from (state(record, changes) for changes in undoing.by_step(record, owner))


def _orders(record: Record, watch: Watch, libraries: list[Library]) -> Iterator[Idea]:
    movable = [library.name for library in libraries if loaded_before(watch, library.name)]
    yield from (order(record, [name]) for name in movable[:_MOST_LIBRARIES])


def _absences(watch: Watch, libraries: list[Library], called: str | None) -> Iterator[Idea]:
    names = [library.name for library in libraries if library.module and library.name != called]
    direct = [name for name in names if name in watch.used]
    yield from (postponed([name]) for name in direct[:_MOST_LIBRARIES])
    yield from map(_blocked, [name for name in names if name not in direct][:_MOST_LIBRARIES])
    if direct[1:]:
        yield postponed(direct)


def _own_knobs(record: Record, library: Library) -> Iterator[Remedy]:
    knobs = Knobs(record, [library.name])
    purposes = library.purposes - {devices.MEMORY, devices.FORK}
    for purpose in sorted(
        purposes, key=lambda purpose: (purpose != "fork", purpose != "threads", purpose)
    ):
        yield from (remedy for remedy in knobs.own(purpose) if not remedy.usual)
    yield from (
        Remedy(env={name: value}) for name, values in library.variants.items() for value in values
    )
    yield from knobs.discovered("THREADS", "1")
    yield from knobs.discovered("SPIN|BLOCKTIME|BUSY|BIND|AFFINITY|(^|_)PIN", "0")


def _settings(
    record: Record, libraries: list[Library], in_import: bool
) -> Iterator[tuple[list[str], Remedy]]:
    """With whose they are. OpenBLAS reads OpenMP's variable too, so its own is tried first."""
    runtimes = sorted(record.environment.runtimes, key=lambda runtime: runtime.is_openmp)
    limits: dict[str, str | None] = {}
    for library in libraries:
        yield from (([library.name], remedy) for remedy in _own_knobs(record, library))
        for kind in (
            each.kind
            for each in runtimes
            if library.name in each.loaded_by and each.kind in THREAD_VARIABLES
        ):
            limits[THREAD_VARIABLES[kind]] = "1"
            layers = [
                {"MKL_THREADING_LAYER": layer} for layer in ("GNU", "SEQUENTIAL") if kind == "mkl"
            ]
            for env in filter(None, [{THREAD_VARIABLES[kind]: "1"}, NO_SPIN.get(kind), *layers]):
                yield [library.name], Remedy(env=dict(env))
    yield from (
        ([], Remedy(env={name: None}))
        for name in record.environment.variables
        if name != _ONLY_HIDES
    )
    if in_import:  # a runtime that brings the process down as it loads was never recorded
        limits |= dict.fromkeys(THREAD_VARIABLES.values(), "1")
    yield [], Remedy(env=limits)


def _of_gpus(
    record: Record, watch: Watch, ending: Failure, libraries: list[Library]
) -> Iterator[Idea]:
    """Without NVML the holder of memory is unknown, so every library's knob is tried."""
    is_short = devices.changes(record) or devices.ran_out(ending)
    for library in libraries:
        knobs = Knobs(record, [library.name])
        remedies = [*knobs.own(devices.FORK)] if devices.start_before_fork(record, watch) else []
        remedies += knobs.on_demand() if is_short else []
        yield from (
            Idea(kind="setting", libraries=[library.name], remedy=remedy) for remedy in remedies
        )


def ideas(record: Record, watch: Watch, ending: Failure) -> list[Idea]:
    """The libraries on the failing stack come first in each kind."""
    suspects = list(filter(None, [ending.called, *ending.libraries]))
    suspects += [pool.owner for pool in watch.pools if pool.owner and not pool.at_import]
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([*suspects, *watch.used]))}
    libraries = sorted(
        record.environment.libraries, key=lambda library: ranks.get(library.name, len(ranks))
    )
    first = [Idea(kind="start", remedy=remedy) for remedy in forks.other_starts(record)]
    first += _of_gpus(record, watch, ending, libraries)
    if ending.kind == "crash" and record.program and record.program.untraceable:
        first.append(
            Idea(kind="setting", remedy=Remedy(env={"PYTHONFAULTHANDLER": "1"}))
        )  # a traced trial has that on
    knobs = _settings(
        record, libraries, ending.step.startswith(("import ", "from ")) and bool(ending.called)
    )
    settings = [Idea(kind="setting", libraries=whose, remedy=remedy) for whose, remedy in knobs]
    loading = [
        *_states(record),
        *_orders(record, watch, libraries),
        *_absences(watch, libraries, ending.called),
    ]
    in_child = watch.process(ending.pid).forked
    unique: dict[object, Idea] = {}
    for idea in [*first, *settings, *loading] if in_child else [*first, *loading, *settings]:
        if not is_in_force(record, idea.remedy):
            unique.setdefault(idea.remedy.key, idea)
    return list(unique.values())
