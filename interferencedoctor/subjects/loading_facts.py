"""Adds to a failure what the loader and the installed packages say about it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..inventory import dll_errors, load_errors, mismatches
from ..inventory.refusals import Cause, refusal_in
from ..model.failure import Failure
from ..model.loading import LoadError
from ..rules.messages import matches


def _of_crash_in_import(failure: Failure, process: load_errors.Process) -> LoadError | None:
    is_import = failure.phase == "import" or failure.step.startswith(("import ", "from "))
    module = failure.called or failure.library
    if failure.kind != "crash" or not is_import or not module:
        return None
    return dll_errors.of_crash(module, process)


def with_facts(failure: Failure, causes: Sequence[Cause], process: load_errors.Process) -> Failure:
    """`causes` are the exception with those behind it. For an abort they are its last words."""
    if refusal := refusal_in(causes):
        return replace(failure, load=load_errors.explain(refusal, process))
    if error := dll_errors.of_refusal(causes, process) or _of_crash_in_import(failure, process):
        return replace(failure, load=error)
    text = "\n".join(f"{kind}: {message}" for kind, message, _ in causes)
    names = [match.name for match in matches(text) if match.mechanism == "package-version"]
    if not names:
        return failure
    places = [*(file for _, _, file in causes), *failure.stack]
    for module in filter(None, [failure.library]):  # a native module's import leaves no frame
        places += [f"{package.home}/{module}" for package in process.packages.providing(module)]
    mismatch = mismatches.of_failure(places, text, "numpy-abi" in names, process.packages)
    return replace(failure, mismatch=mismatch)
