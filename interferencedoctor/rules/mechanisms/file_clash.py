"""Two installed packages own the same files."""

import shlex
from collections.abc import Iterator

from ...interventions import ShellCommand, Variant
from ...model.findings import Finding
from ...model.host import FileClash
from ...words import count, file_name, listed
from .. import wording
from ..mechanism import Evidence, Mechanism

NAME = "file-clash"


def _pins(clashes: list[FileClash]) -> dict[str, str]:
    return {pin.partition("==")[0]: pin for clash in clashes for pin in clash.packages}


def _examples(evidence: Evidence, clash: FileClash) -> list[str]:
    """Return a few of the files, those that an error names first."""
    said = " ".join(" ".join([failure.message, *failure.stack]) for failure in evidence.failures)
    ranked = sorted(
        clash.examples, key=lambda file: (file not in said, file_name(file) not in said)
    )
    return ranked[:3]


def _command(pins: dict[str, str], from_conda: list[str], kept: str) -> str:
    from_pip = [name for name in pins if name not in from_conda]
    dropped = [name for name in from_conda if name != kept]
    steps = []
    if from_pip:
        steps.append(f"pip uninstall -y {shlex.join(from_pip)}")
    if dropped:
        steps.append(f"conda remove -y --force {shlex.join(dropped)}")
    installer = "conda install -y --force-reinstall" if kept in from_conda else "pip install"
    return " && ".join([*steps, f"{installer} {shlex.quote(pins[kept])}"])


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
        yield Finding(
            id=wording.finding_id(NAME, library),
            mechanism=NAME,
            severity="warning",
            culprit=library,
            title=f"{listed(list(_pins(clashes)))} overwrite each other's files in {library}",
            evidence=lines,
            advice=[
                "Remove all of them first: each takes the other's files with it. "
                "The doctor changes no environment."
            ],
        )


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    """Yield one command for each package that could be kept, the one that brings most first.

    Only the user knows which is wanted.
    """
    clashes = [clash for clash in evidence.record.clashes if clash.library == finding.culprit]
    pins = _pins(clashes)
    from_conda = list(dict.fromkeys(name for clash in clashes for name in clash.from_conda))
    extras = {name: objects for clash in clashes for name, objects in clash.only_in.items()}
    ranked = sorted(pins, key=lambda name: (-len(extras.get(name, ())), name != clashes[0].on_disk))
    for kept in ranked:
        gains = f", which alone has {listed(extras[kept], 3)}" if extras.get(kept) else ""
        losses = [file for name in pins if name != kept for file in extras.get(name, ())]
        loss = f", and gives up {listed(losses, 3)}" if losses else ""
        command = _command(pins, from_conda, kept)
        yield (ShellCommand(command=command, note=f"keeps {kept}{gains}{loss}"),)


MECHANISM = Mechanism(name=NAME, findings=findings, candidates=candidates)
