"""Where remedies come from: a probe's own list, the runtimes that a library loads, and names in its binaries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model.findings import Finding
from ..model.observations import Change
from ..model.record import Record
from ..model.scenario import Remedy
from . import devices

THREAD_VARIABLES = {
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
    "gomp": "OMP_NUM_THREADS",
    "kmp": "OMP_NUM_THREADS",
}
PASSIVE: dict[str, str | None] = {"OMP_WAIT_POLICY": "PASSIVE"}
NO_SPIN: dict[str, dict[str, str | None]] = {
    "openblas": {"OPENBLAS_THREAD_TIMEOUT": "4"},
    "gomp": PASSIVE,
    "kmp": {"KMP_BLOCKTIME": "0"},
}
_UNBOUND = {
    "KMP_AFFINITY": "none",
    "OMP_PROC_BIND": "false",
    "OMP_PLACES": None,
    "GOMP_CPU_AFFINITY": None,
}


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
        """Kinds of the runtimes loaded. OpenBLAS is last: nearly every library loads it through NumPy."""
        environment = self.record.environment
        paths = {path for name in self.names for path in environment.library(name).runtimes}
        loaded = [
            each
            for each in environment.runtimes
            if each.path in paths or set(self.names) & set(each.loaded_by)
        ]
        if not loaded and self.record.command != "scan":
            loaded = environment.runtimes
        ranked = sorted(loaded, key=lambda each: (each.kind == "openblas", not each.is_openmp))
        return list(dict.fromkeys(each.kind for each in ranked))

    def own(self, purpose: str, threads: int = 1) -> Iterator[Remedy]:
        for name in self.names:
            for knob in self.record.environment.library(name).knobs:
                if purpose in knob.purposes.split():
                    env = {
                        key: value and value.replace("{n}", str(threads))
                        for key, value in knob.env.items()
                    }
                    code = (knob.code or "").replace("{n}", str(threads))
                    label = knob.label.replace("{n}", str(threads))
                    yield Remedy(env=env, first=code.strip(), usual=knob.usual, label=label)

    def discovered(self, words: str, value: str) -> Iterator[Remedy]:
        """Variables that a library with no built-in probe seems to read."""
        for name in self.names:
            found = [
                each
                for each in self.record.environment.library(name).variables
                if re.search(words, each)
            ]
            for variable in found[:2]:
                yield Remedy(env={variable: value})

    def on_demand(self) -> Iterator[Remedy]:
        """Ways to take GPU memory only as it is needed."""
        yield from self.own(devices.MEMORY)
        yield from self.discovered("PREALLOC", "false")
        yield from self.discovered("GROWTH", "true")

    def runtime_limits(self, threads: int) -> dict[str, str | None]:
        return {
            THREAD_VARIABLES[kind]: str(threads)
            for kind in self.runtimes
            if kind in THREAD_VARIABLES
        }

    def thread_limits(self, threads: int) -> Iterator[Remedy]:
        yield from self.own("threads", threads)
        limits = self.runtime_limits(threads)
        for name, value in limits.items():
            yield Remedy(env={name: value})
        if len(limits) > 1:
            yield Remedy(env=limits)
        yield from self.discovered("THREADS", str(threads))


def is_in_force(record: Record, remedy: Remedy) -> bool:
    variables = record.environment.variables
    return remedy.is_only_variables and all(
        variables.get(name) == to for name, to in remedy.env.items()
    )


def unbinding(record: Record) -> Remedy:
    """Undoes whichever of OpenMP's variables ask for binding."""
    variables = record.environment.variables
    return Remedy(
        env={name: value for name, value in _UNBOUND.items() if variables.get(name, value) != value}
    )


def after(change: Change, then: str, first: str = "", label: str = "") -> Remedy:
    """Code to run right after the step that made a change."""
    library = change.scenario.treatment.steps[-1].library if change.scenario else change.owner
    step = change.step or "the call that changes it"
    label = label and f"{label} after {step}"
    return Remedy(
        first=first,
        then=then,
        after_step=step,
        after_library=library,
        after_line=change.location,
        label=label,
    )


def threadpool_limits(
    finding: Finding, record: Record, arguments: str, usual: bool = False
) -> Remedy:
    """It reaches only runtimes that are loaded, so it follows the culprit's import."""
    call = f"from threadpoolctl import threadpool_limits\nthreadpool_limits({arguments})"
    note = (
        ""
        if "threadpoolctl" in record.environment.requirements
        else "needs: pip install threadpoolctl"
    )
    module = record.environment.library(finding.culprit).module
    if module:
        return Remedy(first=f"import {module}\n{call}", usual=usual, note=note)
    step = finding.trigger or "the libraries are loaded"
    return Remedy(
        then=call,
        after_step=step,
        after_library=finding.culprit,
        after_line=finding.location,
        usual=usual,
        note=note,
    )


def import_first(record: Record, names: Sequence[str]) -> Remedy:
    lines = []
    for library in map(record.environment.library, names):
        if library.module:
            lines += library.imports or [f"import {library.module}"]
        elif library.path.endswith(".py"):
            lines += ["import runpy", f"runpy.run_path({library.path!r})"]
        else:
            lines += ["import ctypes", f"ctypes.CDLL({library.path!r})"]
    label = f"load {', then '.join(names)}" if names[1:] else f"load {names[0]} first"
    return Remedy(first="\n".join(lines), label=label, note="before any other import")
