"""Where candidates come from: a library's probe, the runtimes that it loads, and its binaries."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..interventions import ImportFirst, RunAfter, RunFirst, SetOption, SetVariable, Variant
from ..interventions.variants import marked, variables
from ..model.costs import OptionCall
from ..model.findings import Finding
from ..model.host import OPENMP
from ..model.observations import Change
from ..model.probe import Knob, Option
from ..model.record import Record
from ..model.watch import Watch
from . import devices

THREAD_VARIABLES = {
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
    "gomp": "OMP_NUM_THREADS",
    "vcomp": "OMP_NUM_THREADS",
    "kmp": "OMP_NUM_THREADS",
}
PASSIVE = {"OMP_WAIT_POLICY": "PASSIVE"}
NO_SPIN = {
    "openblas": {"OPENBLAS_THREAD_TIMEOUT": "4"},
    "gomp": PASSIVE,
    "vcomp": PASSIVE,
    "kmp": {"KMP_BLOCKTIME": "0"},
}
# Whole words in the names of variables, by what they turn. inventory/variables.py looks for them.
THREAD_WORDS = "THREADS|NTHREADS|THREAD_COUNT"
SPIN_WORDS = "SPIN|SPINNING|SPINCOUNT|BLOCKTIME|BUSY|ACTIVE_WAIT"
BIND_WORDS = "BIND|BINDING|AFFINITY|PIN|PINNING"
FORK_WORDS = "FORK|FORKSAFE"
_NEGATIONS = "NO|DISABLE|DISABLED"
_UNBOUND: Mapping[str, str | None] = {
    "KMP_AFFINITY": "none",
    "OMP_PROC_BIND": "false",
    "OMP_PLACES": None,
    "GOMP_CPU_AFFINITY": None,
}
_MOST_DISCOVERED = 2  # variables of one library, for one purpose


def has_word(variable: str, words: str) -> bool:
    return bool(re.search(f"(^|_)({words})(_|$)", variable))


def _turned(knob: Knob, threads: int) -> Variant:
    def filled(text: str) -> str:
        return text.replace("{n}", str(threads))

    variant = variables({name: value and filled(value) for name, value in knob.env.items()})
    if knob.code:
        variant += (RunFirst(code=filled(knob.code).strip(), label=filled(knob.label)),)
    return marked(variant, usual=knob.usual)


def _at_the_call(module: str, option: Option, call: OptionCall, threads: int) -> SetOption:
    options = call.options or f"{module}_options"
    statements = [f"{options}.{option.set.replace('{n}', str(threads))}"]
    if not call.options:
        statements.insert(0, f"{options} = {call.module or module}.{option.options}()")
    if not call.options and not call.module:
        statements.insert(0, f"import {module}")
    argument = "" if call.options else f"{option.argument}={options}"
    return SetOption(
        line=call.location, call=call.call, code="; ".join(statements), argument=argument
    )


@dataclass(frozen=True)
class Knobs:
    """What can be turned on one library, or on several suspects."""

    record: Record
    names: Sequence[str]

    @classmethod
    def of(cls, finding: Finding, record: Record) -> "Knobs":
        return cls(record, [finding.culprit] if finding.culprit else finding.suspects)

    @property
    def runtimes(self) -> list[str]:
        """The kinds that are loaded. OpenBLAS is last: nearly all load it through NumPy."""
        environment = self.record.environment
        paths = {path for name in self.names for path in environment.library(name).runtimes}
        loaded = []
        for runtime in environment.runtimes:
            if runtime.path in paths or set(self.names) & set(runtime.loaded_by):
                loaded.append(runtime)
        if not loaded and self.record.command != "scan":
            loaded = list(environment.runtimes)
        loaded.sort(key=lambda runtime: (runtime.kind == "openblas", not runtime.is_openmp))
        return list(dict.fromkeys(runtime.kind for runtime in loaded))

    def own(self, purpose: str, threads: int = 1) -> Iterator[Variant]:
        for name in self.names:
            for knob in self.record.environment.library(name).knobs:
                if purpose in knob.purposes.split():
                    yield from self._ways_to_turn(name, knob, threads)

    def _ways_to_turn(self, name: str, knob: Knob, threads: int) -> Iterator[Variant]:
        """An edit of the user's own line comes before a patch. `tune` tries only the patch."""
        calls = self.record.program.option_calls if self.record.program else []
        own = [call for call in calls if knob.option and call.call == knob.option.call]
        if knob.option and own and self.record.command == "run":
            yield tuple(_at_the_call(name, knob.option, call, threads) for call in own)
        yield _turned(knob, threads)

    def discovered(self, words: str, value: str, negated: str | None = None) -> Iterator[Variant]:
        """Yield the variables with one of these words that a library with no built-in probe reads.

        `negated` is the value for a name such as X_DISABLE_FORK. One that only a binary tells of
        is marked as guessed.
        """
        for name in self.names:
            library = self.record.environment.library(name)
            known = [*library.documented_variables, *THREAD_VARIABLES.values()]
            found = [variable for variable in library.variables if has_word(variable, words)]
            for variable in found[:_MOST_DISCOVERED]:
                chosen = negated if negated and has_word(variable, _NEGATIONS) else value
                yield marked(variables({variable: chosen}), guessed=variable not in known)

    def fork_support(self) -> Iterator[Variant]:
        """Yield the discovered variables that may make a library safe to use after a fork."""
        return self.discovered(FORK_WORDS, "1", negated="0")

    def on_demand(self) -> Iterator[Variant]:
        """Yield the ways to take GPU memory only as it is needed."""
        yield from self.own(devices.MEMORY)
        yield from self.discovered("PREALLOC|PREALLOCATE", "false")
        yield from self.discovered("GROWTH", "true")

    def runtime_limits(self, threads: int) -> Variant:
        names = [THREAD_VARIABLES[kind] for kind in self.runtimes if kind in THREAD_VARIABLES]
        return variables(dict.fromkeys(names, str(threads)))

    def own_limits(self, threads: int) -> Iterator[Variant]:
        """Yield the limits on a library's own pool, and only then those on its runtimes."""
        yield from self.own("threads", threads)
        yield from self.discovered(THREAD_WORDS, str(threads))
        yield self.runtime_limits(threads)

    def hard_limit(self, threads: int) -> Variant:
        """Unlike OMP_NUM_THREADS, this holds where the code asks OpenMP for a number of its own."""
        is_openmp = set(OPENMP).intersection(self.runtimes)
        return variables({"OMP_THREAD_LIMIT": str(threads)} if is_openmp else {})

    def thread_limits(self, threads: int) -> Iterator[Variant]:
        yield from self.own("threads", threads)
        limits = self.runtime_limits(threads)
        for limit in limits:
            yield (limit,)
        if len(limits) > 1:
            yield limits
        yield from self.discovered(THREAD_WORDS, str(threads))


def is_in_force(record: Record, variant: Variant) -> bool:
    environment = record.environment
    # The values of these are not recorded.
    unknown = {name: "?" for library in environment.libraries for name in library.reads}
    given = unknown | environment.variables
    return all(
        isinstance(one, SetVariable) and given.get(one.variable) == one.value for one in variant
    )


def unbinding(record: Record) -> Variant:
    """Undo whichever of OpenMP's variables ask for binding."""
    given = record.environment.variables
    return variables({name: off for name, off in _UNBOUND.items() if given.get(name, off) != off})


def library_of_step(change: Change) -> str | None:
    """In a scan, the step may be that of a library which only imports the owner."""
    return change.scenario.treatment.steps[-1].library if change.scenario else change.owner


def step_of(change: Change) -> str:
    return change.step or "the call that changes it"


def after(change: Change, code: str) -> Variant:
    """Run some code right after the step that made a change."""
    step, library = step_of(change), library_of_step(change)
    return (RunAfter(code=code, step=step, library=library, line=change.location),)


def is_a_program(record: Record, name: str | None) -> bool:
    """Tell whether a library is a child process that is no Python."""
    return any(one.program == name for one in (record.watch or Watch()).processes)


def threadpool_limits(finding: Finding, record: Record, arguments: str) -> Variant:
    """It reaches only runtimes that are loaded, so it follows the culprit's import."""
    if is_a_program(record, finding.culprit):
        return ()
    call = f"from threadpoolctl import threadpool_limits\nthreadpool_limits({arguments})"
    is_installed = "threadpoolctl" in record.environment.requirements
    note = "" if is_installed else "needs: pip install threadpoolctl"
    if module := record.environment.library(finding.culprit).module:
        return (RunFirst(code=f"import {module}\n{call}", note=note),)
    step = finding.trigger or "the libraries are loaded"
    library, line = finding.culprit, finding.location
    return (RunAfter(code=call, step=step, library=library, line=line, note=note),)


def import_code(record: Record, names: Sequence[str]) -> str:
    lines = []
    for library in map(record.environment.library, names):
        if library.module:
            lines += library.imports or [f"import {library.module}"]
        elif library.path.endswith(".py"):
            lines += ["import runpy", f"runpy.run_path({library.path!r})"]
        else:
            lines += ["import ctypes", f"ctypes.CDLL({library.path!r})"]
    return "\n".join(lines)


def import_first(record: Record, names: Sequence[str]) -> Variant:
    if not names:
        return ()
    code = import_code(record, names)
    return (ImportFirst(order=list(names), code=code, note="before any other import"),)
