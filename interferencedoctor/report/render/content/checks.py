"""What was ruled out, and what was not checked."""

from ....model.base import SEVERITIES
from ....model.coverage import NOT_SHOWN
from ....model.report import Report
from ....words import listed
from ..document import Block, Limits, Paragraph, items


def ruled_out(report: Report, limits: Limits) -> list[Block]:
    return items(report.ruled_out, limits.rows)


def bindings(report: Report, limits: Limits) -> list[Block]:
    """List the symbol bindings that no finding quotes."""
    quoted = " ".join(text for finding in report.findings for text in finding.evidence)
    unquoted = [text for text in map(str, report.bindings) if text not in quoted]
    if not unquoted:
        return []
    caveat = Paragraph("Healthy environments have these too; none was shown to do harm.", "quiet")
    return [*items(unquoted, limits.facts), caveat]


def not_checked(report: Report, limits: Limits) -> list[Block]:
    """List the missed checks, a line for each reason. Those that could hide the most come first."""
    is_calm = (
        limits.brief
        and report.command == "scan"
        and not report.blocking()
        and not report.coverage.stopped
    )
    gaps = report.skipped
    if is_calm:
        gaps = [gap for gap in gaps if gap.could_hide != "note" or gap.check == NOT_SHOWN]
    by_reason: dict[tuple[str, str], list[str]] = {}
    for gap in sorted(gaps, key=lambda gap: SEVERITIES.index(gap.could_hide)):
        by_reason.setdefault((gap.reason, gap.could_hide), []).append(gap.check)
    risks = {"error": " (could hide an error)", "warning": " (could hide a warning)", "note": ""}
    lines = [
        f"{listed(checks)}{risks[risk]}: {reason}" for (reason, risk), checks in by_reason.items()
    ]
    return items(lines, limits.rows)
