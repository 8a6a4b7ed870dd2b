"""A scan's warnings that need a usage pattern, in a line each."""

from ....model.findings import Finding
from ....model.report import FailOn, Report
from ....words import count
from ..document import Block, Paragraph, Table, first
from ..text import joined

_MOST_LINES = 16
_CALLERS = {"workers": "worker process", "threads": "thread"}


def asides(report: Report, fail_on: FailOn) -> list[Finding]:
    """One that fails the gate, or whose fixes were tried, has been asked about, and is shown in full."""
    failing = report.failing(fail_on)
    untried = (each for each in report.findings if not any(fix.result for fix in each.fixes))
    return [each for each in untried if each.needs_usage and each not in failing]


def _harm(finding: Finding, report: Report) -> str:
    assert finding.scenario
    if not finding.slowdown:
        failure = next(
            (each for each in report.failures if each.scenario == finding.scenario), None
        )
        return f"{failure.summary if failure else 'fails'} in a child forked after its use"
    ratio = f"{finding.slowdown.ratio:.1f}x"
    if finding.scenario.kind == "alternating":
        return f"slows {report.environment.title(finding.victims[0])} {ratio} if calls alternate"
    return f"{ratio} slower in {count(finding.scenario.callers, _CALLERS[finding.scenario.kind])}"


def lines(findings: list[Finding], report: Report) -> list[Block]:
    shown, rest = first(findings, _MOST_LINES)
    rows = [[each.id, joined(_harm(each, report), each.accepted, by="; ")] for each in shown]
    test = "Test your own program for these: `interference-doctor run --verify PROGRAM`"
    return [Table([], rows), Paragraph(rest, "quiet"), Paragraph(test)]
