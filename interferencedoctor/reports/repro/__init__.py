"""`--repro`: scripts that show a scan's findings to someone who does not have the doctor."""

from collections.abc import Iterator
from pathlib import Path

from ...errors import UsageError
from ...files import write_atomically
from ...model.report import Report
from ...model.setting import Environment
from . import script


def write_scripts(report: Report, environment: Environment, catalog: script.Catalog, folder: Path) -> Iterator[str]:
    """Gives a line for the user on each finding. `environment` is the report's own, before redaction."""
    if report.command != "scan" or not report.findings:
        yield "No script is written: --repro needs a scan with findings."
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot create {folder}: {error.strerror}") from None
    taken: set[str] = set()
    for finding in report.findings:
        name = script.file_name(finding)
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        path, plan = folder / f"{name}.py", script.plan(report, finding)
        if plan is None:
            yield f"No script for {finding.id}: it describes the environment, and has no steps to repeat."
            continue
        try:
            text = script.text(report, finding, plan, environment, catalog, path)
        except UsageError as error:
            yield f"No script for {finding.id}: {error}. Pass --repro to the scan itself."
            continue
        write_atomically(path, text)
        write_atomically(folder / f"{name}.requirements.txt", "".join(f"{pin}\n" for pin in plan.pins))
        yield f"Wrote {path}"
