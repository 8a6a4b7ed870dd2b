"""Adds to a failure what the loader and the installed packages say about it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..inventory import load_errors, mismatches
from ..inventory.refusals import Cause, refusal_in
from ..model.failure import Failure
from ..rules.messages import matches


def with_facts(failure: Failure, causes: Sequence[Cause], process: load_errors.Process) -> Failure:
    """`causes` are the exception with those behind it. For an abort they are its last words."""
    if refusal := refusal_in(causes):
        return replace(failure, load=load_errors.explain(refusal, process))
    text = "\n".join(f"{kind}: {message}" for kind, message, _ in causes)
    names = [match.name for match in matches(text) if match.mechanism == "package-version"]
    if not names:
        return failure
    places = [*(file for _, _, file in causes), *failure.stack]
    for module in filter(None, [failure.library]):  # a native module's import leaves no frame
        places += [f"{package.home}/{module}" for package in process.packages.providing(module)]
    mismatch = mismatches.of_failure(places, text, "numpy-abi" in names, process.packages)
    return replace(failure, mismatch=mismatch)
