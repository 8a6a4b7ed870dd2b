"""The files of `--repro`: scripts that show findings to someone who does not have the doctor."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ... import checksums
from ...errors import UsageError
from ...model.findings import Finding
from ...model.report import Report
from . import probe_files, script, steps_for

_ENDING = r"\.(py|requirements\.txt)"


@dataclass(frozen=True)
class Script:
    files: dict[Path, str]  # the script and its requirements; none if it cannot be made
    remark: str  # for the user, once they are written

    def with_checksums(self) -> dict[Path, str]:
        """Return the files as they are written.

        A script's checksum shares its last line, to keep it short.
        """
        files = dict(self.files)
        for path, text in files.items():
            if path.suffix == ".py":
                files[path] = checksums.filled_in(f"{text.rstrip()}  # {checksums.BLANK}\n")
            elif text:
                files[path] = checksums.with_comment(text)
        return files


def file_name(finding: Finding) -> str:
    """Name a finding's script.

    It is never the name of a module, since the script's folder comes first on `sys.path`.
    """
    return "repro_" + re.sub(r"[^A-Za-z0-9]+", "_", finding.id)[:80]


def is_name_for(name: str, report: Report) -> bool:
    """Tell whether one of the report's findings would get a file of this name."""
    return any(
        re.fullmatch(f"{file_name(finding)}_*{_ENDING}", name) for finding in report.findings
    )


def is_name_for_any(name: str, mechanisms: Iterable[str]) -> bool:
    """Tell whether some finding of one of the mechanisms would get a file of this name."""
    starts = "|".join(mechanisms).replace("-", "_")
    return bool(re.fullmatch(rf"repro_({starts})(_\w*)?{_ENDING}", name))


def _with_paths(report: Report, original: Report) -> Report:
    """Give the program's redacted paths back, since a script must find its files.

    They are made relative to the working folder, which names nobody.
    """
    if not report.program or not original.program:
        return report
    command = []
    for word, real in zip(report.program.command, original.program.command):
        if word.startswith((".../", "~/")) and os.path.exists(real):
            word = os.path.relpath(real)
        command.append(word)
    return replace(report, program=replace(report.program, command=command))


def scripts(
    report: Report, original: Report, catalog: probe_files.Catalog, folder: Path
) -> Iterator[Script]:
    """Yield a script for each finding that has steps to repeat.

    `original` is the report before redaction.
    """
    report = _with_paths(report, original)
    taken: set[str] = set()
    for finding in report.findings:
        steps = steps_for(report, finding)
        if not steps:
            continue
        name = file_name(finding)
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        try:
            probes = probe_files.of(report, original.environment, steps.probed, catalog, folder)
        except UsageError as error:
            yield Script(
                {}, f"No script for {finding.id}: {error}. Pass --repro to the scan itself."
            )
            continue
        files = {
            folder / f"{name}.py": script.text(report, finding, steps, probes, f"{name}.py"),
            folder / f"{name}.requirements.txt": "".join(f"{pin}\n" for pin in steps.pins),
        }
        remark = f"Wrote {folder / name}.py"
        code = "\n".join(line for line in steps.lines if not line.startswith("#"))
        if re.search("<hidden>|<secret>", code):
            remark += ". Fill in its hidden values before you run it, or pass --no-redact"
        yield Script(files, remark)
