"""Two OpenMP runtimes abort, hang or miscompute."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model.evidence import Experiment, Failure
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..model.setting import Runtime
from ..words import listed
from . import _findings as shared
from ._knobs import Knobs, import_first

NAME = "duplicate-runtime"
SPOKEN_BY = "Those words come from the runtime"
_OWN_WORDS = re.compile(r"\bOMP: |libgomp: |OpenMP|already initiali[sz]ed")


def _copies(record: Record, libraries: list[str] | None = None) -> list[Runtime]:
    openmp = [each for each in record.environment.runtimes if each.is_openmp]
    return [each for each in openmp if libraries is None or set(libraries) & set(each.loaded_by)]


def claims(record: Record, failure: Failure) -> bool:
    """Two copies are common and mostly harmless, so the failure itself must point at one of them.

    It does if a runtime says so, is on the stack, or is all the native code that the libraries have.
    """
    copies = _copies(record, failure.libraries if record.command == "scan" else None)
    if failure.context not in ("together", "program") or len(copies) < 2 or "undefined symbol" in failure.message:
        return False
    text, paths = "\n".join([failure.message, *failure.stack]), {each.path for each in copies}
    libraries = [record.environment.library(name) for name in failure.libraries]
    only_runtimes = all(each.path in paths or (each.objects and set(each.objects) <= paths) for each in libraries)
    named = _OWN_WORDS.search(text) or any(each.file in text for each in copies)
    named = named or any(line.startswith(SPOKEN_BY) for line in failure.evidence)
    return bool(named or (libraries and only_runtimes) or failure.kind == "wrong")


def _origins(copies: list[Runtime]) -> list[str]:
    return [
        f"{each.file} comes from {f'the package {each.package}' if each.package else 'no installed package'}"
        + (f", loaded by {listed(each.loaded_by, 4)}" if each.loaded_by else "")
        for each in copies
    ]


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    failures = [each for each in record.failures if claims(record, each)]
    for failure in failures:
        finding = shared.from_failure(NAME, record, failure)
        finding.title = f"Two OpenMP runtimes: {finding.title}"
        finding.evidence += _origins(_copies(record, failure.libraries) or _copies(record))
        finding.advice = [
            "Install builds that share one OpenMP runtime, or keep these libraries in separate processes.",
            "KMP_DUPLICATE_LIB_OK is no cure: it silences the check, and both runtimes stay.",
        ]
        yield finding
    copies = _copies(record)
    if len(copies) > 1 and not failures:
        evidence = _origins(copies)
        if "KMP_DUPLICATE_LIB_OK" in record.environment.variables:
            evidence.append("KMP_DUPLICATE_LIB_OK is set, so a clash between them would not announce itself")
        title = f"{len(copies)} copies of OpenMP are loaded; no failure was traced to that"
        yield Finding(
            id=f"{NAME}:openmp", mechanism=NAME, severity="note", culprit=None, title=title, evidence=evidence
        )


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    everyone = Knobs(knobs.record, knobs.probes, [*knobs.names, *finding.victims])
    for failure in knobs.record.failures:
        if failure.working_order and shared.from_failure(NAME, knobs.record, failure).id == finding.id:
            yield import_first(knobs, failure.working_order)
    if "mkl" in everyone.runtimes:
        yield from (Fix(env={"MKL_THREADING_LAYER": layer}) for layer in ("GNU", "TBB", "SEQUENTIAL"))
    yield from everyone.own(NAME)
