"""A scan's warnings that need a usage pattern, in a line each."""

from ....model.findings import Finding
from ....model.report import FailOn, Report
from ....words import count
from ..document import Block, Paragraph, Table, first
from ..text import joined

_MOST_LINES = 16
_CALLERS = {"workers": "worker process", "threads": "thread"}


def asides(report: Report, fail_on: FailOn) -> list[Finding]:
    """Return the findings that get only one line.

    One that fails the gate, or whose fixes were tried, has been asked about, and is shown in full.
    """
    failing = report.failing(fail_on)
    found = []
    for finding in report.findings:
        was_tried = any(fix.result for fix in finding.fixes)
        if finding.needs_usage and not was_tried and finding not in failing:
            found.append(finding)
    return found


def _harm(finding: Finding, report: Report) -> str:
    assert finding.scenario
    if not finding.slowdown:
        for failure in report.failures:
            if failure.scenario == finding.scenario:
                return f"{failure.summary} in a child forked after its use"
        return "fails in a child forked after its use"
    ratio = f"{finding.slowdown.ratio:.1f}x"
    if finding.scenario.kind == "alternating":
        return f"slows {report.environment.title(finding.victims[0])} {ratio} if calls alternate"
    return f"{ratio} slower in {count(finding.scenario.callers, _CALLERS[finding.scenario.kind])}"


def lines(findings: list[Finding], report: Report) -> list[Block]:
    shown, rest = first(findings, _MOST_LINES)
    rows = [
        [finding.id, joined(_harm(finding, report), finding.accepted, by="; ")] for finding in shown
    ]
    test = "Test your own program for these: `interference-doctor run --verify PROGRAM`"
    return [Table([], rows), Paragraph(rest, "quiet"), Paragraph(test)]
