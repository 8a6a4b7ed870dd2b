"""Reproduces a finding in a few lines of Python.

Bug reports lead with these steps, and `files` makes the scripts of `--repro` from them.
"""

from ...model.findings import Finding
from ...model.report import Report
from . import of_program, of_scan
from .steps import Steps


def steps_for(report: Report, finding: Finding) -> Steps | None:
    """Return the steps that show a finding.

    There are none for a harmless note, or for a process that the doctor did not start.
    """
    if finding.severity == "note" and not finding.fails:
        return None
    if finding.mechanism == "file-clash":
        return of_scan.of_clash(report, finding)
    if finding.scenario:
        return of_scan.of_scenario(report, finding, finding.scenario)
    if report.program and report.command != "attach":
        return of_program.steps(report, report.program, finding)
    return None
