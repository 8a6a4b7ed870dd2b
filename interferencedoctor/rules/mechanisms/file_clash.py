"""Two installed packages own the same files."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import Finding
from ...model.host import FileClash
from ...words import count, file_name, listed
from .. import package_leads, wording
from ..mechanism import Evidence, Mechanism

NAME = "file-clash"


def _examples(evidence: Evidence, clash: FileClash) -> list[str]:
    """Return a few of the files, those that an error names first."""
    said = " ".join(" ".join([failure.message, *failure.stack]) for failure in evidence.failures)
    ranked = sorted(
        clash.examples, key=lambda file: (file not in said, file_name(file) not in said)
    )
    return ranked[:3]


def _finding(evidence: Evidence, library: str | None, title: str, lines: list[str]) -> Finding:
    """It is a warning, unless a trial has shown that the program fails by it."""
    for failure in evidence.failures:
        if failure.cause == "overwritten" and failure.libraries == [library]:
            title += f", and the program {failure.summary}"
            finding = wording.of_one_failure(NAME, evidence.record, failure, library, title)
            finding.evidence += lines
            return finding
    return Finding(
        id=wording.finding_id(NAME, library),
        mechanism=NAME,
        severity="warning",
        culprit=library,
        title=title,
        evidence=lines,
        advice=[
            "Remove all of them first: each takes the other's files with it. "
            "The doctor changes no environment."
        ],
    )


def findings(evidence: Evidence) -> Iterator[Finding]:
    by_library = wording.grouped(evidence.record.clashes, lambda clash: clash.library)
    for library, clashes in by_library.items():
        lines = []
        for clash in clashes:
            examples = listed(_examples(evidence, clash))
            files = f"{count(clash.count, 'file')} with different contents, such as {examples}"
            lines.append(f"{listed(clash.packages)} install {files}")
        if clashes[0].on_disk:
            lines.append(f"The copy on disk is that of {clashes[0].on_disk}")
        names = listed(list(package_leads.versions_in(clashes)))
        title = f"{names} overwrite each other's files in {library}"
        yield _finding(evidence, library, title, lines)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    clashes = [clash for clash in evidence.record.clashes if clash.library == finding.culprit]
    return package_leads.for_clashes(clashes)


MECHANISM = Mechanism(name=NAME, findings=findings, candidates=candidates)
