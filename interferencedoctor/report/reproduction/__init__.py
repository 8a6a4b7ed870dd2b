"""A finding as a few lines of Python that show it. Bug reports and `--repro` scripts both lead with them."""

from ...model.findings import Finding
from ...model.report import Report
from . import of_program, of_scan
from .steps import Steps


def of(report: Report, finding: Finding) -> Steps | None:
    """Null for a harmless note, and for a process that the doctor did not start."""
    if finding.severity == "note" and not finding.fails:
        return None
    if finding.mechanism == "file-clash":
        return of_scan.of_clash(report, finding)
    if finding.scenario:
        return of_scan.of_scenario(report, finding, finding.scenario)
    return (
        of_program.steps(report, report.program, finding)
        if report.program and report.command != "attach"
        else None
    )
