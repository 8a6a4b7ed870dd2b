"""The files of `--repro`: scripts that show findings to someone who does not have the doctor."""

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ... import checksums
from ...errors import UsageError
from ...model.findings import Finding
from ...model.report import Report
from ...model.steps import MOST_LINES, Steps
from ...rules.reproductions import shown_steps
from ..identity import PLACEHOLDER
from . import probe_files, script
from .candidates import without_the_script
from .cutting import Script as Source
from .of_program import of_script
from .steps import why_no_steps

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


def _of_short_program(report: Report, finding: Finding) -> Steps | None:
    """Return a program that is one short file as its own steps, if nothing in it is hidden."""
    program = report.program
    if not program or program.command[1:] or program.load or program.check:
        return None
    by_number = dict(zip(program.source_lines, program.source))
    text = "\n".join(by_number.get(line, "") for line in range(1, max(by_number, default=0) + 1))
    with contextlib.suppress(SyntaxError, ValueError):
        steps = of_script(report, finding, Source(program.command[0], ast.parse(text)))
        if steps and len(steps.lines) <= MOST_LINES and not PLACEHOLDER.search(text):
            return steps
    return None


def _untried_steps(report: Report, finding: Finding) -> Steps | None:
    """A script tells by itself whether the fault shows, so it may have steps that were not run."""
    if report.command == "scan":
        return next(without_the_script(report, finding), None)
    return _of_short_program(report, finding)


def scripts(
    report: Report, original: Report, catalog: probe_files.Catalog, folder: Path
) -> Iterator[Script]:
    """Yield a script for each finding that has steps to repeat.

    `original` is the report before redaction.
    """
    taken: set[str] = set()
    for finding in report.findings:
        if finding.severity == "note" and not finding.fails:
            continue
        shown = shown_steps(report, finding.id)
        steps = shown or _untried_steps(report, finding)
        if not steps:
            yield Script({}, f"No script for {finding.id}. {why_no_steps(report)}")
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
        if not shown:
            remark += ". Its steps have not been shown to reproduce the fault; run it to see"
        yield Script(files, remark)
