"""The report in a terminal: ASCII only, no borders, and nothing to paste is ever wrapped."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ...model.report import FailOn, Report
from .content import answer, details, findings, fixes, summary, usages
from .document import (
    Block,
    Card,
    Code,
    Fact,
    Facts,
    Items,
    Limits,
    Paragraph,
    Section,
    Table,
    Tone,
    labelled,
)
from .text import joined, line, visible

BRIEF = Limits(findings=60, in_full=4, rows=10, facts=3, frames=8, brief=True)
DETAILED = Limits(findings=200, in_full=200, rows=40, facts=10, frames=30, roomy=True)
STYLES: dict[Tone, str] = {
    "error": "red",
    "warning": "yellow",
    "note": "blue",
    "good": "green",
    "quiet": "dim",
    "plain": "",
}
WIDEST = 120
INDENT = 3
LABEL = 10
NARROWEST_PROSE = 16
# A command in backticks counts as one word, and a figure keeps its unit.
WORD = re.compile(r"(?:`[^`]+`|(?<=\d) (?=(?:us|ms|s|pairs?)\b)|\S)+")


def show(
    report: Report, console: Console, fail_on: FailOn = "error", in_detail: bool = False
) -> None:
    layout = Layout(min(console.width, WIDEST), console.encoding)
    for text in layout.report(report, fail_on, in_detail):
        console.print(text, soft_wrap=True)


class Layout:
    """Turns blocks into finished lines.

    Wrapping is done here, because rich would fold commands and pad lines.
    """

    def __init__(self, width: int, encoding: str = "utf-8") -> None:
        self.width = max(width, 30)
        self.encoding = encoding

    def report(self, whole: Report, fail_on: FailOn, in_detail: bool = False) -> Iterator[Text]:
        if in_detail:
            limits = DETAILED
            report = whole
            asides = []
        else:
            limits = BRIEF
            report = findings.without_harmless(whole)
            asides = usages.asides(report, fail_on)
        yield from self.heading(report, fail_on)
        in_cards = [finding for finding in report.findings if finding not in asides]
        report = replace(report, findings=in_cards)
        yield from self.cards(report, limits)
        if asides:
            yield from self.section(
                Section("Only if your program does this", usages.lines(asides, report)), INDENT
            )
        for section in details(report, limits):
            yield from self.section(section, INDENT)
        # Last, where the eye rests; flush left, so that its Python can be pasted.
        if cure := fixes.cure(report, limits):
            yield from self.section(Section("Cure", cure), 0)
        yield Text()
        yield from self.block(summary.gate(whole, fail_on), 0)
        yield from self.block(summary.more(report, limits), 0)

    def heading(self, report: Report, fail_on: FailOn) -> Iterator[Text]:
        """Yield the answer, the verdict and the subject."""
        lines = answer.lines(report, fail_on)
        for paragraph in lines:
            yield from self.wrapped(Text(), paragraph.text, f"bold {STYLES[paragraph.tone]}", 2)
        verdict = summary.verdict(report, fail_on)
        if lines:
            yield Text()
        yield from self.wrapped(Text(), verdict.text, f"bold {STYLES[verdict.tone]}")
        yield from self.wrapped(Text(), summary.subject(report), "dim")

    def cards(self, report: Report, limits: Limits) -> Iterator[Text]:
        spaced = True
        for card in findings.cards(report, limits):
            body = bool(card.effect or card.proof or card.remedy)
            if spaced or body:
                yield Text()
            yield from self.card(card)
            spaced = body
        yield from self.wrapped(Text(), findings.left_out(report, limits), "dim")

    def card(self, card: Card) -> Iterator[Text]:
        lead = Text.assemble(
            f"{card.rank}. ".ljust(INDENT), (card.severity, f"bold {STYLES[card.severity]}")
        )
        lead.pad_right(max(1, INDENT + LABEL - len(lead)))
        style = "" if card.severity == "note" else "bold"
        lines = list(self.wrapped(lead, f"{line(card.title)} [{card.id}]", style))
        for text in lines[-1:]:
            text.highlight_words([f"[{card.id}]"], "not bold dim")
        yield from lines
        yield from self.facts([*card.effect, *card.proof, *card.remedy], INDENT)

    def section(self, section: Section, indent: int) -> Iterator[Text]:
        yield Text()
        yield Text(section.title, "bold")
        for index, block in enumerate(section.blocks):
            if index and isinstance(block, Table):
                yield Text()
            yield from self.block(block, indent)

    def block(self, block: Block, indent: int) -> Iterator[Text]:
        match block:
            case Paragraph(text, tone):
                yield from self.wrapped(Text(" " * indent), text, STYLES[tone])
            case Items(items):
                for item in items:
                    yield from self.wrapped(Text(" " * indent + "- "), item)
            case Facts(facts):
                yield from self.facts(facts, indent)
            case Code(text, language):
                for part in self.encodable(visible(text)).split("\n"):
                    yield Text(" " * indent + part, "" if language == "text" else "bold cyan")
            case Table():
                yield from self.table(block, indent)

    def facts(self, facts: Sequence[Fact], indent: int) -> Iterator[Text]:
        for label, run in labelled(facts):
            hang = 2 if len(run) > 1 else 0
            for index, fact in enumerate(run):
                shown_label = label if index == 0 or fact.code else ""
                lead = Text.assemble(" " * indent, (shown_label.ljust(LABEL), "dim"))
                yield from self.wrapped(lead, fact.text, STYLES[fact.tone], hang)
                for code in fact.code:
                    yield from self.block(code, indent + LABEL + 2)

    def table(self, table: Table, indent: int) -> Iterator[Text]:
        """Yield the lines of a table.

        Where the columns do not fit, the last goes under its row; failing that, the table becomes a
        list.
        """
        headers, room = table.headers, self.width - indent
        body = ([self.encodable(line(cell)) for cell in row] for row in table.rows)
        rows = [headers, *body] if headers else [*body]
        widths = _widths(rows, room)
        if not widths and headers[1:] and headers[-1] not in table.numeric:
            widths = _widths([row[:-1] for row in rows], room)
        if not widths:
            yield from self.block(Items([_named(headers, row) for row in table.rows]), indent)
            return
        figures = [header in table.numeric for header in headers] or [False] * len(widths)
        for row in rows:
            style = "dim" if row is headers else ""
            for parts in zip_longest(*map(_broken, row, widths), fillvalue=""):
                cells = "  ".join(map(_padded, parts, widths, figures))
                yield Text(" " * indent + cells.rstrip(), style)
            for spilled in row[len(widths) :]:
                yield from self.wrapped(Text(" " * (indent + 4)), spilled, style)

    def wrapped(self, lead: Text, text: str, style: str = "", hang: int = 0) -> Iterator[Text]:
        for part in _broken(self.encodable(line(text)), self.width - len(lead), hang):
            yield Text.assemble(lead, (part, style))
            lead = Text(" " * len(lead))

    def encodable(self, text: str) -> str:
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)


def _broken(text: str, width: int, hang: int = 0) -> list[str]:
    """Break text between words. A path or a command that is too long is left to the terminal."""
    lines: list[str] = []
    for word in WORD.findall(text):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(" " * hang + word if lines else word)
    return lines


def _named(headers: Sequence[str], row: Sequence[str]) -> str:
    cells = [joined(header, cell, by=": ") for header, cell in zip_longest(headers, row) if cell]
    return joined(*cells)


def _widths(rows: Sequence[Sequence[str]], room: int) -> list[int]:
    """Return the columns' widths, or none if they cannot fit. Those with most to spare shrink."""
    columns = list(zip(*rows))
    widths = [max(map(cell_len, column)) for column in columns]
    least = []
    for column, width in zip(columns, widths):
        longest_word = max(cell_len(word) for cell in column for word in WORD.findall(cell))
        least.append(max(longest_word, min(width, NARROWEST_PROSE)))
    room -= 2 * (len(columns) - 1)
    if sum(least) > room:
        return []
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda column: widths[column] - least[column])] -= 1
    return widths


def _padded(text: str, width: int, figure: bool) -> str:
    gap = " " * (width - cell_len(text))
    return gap + text if figure else text + gap
