"""A runtime uses slower code than the CPU and the package offer.

rules/set_variables.py has the case in which a variable of the user's chooses that code.
"""

import re
from collections.abc import Iterator

from ...interventions import BlockImport, ShellCommand, Variant
from ...interventions.variants import marked, variables
from ...model.code import VECTORS, Code, by_function, time_in
from ...model.record import Record
from ...model.watch import Watch
from ...words import file_name
from .. import native, wording
from ..loader_cures import preload
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect, timed_at
from ..thresholds import HOLDS_MUCH, WORTH_SEARCHING

NAME = "slow-backend"

_CORE_TYPE = "OPENBLAS_CORETYPE"
_CORES = {
    "avx512": "SkylakeX",
    "avx2": "Haswell",
}  # OpenBLAS's names for the kernels that need them
# A tuned BLAS only dispatches in these, and works in kernels of other names.
_BLAS_ROUTINE = re.compile(r"[sdcz](gemm|gemv|symm|symv|syrk|syr2k|herk|trsm|trmm)_(64_)?")


def _hot_functions(watch: Watch) -> Iterator[tuple[Code, float]]:
    """Yield each function that holds much of the work, with its share."""
    work = native.doing(watch, "work")
    for name, seconds in by_function(work):
        if seconds >= max(HOLDS_MUCH * time_in(work), WORTH_SEARCHING):
            yield next(code for code in work if str(code) == name), seconds / time_in(work)


def _newer_kernels(record: Record, code: Code) -> Iterator[Variant]:
    assert code.vectors and record.host.vectors
    if _CORE_TYPE in record.environment.variables:
        yield variables({_CORE_TYPE: None})
    newer = VECTORS[VECTORS.index(code.vectors) + 1 : VECTORS.index(record.host.vectors) + 1]
    for vectors in reversed(newer):
        note = f"only for CPUs that have {vectors.upper()}"
        yield marked(variables({_CORE_TYPE: _CORES[vectors]}), note=note)


def _old_kernel(record: Record, watch: Watch, code: Code, share: float) -> Iterator[Suspicion]:
    """Some of a BLAS's lesser routines have old code on every CPU. Its matrix product never has."""
    kinds = [runtime.kind for runtime in record.environment.runtimes if runtime.path == code.object]
    has, uses = record.host.vectors, code.vectors
    if "openblas" not in kinds or not has or not uses or VECTORS.index(uses) >= VECTORS.index(has):
        return
    is_product = "gemm" in code.symbol
    if not is_product and uses != "sse":
        return
    owner, site = wording.culprit_title(record, code.library), native.line_of(watch, code.library)
    lines = [
        f"{share:.0%} of the work is in {code}",
        f"That code uses {uses.upper()} instructions, and this CPU has {has.upper()}",
    ]
    finding = suspect(
        NAME,
        code.library,
        "time",
        f"{owner}'s OpenBLAS uses a kernel for an older CPU than this one",
        lines,
        culprit=code.library,
        site=site,
        is_plain=is_product and uses == "sse",
    )
    if _CORE_TYPE not in record.environment.variables:
        finding.advice = ["A newer release of it may know this CPU, and then needs no variable."]
    yield Suspicion(timed_at(finding, site), list(_newer_kernels(record, code)))


def _tuned_blas(record: Record, code: Code) -> Iterator[Variant]:
    environment = record.environment
    yield from (preload(record, path) for path in environment.spares if "openblas" in path)
    if code.object.startswith(tuple(f"{prefix}/lib/lib" for prefix in environment.prefixes)):
        yield (ShellCommand(command='conda install "libblas=*=*openblas"'),)
    elif code.object.startswith("/usr/lib"):
        note = "on Debian or Ubuntu; elsewhere install the system's OpenBLAS"
        yield (ShellCommand(command="sudo apt install libopenblas0", note=note),)


def _reference_blas(record: Record, watch: Watch, code: Code, share: float) -> Iterator[Suspicion]:
    if not _BLAS_ROUTINE.fullmatch(code.symbol):
        return
    owner, site = wording.culprit_title(record, code.library), native.line_of(watch, code.library)
    lines = [f"{share:.0%} of the work is in {code}, where a tuned BLAS only chooses a kernel"]
    finding = suspect(
        NAME,
        code.library,
        "time",
        f"{owner} uses the reference BLAS, {file_name(code.object)}, which is not built for speed",
        lines,
        culprit=code.library,
        site=site,
        is_plain=True,
    )
    yield Suspicion(timed_at(finding, site), list(_tuned_blas(record, code)))


def _accelerators(record: Record, watch: Watch) -> Iterator[Suspicion]:
    for library in record.environment.libraries:
        if not library.optional_to:
            continue
        user = record.environment.title(library.optional_to)
        finding = suspect(
            NAME,
            library.name,
            "time",
            f"{user} hands its work to {library.title}, which it does not require",
            [f"Much of the time is in {library.title}, which only {user} imports"],
            culprit=library.name,
            site=native.line_of(watch, library.optional_to),
        )
        note = f"or uninstall {library.package}: only a library imports it"
        proved = f"{user} is slower with the optional {library.title} than without it"
        yield Suspicion(finding, [(BlockImport(package=library.name, note=note),)], proved)


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for code, share in _hot_functions(watch):
        yield from _old_kernel(record, watch, code, share)
        yield from _reference_blas(record, watch, code, share)
    yield from _accelerators(record, watch)


MECHANISM = Mechanism(name=NAME, suspicions=suspicions)
