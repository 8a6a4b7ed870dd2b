"""One finding as a whole issue for a project's tracker, in Markdown of under 80 lines."""

from collections.abc import Iterator
from dataclasses import replace

from ...model.report import Report
from .content import bug_report, findings, fixes
from .document import Block, Code, Fact, Facts, Limits, Paragraph, verbatim
from .markdown import document, escaped, render_blocks

MOST_LINES = 79
_ATTEMPTS = (  # each with the most lines of any one quotation
    (Limits(findings=1, in_full=1, rows=10, facts=3, frames=8), 12),
    (Limits(findings=1, in_full=1, rows=5, facts=1, frames=4), 4),
    (Limits(findings=1, in_full=1, rows=5, facts=1, frames=1), 0),
)


def _shortened(fact: Fact, most: int) -> Fact:
    return replace(
        fact, code=[verbatim(code.text.splitlines(), most) for code in fact.code if most]
    )


def _workaround(report: Report) -> list[Block]:
    finding = report.findings[0]
    usable = [fix for fix in finding.fixes if fix.status not in fixes.FAILED]
    if not usable:
        return [Paragraph("None was found.")]
    culprit = report.environment.title(finding.culprit)
    steps, outcome = fixes.instruction(usable[0], report), fixes.outcome(usable[0], culprit)
    code = [
        Code(verbatim(block.text.splitlines(), 12).text, block.language)
        for block in fixes.pasteable(usable[:1], report)
    ]
    return [Paragraph(f"{steps[0].upper()}{steps[1:]} ({outcome})."), *code]


def _parts(report: Report, limits: Limits, quoted: int) -> Iterator[str]:
    finding = report.findings[0]
    card = findings.card(1, finding, report, limits)
    evidence = [*card.effect, *card.proof, *fixes.failed(finding.fixes, limits)]
    sections: dict[str, list[Block]] = {
        "Steps to reproduce": bug_report.reproduction(report, finding),
        "Expected and actual": [bug_report.outcome(report, finding)],
        "Evidence": [Facts([_shortened(fact, quoted) for fact in evidence])],
        "Workaround": _workaround(report),
    }
    yield f"# {escaped(card.title)}"
    for title, blocks in sections.items():
        yield f"## {title}\n{render_blocks(blocks)}"
    yield escaped(f"Found by interference-doctor {report.tool_version}, as `{finding.id}`.")


def render(report: Report) -> str:
    """The report must have only that finding."""
    for limits, quoted in _ATTEMPTS:
        text = document(list(_parts(report, limits, quoted)))
        if text.count("\n") <= MOST_LINES:
            break
    return text
