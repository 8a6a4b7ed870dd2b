"""The answer alone, for a notebook's cell. It takes its fonts and colours from the page."""

from ....model.report import Report
from ..content import answer, checks, findings, fixes, summary
from ..document import Limits
from . import blocks
from .markup import Markup, tag

_LIMITS = Limits(findings=10, in_full=4, rows=10, facts=4, frames=8, brief=True)
_STYLE = """
.interference-doctor { max-width: 60em; line-height: 1.4 }
.interference-doctor p { margin: 0.2em 0 }
.interference-doctor .error { color: #d9363e; font-weight: bold }
.interference-doctor .warning { color: #b87400; font-weight: bold }
.interference-doctor .quiet { opacity: 0.7 }
.interference-doctor dl { display: grid; grid-template-columns: 7em 1fr; margin: 0.4em 0 }
.interference-doctor dl > dt { grid-column: 1; float: none; width: auto }
.interference-doctor dl > dd { grid-column: 2; float: none; width: auto; margin: 0 }
.interference-doctor dl pre { margin: 0.2em 0; padding: 0.3em; background: #8882 }
"""


def render(whole: Report) -> str:
    report = findings.without_harmless(whole)
    head = [*answer.lines(report, "error"), summary.verdict(report)]
    parts = list(map(blocks.block, head))
    for card in findings.cards(report, _LIMITS):
        title = tag("summary", f"{card.rank}. {card.severity}: {card.title} [{card.id}]")
        facts = blocks.facts([*card.effect, *card.proof, *card.remedy])
        parts.append(tag("details", title, facts, open="" if card.rank == 1 else None))
    parts += map(blocks.block, fixes.cure(report, _LIMITS))
    if unchecked := checks.not_checked(report, _LIMITS):
        parts.append(tag("details", tag("summary", "Not checked"), *map(blocks.block, unchecked)))
    return tag("div", tag("style", Markup(_STYLE)), *parts, class_="interference-doctor")
