"""Two packages were built against different versions of one thing, or a version is the cure.

rules/package_findings.py makes the finding of `bisect`, which compares two environments.
"""

from collections.abc import Iterator

from ...interventions import ChangePackage, Variant
from ...model.findings import ExplainedFailure, Finding
from ...model.loading import Mismatch
from ...model.record import Record
from ...words import listed
from .. import failure_cures, load_errors, package_leads, wording
from ..mechanism import Evidence, Mechanism

NAME = "package-version"
_NUMPY = "numpy"


def _numpy_title(mismatches: list[Mismatch]) -> str:
    numpy = mismatches[0].numpy
    assert numpy
    built = listed([str(mismatch.built.release) for mismatch in mismatches], 4)
    verb = "were" if mismatches[1:] else "was"
    is_old = mismatches[0].is_for_numpy_1 and not numpy.version.startswith("1.")
    other = "NumPy 1" if is_old else "another NumPy"
    return f"{built} {verb} built for {other}, and {numpy} is installed"


def _cause(record: Record, failure: ExplainedFailure) -> tuple[str | None, str]:
    """Return the package whose version decides, and the title."""
    error, mismatch = failure.load, failure.mismatch
    if mismatch and mismatch.numpy:
        return _NUMPY, _numpy_title([mismatch])
    if error and error.needer and error.chosen and load_errors.is_between_versions(error):
        built, supplier = error.needer.release, error.chosen.release
        culprit = error.chosen.library or (supplier.package if supplier else None)
        return (
            culprit,
            f"{built} was built against another version of {error.name} than {supplier}'s",
        )
    changes = [one for cure in failure_cures.cures(record) for one in cure]
    change = next(one for one in changes if isinstance(one, ChangePackage))
    installed = f"{change.package} {record.environment.requirements.get(change.package, '')}"
    victim = wording.victim_title(record, failure)
    title = f"{victim} {failure.summary} with {installed.strip()}, and works with {change.version}"
    return change.package, title


def _from_files(record: Record) -> Finding:
    """Nothing has failed, since those modules were not loaded."""
    mismatches = record.mismatches
    return Finding(
        id=wording.finding_id(NAME, _NUMPY),
        mechanism=NAME,
        severity="warning",
        culprit=_NUMPY,
        victims=[mismatch.built.library for mismatch in mismatches if mismatch.built.library],
        title=_numpy_title(mismatches),
        evidence=[f"{one.built} looks for NumPy where only NumPy 1 has it" for one in mismatches],
    )


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for failure in evidence.failures:
        if failure.cause == "versions":
            yield wording.of_one_failure(NAME, record, failure, *_cause(record, failure))
    if record.mismatches:
        yield _from_files(record)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record = evidence.record
    for failure in evidence.failures:
        if failure.cause == "versions" and _cause(record, failure)[0] == finding.culprit:
            yield from package_leads.for_mismatch(failure.mismatch)[:2]
            yield from package_leads.for_load_error(failure.load)[:2]
    if finding.culprit == _NUMPY:
        for mismatch in record.mismatches:
            yield from package_leads.for_mismatch(mismatch)[:2]


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)
