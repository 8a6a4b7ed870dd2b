"""Puts a failure down to what was loaded: by the loader's facts, or by what its cure changed."""

from msgspec.structs import replace

from ..interventions import ChangePackage, DeepBind, EditList, Variant
from ..interventions.edit_list import PRELOAD
from ..interventions.variants import libraries_of, setup_of
from ..model.failure import Failure
from ..model.findings import ExplainedFailure
from ..model.record import Record
from . import copies, load_errors, swaps


def is_settled(failure: Failure | ExplainedFailure) -> bool:
    """Tell whether its facts give the cause. A clash of two wheels takes trials of their order."""
    if failure.load and failure.load.problem == "older":
        return False
    if failure.load:
        return not load_errors.is_between_wheels(failure.load)
    return bool(failure.mismatch and failure.mismatch.numpy)


def by_facts(seen: ExplainedFailure) -> ExplainedFailure:
    is_of_loader = seen.load and not load_errors.is_between_versions(seen.load)
    return replace(seen, cause="loader" if is_of_loader else "versions")


def by_reinstalling(
    record: Record, seen: ExplainedFailure, cure: Variant
) -> ExplainedFailure | None:
    """Explain a failure whose cure changes one of two packages that own the same files."""
    changed = [f"{one.package}==" for one in cure if isinstance(one, ChangePackage)]
    for clash in record.clashes:
        if any(pin.startswith(tuple(changed)) for pin in clash.packages):
            return replace(seen, cause="overwritten", libraries=[clash.library])
    return None


def _by_files(record: Record, seen: ExplainedFailure, cure: Variant) -> ExplainedFailure | None:
    """Most settings leave some file unloaded, so that tells only of an allocator or a preload."""
    differences = swaps.under(record, cure)
    is_preload = any(isinstance(one, EditList) and one.variable == PRELOAD for one in cure)
    has_other_copy = any(swap.after for swap in differences)
    if has_other_copy or swaps.allocator_among(differences) or (is_preload and differences):
        return replace(seen, cause="files", swaps=differences)
    return None


def _by_symbols(record: Record, seen: ExplainedFailure, cure: Variant) -> ExplainedFailure:
    victims = libraries_of(cure)
    bindings = copies.borrowed_by(record, victims)
    lender = bindings[0].lender
    lenders = [one.name for one in record.environment.libraries if lender and one.package == lender]
    if not lenders:
        return replace(seen, cause="symbols", libraries=victims)
    libraries = [lenders[0], *victims]
    evidence = [*seen.evidence, *copies.evidence(record, libraries, seen.stack)]
    return replace(seen, cause="clash", library=victims[0], libraries=libraries, evidence=evidence)


def by_cures(
    record: Record, seen: ExplainedFailure, cures: list[Variant]
) -> ExplainedFailure | None:
    """Explain a failure by what its cures loaded otherwise, or by what the best of them unsets."""
    best = cures[0]
    if isinstance(best[-1], DeepBind):
        return _by_symbols(record, seen, best)
    if best[-1].cause == "package":
        return replace(seen, cause="versions")
    for cure in cures:
        if explained := _by_files(record, seen, cure):
            return explained
    if best[-1].cause == "variable" or (isinstance(best[-1], EditList) and not best[-1].to):
        names = list(setup_of(best).env)
        return replace(seen, cause="variable", variables=names)
    return None
