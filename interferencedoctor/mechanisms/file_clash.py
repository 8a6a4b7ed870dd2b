"""Two installed packages own the same files."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..words import count, listed
from . import _findings as shared

NAME = "file-clash"


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for library, clashes in shared.grouped(record.clashes, lambda each: each.library).items():
        pins = {pin.partition("==")[0]: pin for each in clashes for pin in each.packages}
        kept = clashes[0].on_disk or next(iter(pins))
        evidence = [
            f"{listed(each.packages)} install {count(each.count, 'file')} with different contents, "
            f"such as {listed(each.examples)}"
            for each in clashes
        ]
        evidence += [f"The copy on disk is that of {kept}"] if clashes[0].on_disk else []
        yield Finding(
            id=shared.finding_id(NAME, library),
            mechanism=NAME,
            severity="warning",
            culprit=library,
            title=f"{listed(list(pins))} overwrite each other's files in {library}",
            evidence=evidence,
            fixes=[
                Fix(
                    command=f"pip uninstall -y {shlex.join(pins)} && pip install {shlex.quote(pins.get(kept, kept))}",
                    note="remove all of them first: uninstalling one deletes the other's files too",
                    result="the doctor changes no environment",
                )
            ],
        )
