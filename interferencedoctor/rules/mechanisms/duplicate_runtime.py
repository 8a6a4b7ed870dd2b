"""Two OpenMP runtimes abort, hang or miscompute."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...interventions import Variant
from ...interventions.variants import variables
from ...model.findings import ExplainedFailure, Finding
from ...model.host import Library, Runtime
from ...model.loading import OpenMPLink
from ...model.record import Record
from ...words import listed
from .. import failure_cures, loader_cures, wording
from ..knobs import Knobs, import_first
from ..mechanism import Evidence, Mechanism

NAME = "duplicate-runtime"
_SPEAKS = re.compile(r"\bOMP: |libgomp: |OpenMP")
_FINDS_TWIN = re.compile(r"already initiali[sz]ed|another copy|multiple copies")
_WINDOWS_LAYERS = ("TBB", "SEQUENTIAL")  # of MKL
_LAYERS = ("GNU", *_WINDOWS_LAYERS)
_ADVICE = [
    "Install builds that share one OpenMP runtime, or keep these libraries in separate processes.",
    "KMP_DUPLICATE_LIB_OK is no cure: it silences the check, and both runtimes stay.",
]


def _copies(record: Record, libraries: list[str] | None = None) -> list[Runtime]:
    openmp = [copy for copy in record.environment.runtimes if copy.is_openmp]
    return [copy for copy in openmp if libraries is None or set(libraries) & set(copy.loaded_by)]


def _aborts_unheard(failure: ExplainedFailure, copies: list[Runtime]) -> bool:
    """Tell whether a runtime aborted on finding its twin, with a message that was not read.

    What a program writes to a terminal is not read. Only Intel's and LLVM's runtimes look for a
    twin.
    """
    twins = [copy for copy in copies if copy.kind == "kmp"]
    inside = any(copy.file in frame for copy in twins for frame in failure.stack[:1])
    return failure.message.endswith("SIGABRT") and len(twins) > 1 and inside


def _is_only_a_runtime(library: Library, runtimes: set[str]) -> bool:
    return library.path in runtimes or (bool(library.objects) and set(library.objects) <= runtimes)


def claims(record: Record, failure: ExplainedFailure) -> bool:
    """Tell whether two copies of OpenMP explain a failure.

    Two copies are common and mostly harmless, so the failure itself must point at one of them. A
    runtime that says it found its twin settles it. Once the libraries are shown to fail only
    together, it is enough that a runtime speaks, is on the stack, or is all the native code that
    they have.
    """
    copies = _copies(record, failure.libraries if record.command == "scan" else None)
    if len(copies) < 2 or failure.context not in ("together", "program"):
        return False
    if failure.cause == "state" or failure.load or "undefined symbol" in failure.message:
        return False
    if _FINDS_TWIN.search(failure.message) or _aborts_unheard(failure, copies):
        return True
    if failure.context == "program" and failure.cause != "clash":
        return False
    text = "\n".join([failure.message, *failure.stack])
    paths = {copy.path for copy in copies}
    named = failure.speaker or _SPEAKS.search(text) or any(copy.file in text for copy in copies)
    libraries = map(record.environment.library, failure.libraries)
    only_runtimes = all(_is_only_a_runtime(library, paths) for library in libraries)
    return bool(named or only_runtimes or failure.kind == "wrong")


def _owners(copies: list[Runtime]) -> list[str]:
    return list(dict.fromkeys(copy.loaded_by[-1] for copy in copies if copy.loaded_by))


def _origin(copy: Runtime) -> str:
    package = f"the package {copy.package}" if copy.package else "no installed package"
    loaders = f", loaded by {listed(copy.loaded_by, 4)}" if copy.loaded_by else ""
    return f"{copy.file} comes from {package}{loaders}"


def _link_text(link: OpenMPLink) -> str:
    user, runtime = link.user.release, link.runtime
    if not link.is_there:
        return f"{user} asks for {runtime.path}, which is not installed"
    return f"{user} {'brings' if runtime.release == user else 'uses'} {runtime.path}"


def _of_links(links: list[OpenMPLink]) -> Finding:
    """On macOS each copy is loaded by its own path, so files alone show that two would meet."""
    names = [link.user.library or link.user.name for link in links]
    number = len({link.runtime.path for link in links})
    return Finding(
        id=f"{NAME}:openmp",
        mechanism=NAME,
        severity="warning",
        culprit=None,
        title=f"{listed(names, 5)} are linked to {number} different copies of OpenMP",
        evidence=[
            *map(_link_text, links),
            "Two copies in one process can crash or hang it. No experiment has shown that here",
        ],
        advice=["To settle it for your program, use `interference-doctor run --verify`.", *_ADVICE],
    )


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    failures = [failure for failure in evidence.failures if claims(record, failure)]
    copies = _copies(record)
    for failure in failures:
        if len(failure.libraries) < 2 and failure_cures.cures(record):
            failure = replace(failure, libraries=_owners(copies))
        finding = wording.from_failure(NAME, record, failure)
        finding.title = f"Two OpenMP runtimes: {finding.title}"
        finding.evidence += map(_origin, _copies(record, failure.libraries) or copies)
        finding.advice = list(_ADVICE)
        yield finding
    if not failures and len({link.runtime.path for link in record.openmp_links}) > 1:
        yield _of_links(record.openmp_links)
    elif len(copies) > 1 and not failures:
        origins = list(map(_origin, copies))
        if "KMP_DUPLICATE_LIB_OK" in record.environment.variables:
            origins.append(
                "KMP_DUPLICATE_LIB_OK is set, so a clash between them would not announce itself"
            )
        title = f"{len(copies)} copies of OpenMP are loaded; no failure was traced to that"
        yield Finding(
            id=f"{NAME}:openmp",
            mechanism=NAME,
            severity="note",
            culprit=None,
            title=title,
            evidence=origins,
        )


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    for failure in evidence.failures:
        if failure.working_order and wording.failure_id(NAME, failure) == finding.id:
            yield import_first(evidence.record, failure.working_order)
    everyone = Knobs(evidence.record, [finding.culprit or "", *finding.victims])
    if "mkl" in everyone.runtimes:
        for layer in _WINDOWS_LAYERS if evidence.record.host.is_windows else _LAYERS:
            yield variables({"MKL_THREADING_LAYER": layer})
    yield from everyone.own(NAME)
    if evidence.record.watch:  # a scan's probes load each runtime by its path
        yield from loader_cures.one_openmp(evidence.record)


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)
