"""The shared wording, as HTML."""

from collections.abc import Sequence
from html import escape

from ..document import Block, Code, Fact, Facts, Items, Paragraph, Table, labelled
from ..text import visible
from .markup import Markup, tag


def block(content: Block) -> Markup:
    match content:
        case Paragraph(text, tone):
            return tag("p", text, class_=tone)
        case Items(items):
            return tag("ul", *(tag("li", item) for item in items))
        case Facts():
            return facts(content.facts)
        case Code(text, language):
            return tag("pre", Markup(escape(visible(text), quote=False)), class_=language)
        case Table(headers, rows, numeric):
            kinds = ["figure" if header in numeric else None for header in headers]
            head = tag(
                "tr", *(tag("th", header, class_=kind) for header, kind in zip(headers, kinds))
            )
            body = (
                tag("tr", *(tag("td", cell, class_=kind) for cell, kind in zip(row, kinds)))
                for row in rows
            )
            return tag("div", tag("table", head, *body), class_="scroll")


def facts(all_facts: Sequence[Fact]) -> Markup:
    entries = []
    for label, run in labelled(all_facts):
        for index, fact in enumerate(run):
            if index == 0 or fact.code:
                entries.append(tag("dt", label))
            entries.append(
                tag("dd", tag("span", fact.text, class_=fact.tone), *map(block, fact.code))
            )
    return tag("dl", *entries)
