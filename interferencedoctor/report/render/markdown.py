"""Markdown for a GitHub issue, never too long to post.

The verdict, the steps and the cure come first, and the rest is folded.
"""

import re
from collections.abc import Iterator, Sequence

from ... import checksums
from ...model.report import FailOn, Report
from .content import answer, bug_report, details, findings, fixes, summary
from .document import Block, Card, Code, Fact, Facts, Items, Limits, Paragraph, Table, labelled
from .text import line, visible

# GitHub takes 65,536 characters. Bytes are counted, which is stricter, and the reporter needs room
# to write.
MOST_BYTES = 60_000
ATTEMPTS = (
    Limits(findings=200, in_full=200, rows=40, facts=10, frames=30, roomy=True),
    Limits(findings=100, in_full=15, rows=20, facts=4, frames=12, roomy=True),
    Limits(findings=40, in_full=5, rows=10, facts=3, frames=8),
    Limits(findings=8, in_full=1, rows=3, facts=1, frames=4),
)
UNFOLDED = 5
SHORTENED = "Shortened to fit an issue. The JSON report has everything."
PIECE = re.compile(r"(?P<code>`[^`|<\\]+`)|(?P<word>[\w@#:/.%?=+-]+)|(?P<mark>[^\w\s])")
# GitHub acts on mentions, references, addresses and emoji even when they are escaped, but not in
# code.
LIVE = re.compile(r"[@#]|://|www\.|:[\w+-]+:|\bGH-\d|(?<![^\W_])_|_(?![^\W_])", re.IGNORECASE)
MARKS = {"<": "&lt;", "&": "&amp;", "`": "&#96;"} | {mark: f"\\{mark}" for mark in "\\*[]|~$"}


def render(report: Report, fail_on: FailOn) -> str:
    for limits in ATTEMPTS:
        parts = list(_parts(report, fail_on, limits))
        if limits is not ATTEMPTS[0]:
            parts.append(SHORTENED)
        if sum(map(_size, parts)) <= MOST_BYTES:
            return document(parts)
    return document([*_fitting(parts[:-1]), SHORTENED])


def document(parts: Sequence[str]) -> str:
    """Join the parts, and end with a checksum as an unused link, which Markdown does not show."""
    return checksums.filled_in("\n\n".join([*parts, f"[checksum]: {checksums.BLANK}"]) + "\n")


def _size(part: str) -> int:
    return len(part.encode()) + 2


def _fitting(parts: list[str]) -> Iterator[str]:
    """Yield the parts that fit. Each goes whole or not at all, so no fence or fold stays open."""
    room = MOST_BYTES - _size(SHORTENED)
    for part in parts:
        if _size(part) <= room:
            room -= _size(part)
            yield part


def _parts(report: Report, fail_on: FailOn, limits: Limits) -> Iterator[str]:
    yield f"## {escaped(summary.verdict(report, fail_on).text)}"
    if lines := answer.lines(report, fail_on):
        yield render_blocks([Items([paragraph.text for paragraph in lines])])
    yield f"{escaped(summary.subject(report))}."
    yield escaped(summary.gate(report, fail_on).text)
    if head := bug_report.head(report):
        yield f"### Steps to reproduce\n\n{render_blocks(head)}"
    if cure := fixes.cure(report, limits):
        yield f"### Cure\n\n{render_blocks(cure)}"
    cards = findings.cards(report, limits)
    yield from (_card(card, folded=True) for card in cards[:UNFOLDED])
    if rest := cards[UNFOLDED:]:
        title = f"Finding {rest[0].rank}"
        if len(rest) > 1:
            title = f"Findings {rest[0].rank} to {rest[-1].rank}"
        yield _fold(title, "\n\n".join(_card(card, folded=False) for card in rest))
    if left_out := findings.left_out(report, limits):
        yield left_out
    for section in details(report, limits):
        yield _fold(section.title, render_blocks(section.blocks))


def _card(card: Card, folded: bool) -> str:
    heading = f"### {card.rank}. {card.severity}: {escaped(card.title)}"
    facts = list(card.effect)
    if not folded:
        facts += card.proof
    facts += [*card.remedy, Fact("Id", f"`{card.id}`")]
    parts = [heading, _facts(facts)]
    if folded and card.proof:
        parts.append(_fold("Evidence", _facts(card.proof)))
    return "\n\n".join(parts)


def _fold(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def render_blocks(content: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, content))


def _block(block: Block) -> str:
    match block:
        case Paragraph(text):
            return escaped(text)
        case Items(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Facts(facts):
            return _facts(facts)
        case Code(text, language):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}{language}\n{visible(text)}\n{fence}"
        case Table(headers, rows, numeric):
            rule = ["--:" if header in numeric else "---" for header in headers]
            lines = [headers, rule, *([escaped(cell) for cell in row] for row in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _facts(facts: Sequence[Fact]) -> str:
    lines = []
    for label, run in labelled(facts):
        heading = f"- **{label}:**"
        bullet, margin = heading, "  "
        if len(run) > 1:
            lines.append(heading)
            bullet, margin = "  -", "    "
        for fact in run:
            lines.append(f"{bullet} {escaped(fact.text)}")
            for code in fact.code:
                lines += [margin + part for part in _block(code).split("\n")]
    return "\n".join(lines)


def escaped(text: str) -> str:
    """Return one line that GitHub shows as it is, in a paragraph, a heading or a table's cell."""

    def piece(match: re.Match[str]) -> str:
        if match["mark"]:
            return MARKS.get(match[0], match[0])
        if match["word"] and LIVE.search(match[0]):
            word = match[0].rstrip(".:")
            return f"`{word}`{match[0][len(word) :]}" if LIVE.search(word) else f"`{match[0]}`"
        return match[0]

    # Spans that touch are merged: two backticks in a row would be another delimiter.
    safe = PIECE.sub(piece, line(text)).replace("``", "")
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+>]))", r"\1\\", safe)
