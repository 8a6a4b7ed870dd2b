"""One page that needs nothing else: no script, no request, and charts in inline SVG."""

from importlib.resources import files

from .... import checksums
from ....model.findings import Finding
from ....model.report import FailOn, Report
from ..content import answer, bug_report, details, findings, fixes, summary
from ..document import Card, Limits, Paragraph
from . import blocks, cpu_map, distributions, matrix, outcomes, timeline
from .markup import Markup, tag

LIMITS = Limits(findings=200, in_full=200, rows=40, facts=12, frames=40, roomy=True)
UNFOLDED = 5
# Should escaping ever fail, the browser still runs nothing and fetches nothing.
POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(report: Report, fail_on: FailOn) -> str:
    head = tag(
        "head",
        Markup('<meta charset="utf-8">\n'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">\n'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'),
        tag("title", summary.subject(report)),
        tag("style", Markup(files(__name__).joinpath("style.css").read_text(encoding="utf-8"))),
    )
    body = tag("body", tag("main", *_body(report, fail_on)), Markup(f"<!-- {checksums.BLANK} -->"))
    return checksums.filled_in(f"<!doctype html>\n{tag('html', head, body, lang='en')}\n")


def _body(report: Report, fail_on: FailOn) -> list[Markup]:
    lead, *rest = [*answer.lines(report, fail_on), summary.verdict(report, fail_on)]
    header = tag(
        "header",
        blocks.block(Paragraph(summary.subject(report), "quiet")),
        tag("h1", lead.text, class_=lead.tone),
        *map(blocks.block, rest),
        blocks.block(summary.gate(report, fail_on)),
    )
    ranked = [
        _card(card, finding)
        for card, finding in zip(findings.cards(report, LIMITS), report.findings)
    ]
    if left_out := findings.left_out(report, LIMITS):
        ranked.append(tag("p", left_out))
    sections = {
        "Steps to reproduce": [blocks.block(block) for block in bug_report.head(report)],
        "Cure": [*map(blocks.block, fixes.cure(report, LIMITS)), *outcomes.chart(report)],
        "Findings": ranked,
        "Who slows whom": matrix.chart(report),
        "Threads on CPUs": cpu_map.chart(report),
        "Timeline": timeline.chart(report),
    }
    for section in details(report, LIMITS):
        sections.setdefault(section.title, []).extend(map(blocks.block, section.blocks))
    return [
        header,
        *(tag("section", tag("h2", title), *body) for title, body in sections.items() if body),
    ]


def _card(card: Card, finding: Finding) -> Markup:
    heading = tag(
        "summary",
        tag("span", f"{card.rank}. {card.severity}", class_=f"badge {card.severity}"),
        tag("h3", card.title),
        tag("code", card.id, class_="quiet"),
    )
    body = tag(
        "div",
        blocks.facts([*card.effect, *card.proof, *card.remedy]),
        *distributions.chart(finding),
    )
    unfolded = card.rank <= UNFOLDED and (card.severity != "note" or card.rank == 1)
    return tag("details", heading, body, class_="finding", open="" if unfolded else None)
