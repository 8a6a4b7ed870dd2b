"""The first three lines of a report: what is wrong, what it costs, and what to do."""

from ....model.findings import Finding, Fix
from ....model.report import FailOn, Report
from ....words import duration, unwrapped
from ..document import Paragraph
from ..text import joined, line
from . import fixes

_LONGEST_QUOTE = 160


def _leading(report: Report, fail_on: FailOn) -> Finding | None:
    for finding in [*report.failing(fail_on), *report.findings]:
        is_a_fault = finding.severity != "note" or finding.fails
        is_in_use = not finding.needs_usage or finding in report.failing(fail_on)
        if is_a_fault and is_in_use and not finding.accepted:
            return finding
    return None


def _wrong(finding: Finding) -> Paragraph:
    label = "Failure" if finding.severity == "note" else finding.severity.capitalize()
    place = f" ({finding.location})" if finding.location else ""
    if str(finding.location) in finding.title:
        place = ""
    tone = "warning" if finding.severity == "note" else finding.severity
    return Paragraph(f"{label}: {finding.title or finding.id}{place}.", tone)


def _slowdown(finding: Finding) -> str:
    assert finding.slowdown
    row = next(iter(finding.measurements), None)
    what = (row and row.workload) or "the work"
    times = ""
    if row and row.before_ms and row.after_ms:
        times = f" ({duration(row.after_ms)}, not {duration(row.before_ms)})"
    return f"{what} is {finding.slowdown.ratio:.1f}x slower{times}"


def _cost(finding: Finding, report: Report) -> str:
    is_proved = any(fix.status == "verified" for fix in finding.fixes)
    if finding.slowdown and finding.slowdown.low > 1:
        return f"Cost: {_slowdown(finding)}."
    if finding.measurements or (finding.wastes and not is_proved):
        how = " `run --verify` measures it." if report.command in ("run", "attach") else ""
        was_tried = any(fix.result for fix in finding.fixes)
        return "Cost: it could not be measured." if was_tried else f"Cost: not measured yet.{how}"
    gist = next(iter(finding.evidence), "").strip().partition("\n")[0]
    if finding.fails and report.failures:
        gist = unwrapped(report.failures[0].message).partition("\n")[0]
    elif finding.mechanism in ("float-mode", "affinity"):
        gist = joined(*finding.evidence[:2], by=". ")
    quote = line(gist, _LONGEST_QUOTE) or "not known"
    return f"Effect: {quote}" if quote.endswith(".") else f"Effect: {quote}."


def _best_fixes(finding: Finding, report: Report) -> list[Fix]:
    """A failure with several causes needs its whole cure."""
    if finding.fails and report.cure and finding.id in report.cure.cures:
        return report.cure.fixes
    return [fix for fix in finding.fixes if fix.status not in fixes.FAILED][:1]


def _to_do(finding: Finding, report: Report) -> Paragraph:
    best = _best_fixes(finding, report)
    if best:
        status = {"inconclusive": "not proved", "partial": "helps in part"}.get(best[0].status)
        steps = "; and ".join(fixes.instruction(fix, report) for fix in best)
        return Paragraph(f"Fix ({status or best[0].status}): {steps}.", fixes.TONES[best[0].status])
    if advice := "".join(finding.advice[:1]).partition("\n")[0]:
        return Paragraph(f"Next: {advice}")
    if harmful := next((fix for fix in finding.fixes if fix.status == "harmful"), None):
        harm = line(harmful.result, _LONGEST_QUOTE)
        return Paragraph(f"No harmless fix was found. This one does harm: {harmful.name} ({harm}).")
    command = f"`interference-doctor explain {finding.mechanism}`"
    return Paragraph(f"No fix was found. {command} says what usually helps.")


def lines(report: Report, fail_on: FailOn) -> list[Paragraph]:
    """Return them for the leading fault. There are none for a report without one."""
    finding = _leading(report, fail_on)
    if not finding:
        return []
    return [_wrong(finding), Paragraph(_cost(finding, report)), _to_do(finding, report)]
