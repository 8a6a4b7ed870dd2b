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
    """A file that an error names comes first."""
    said = " ".join(
        text for failure in evidence.failures for text in (failure.message, *failure.stack)
    )
    return sorted(clash.examples, key=lambda file: (file not in said, file_name(file) not in said))[
        :3
    ]


def _command(pins: dict[str, str], from_conda: list[str], kept: str) -> str:
    from_pip = [name for name in pins if name not in from_conda]
    dropped = [name for name in from_conda if name != kept]
    steps = [f"pip uninstall -y {shlex.join(from_pip)}"] if from_pip else []
    steps += [f"conda remove -y --force {shlex.join(dropped)}"] if dropped else []
    installer = "conda install -y --force-reinstall" if kept in from_conda else "pip install"
    return " && ".join([*steps, f"{installer} {shlex.quote(pins[kept])}"])


def findings(evidence: Evidence) -> Iterator[Finding]:
    for library, clashes in wording.grouped(
        evidence.record.clashes, lambda each: each.library
    ).items():
        lines = []
        for clash in clashes:
            files = f"{count(clash.count, 'file')} with different contents, such as {listed(_examples(evidence, clash))}"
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
                "Remove all of them first: each takes the other's files with it. The doctor changes no environment."
            ],
        )


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    """One for each package, since only the user knows which is wanted. The one that brings most comes first."""
    clashes = [clash for clash in evidence.record.clashes if clash.library == finding.culprit]
    pins = _pins(clashes)
    from_conda = list(dict.fromkeys(name for clash in clashes for name in clash.from_conda))
    extras = {name: objects for clash in clashes for name, objects in clash.only_in.items()}
    for kept in sorted(
        pins, key=lambda name: (-len(extras.get(name, ())), name != clashes[0].on_disk)
    ):
        gains = f", which alone has {listed(extras[kept], 3)}" if extras.get(kept) else ""
        losses = [each for name in pins if name != kept for each in extras.get(name, ())]
        loss = f", and gives up {listed(losses, 3)}" if losses else ""
        command = _command(pins, from_conda, kept)
        yield (ShellCommand(command=command, note=f"keeps {kept}{gains}{loss}"),)


MECHANISM = Mechanism(name=NAME, findings=findings, candidates=candidates)
