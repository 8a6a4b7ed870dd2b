"""The loader found no copy of a shared library, took the wrong one, or had no room for it."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import ExplainedFailure, Finding
from ...model.loading import LoadError
from ...model.record import Record
from ...words import file_name, listed, stem
from .. import copies, load_errors, loader_cures, package_leads, swaps, system_packages, wording
from ..knobs import import_first
from ..mechanism import Evidence, Mechanism
from .duplicate_runtime import claims

NAME = "shared-library"


def _id(error: LoadError) -> str:
    return wording.finding_id(NAME, load_errors.culprit(error) or stem(error.name) or None)


def _advice(error: LoadError) -> list[str]:
    if error.others:
        return []
    if error.problem == "missing":
        return [system_packages.advice([error.name, *error.also_missing])]
    release = error.chosen and error.chosen.release
    if release and release.installer == "system" and error.problem != "tls":
        return [f"It was built on a newer system, and needs a later {release.package} than yours."]
    return []


def _of_refusal(record: Record, failure: ExplainedFailure, error: LoadError) -> Finding:
    title = load_errors.title(error, wording.victim_title(record, failure))
    finding = wording.of_one_failure(NAME, record, failure, load_errors.culprit(error), title)
    finding.id, finding.advice = _id(error), _advice(error)
    return finding


def _of_other_files(record: Record, failure: ExplainedFailure) -> Finding:
    swap, victim = failure.swaps[0], wording.victim_title(record, failure)
    title = f"{victim} {failure.summary} with {swap.before.name} loaded, and works without it"
    if swap.after:
        title = f"{victim} {failure.summary} with one copy of {stem(swap.before.path)}"
        title += ", and works with another"
    culprit = swap.before.library or stem(swap.before.path)
    finding = wording.of_one_failure(NAME, record, failure, culprit, title)
    if failure.working_order:
        finding.evidence.append(f"This order works: {', '.join(failure.working_order)}")
    return finding


def _of_answered_symbols(record: Record, failure: ExplainedFailure) -> Finding:
    """The cure does not tell which file it is, so one that the message names comes first."""
    bindings = copies.borrowed_by(record, failure.libraries)
    bindings.sort(key=lambda binding: stem(binding.lender_file) not in failure.message)
    starter = bindings[0].brought_by
    files = [file_name(one.lender_file) for one in bindings if one.brought_by == starter]
    files = [file for file in dict.fromkeys(files) if file != starter]
    victims = listed([record.environment.title(name) for name in failure.libraries])
    source = f"{starter}'s {listed(files, 3)}" if starter and files else listed(files, 3) or starter
    title = f"{victims} gets symbols from {source} in place of its own"
    culprit = starter or stem(bindings[0].lender_file)
    finding = wording.of_one_failure(NAME, record, failure, culprit, title)
    finding.title += f", and the program {failure.summary}"
    finding.victims = failure.libraries
    finding.evidence += map(str, bindings[:3])
    return finding


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for failure in evidence.failures:
        if claims(record, failure):
            continue
        if failure.cause == "loader" and failure.load:
            yield _of_refusal(record, failure, failure.load)
        elif failure.cause == "files" and not swaps.allocator_among(failure.swaps):
            yield _of_other_files(record, failure)
        elif failure.cause == "symbols":
            yield _of_answered_symbols(record, failure)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    for failure in evidence.failures:
        if failure.load and _id(failure.load) == finding.id:
            yield from loader_cures.for_error(evidence.record, failure.load)
            if failure.working_order:
                yield import_first(evidence.record, failure.working_order)
            yield from package_leads.for_load_error(failure.load)


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)
