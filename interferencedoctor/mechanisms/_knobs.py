"""Where candidate fixes come from: a probe's own list, the runtimes that it loads, and names in its binaries.

A guess costs only the time to try it, since nothing is recommended untried.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..host.binaries import variable_names
from ..host.catalog import built_in
from ..model.probe import Probe
from ..model.report import Finding, Record
from ..model.scenario import THEN, Fix

_THREAD_VARIABLES = {
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
    "gomp": "OMP_NUM_THREADS",
    "kmp": "OMP_NUM_THREADS",
}


@dataclass(frozen=True)
class Knobs:
    """What can be turned on one library, or on several suspects."""

    record: Record
    probes: Mapping[str, Probe]
    names: Sequence[str]

    @property
    def variables(self) -> dict[str, str]:
        return self.record.environment.variables

    @property
    def runtimes(self) -> list[str]:
        """Kinds of the runtimes loaded. OpenBLAS is last: nearly every library loads it through NumPy."""
        environment = self.record.environment
        paths = {path for name in self.names for path in environment.library(name).runtimes}
        loaded = [each for each in environment.runtimes if each.path in paths or set(self.names) & set(each.loaded_by)]
        loaded = loaded or ([] if self.record.command == "scan" else environment.runtimes)
        ranked = sorted(loaded, key=lambda each: (each.kind == "openblas", not each.is_openmp))
        return list(dict.fromkeys(each.kind for each in ranked))

    def module(self, name: str | None) -> str | None:
        return self.probes[name].module if name and name in self.probes else name

    def of(self, name: str) -> Knobs:
        return Knobs(self.record, self.probes, [name])

    def own(self, purpose: str, threads: int = 1) -> Iterator[Fix]:
        for remedy in (each for name in self.names if name in self.probes for each in self.probes[name].remedies):
            if purpose in remedy.purposes.split():
                env = {name: value and value.replace("{n}", str(threads)) for name, value in remedy.env.items()}
                yield Fix(env=env, code=remedy.code and remedy.code.replace("{n}", str(threads)), usual=remedy.usual)

    def discovered(self, words: str, value: str) -> Iterator[Fix]:
        """Variables that a library with no built-in probe seems to read."""
        for name in self.names:
            if name not in built_in():
                found = [
                    each
                    for each in variable_names(self.record.environment.library(name).objects)
                    if re.search(words, each)
                ]
                yield from (Fix(env={variable: value}) for variable in found[:2])

    def thread_limits(self, threads: int) -> Iterator[Fix]:
        yield from self.own("threads", threads)
        names = list(dict.fromkeys(_THREAD_VARIABLES[kind] for kind in self.runtimes if kind in _THREAD_VARIABLES))
        yield from (Fix(env={name: str(threads)}) for name in names)
        if len(names) > 1:
            yield Fix(env=dict.fromkeys(names, str(threads)))
        yield from self.discovered("THREADS", str(threads))

    def threadpool_limits(self, finding: Finding, threads: int, api: str = "", usual: bool = False) -> Fix:
        """It reaches only runtimes that are loaded, so it follows the culprit's import."""
        call = f"from threadpoolctl import threadpool_limits\nthreadpool_limits({threads}{api and f', {api!r}'})"
        note = "" if "threadpoolctl" in self.record.environment.requirements else "needs: pip install threadpoolctl"
        module = self.module(finding.culprit)
        if module:
            return Fix(code=f"import {module}\n{call}", usual=usual, note=note)
        code = f"{THEN}{finding.trigger or 'the libraries are loaded'}:\n{call}"
        return Fix(code=code, after_library=finding.culprit, usual=usual, note=note)


def around(finding: Finding, knobs: Knobs, save: str, restore: str) -> Fix:
    """Saves a setting, and restores it after the trigger. Around an import, that is one piece of code to run first."""
    steps = finding.scenario.treatment.steps if finding.scenario else ()
    library = next((step.library for step in steps if step.library == finding.culprit), None)
    library = library or next((step.library for step in steps if step.library), finding.culprit)
    module = knobs.module(library)
    if module and finding.trigger == f"import {module}":
        return Fix(code=f"{save}\nimport {module}\n{restore}")
    return Fix(code=f"{save}\n{THEN}{finding.trigger or 'the call that changes it'}:\n{restore}", after_library=library)


def import_first(knobs: Knobs, names: Sequence[str]) -> Fix:
    lines = []
    for name in names:
        module, path = knobs.module(name), knobs.record.environment.library(name).path
        loader = (
            f"import runpy\nrunpy.run_path({path!r})"
            if path.endswith(".py")
            else f"import ctypes\nctypes.CDLL({path!r})"
        )
        lines.append(f"import {module}" if module else loader)
    return Fix(code="\n".join(lines), note="before any other import")
