"""Finds a table in pasted text, and accounts for each line of it.

Each format has a subclass of `Table`, which says what its own lines mean.
"""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ..errors import UsageError
from ..model.profile import Profile

_LONGEST_LINE = 2000  # characters; this bounds the time that a pattern takes
_FEWEST_DELIMITERS = 3  # in a line of cells; fewer may be punctuation
_FEWEST_WORDS = 3  # in a line of prose; fewer may be a row's name and kind
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\u200b-\u200d\u2060\ufeff]")
_MARKUP = re.compile(r"&nbsp;|</?(?:br|pre|code|p|b|t[rdh])\s?/?>|^\s*\*\*|\*\*\s*$")
_BULLET = re.compile(r"^[-*+•] (?=[*`]*[A-Z][a-z]+ )")
_EMPHASIS = re.compile(r"(?:\*\*|`)(?=: )|(?<=:)(?:\*\*|`)(?= \d)|(?<=: )(?:\*\*|`)(?=\d)")
_MARGIN = re.compile(r"^(?:> ?)*(?:[A-Z] RKNN: (?:\[[\d:.]+\] ?)?)?")
_SPACED_ROW = re.compile(r"\s*\d+\s")
_IN_COLUMNS = re.compile(r'^[^"]*(?:[(\[<]|\s\d)|^\d+\s')
_FOOTNOTE = re.compile(r"\[?\d+[.)\]] |.*://")
_GAP = re.compile(
    r"[\[(<]?(?:\. ?\.[. ]*|[…⋮][… ]*|snip)(?:[\w ()]{0,40}(?:\.{3}|…)?)?[\])>]?(?: \.{3})*"
)
_RULE = re.compile(r"[-=_*~+:#─━═ ]+|#### .* ####")
_WORD = re.compile(r"[A-Za-z][a-z']*[,.:?!]?")
_FIGURES = re.compile(r"\d+ \S*[_/]|\d+ .*\d|\S*\d\S* \S*[_/]\S* .*\d$")


def _cells(line: str) -> list[str]:
    """Return the cells of a line of a comma, semicolon or tab file. Any other line has none."""
    delimiter = next((mark for mark in "\t;," if line.count(mark) >= _FEWEST_DELIMITERS), None)
    if not delimiter:
        return []
    # A row in columns may hold commas or semicolons too.
    if delimiter == "," and _IN_COLUMNS.search(line.partition(",")[0]):
        return []
    cells = next(csv.reader([line], delimiter=delimiter))
    if delimiter == ";" and _SPACED_ROW.match(cells[0]):
        return []
    return [cell.strip() for cell in cells]


def clean_lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line's number, its text with single spaces, and its cells if it has any.

    What forums, terminals and loggers add to a line is removed.
    """
    for index, match in enumerate(re.finditer(r"(?m)^.*", text), 1):
        line = match[0][: 10 * _LONGEST_LINE].replace("\0", "")
        if "\x1b" in line or not line.isascii():
            line = _INVISIBLE.sub("", line)
        line = _MARGIN.sub("", line)
        cells = _cells(line)
        # A spreadsheet pads short lines with delimiters.
        line = " ".join(cells) if cells else re.sub(r"[,;]{2,}$", "", line)
        if line.count("|") > 2:
            line = line.replace("|", " ")
        line = " ".join(line.split(None, _LONGEST_LINE))[:_LONGEST_LINE]
        line = _BULLET.sub("", line)
        if "total" in line.lower():
            line = _EMPHASIS.sub("", line)
        if "<" in line or "&" in line or "**" in line:
            line = " ".join(_MARKUP.sub(" ", line).split())
        yield index, _MARGIN.sub("", line).strip("` "), cells


def _resembles_row(line: str) -> bool:
    if not _FIGURES.match(line) or _FOOTNOTE.match(line):
        return False
    words = [word for word in line.split() if _WORD.fullmatch(word)]
    return len(words) < _FEWEST_WORDS


class Table(ABC):
    """A reader of one text format, for one file."""

    FORMAT: ClassVar[str]
    SIGN: ClassVar[re.Pattern[str]]  # matches the lines by which the format is recognised

    def __init__(self) -> None:
        self.profile = Profile(format=self.FORMAT)
        self.line_number = 0  # of the line at hand
        self.cells: list[str] = []  # likewise
        self.columns: list[str] = []  # the header's cells, in lower case and without units

    def keep_columns(self) -> None:
        """Take the cells of the line at hand as the names of the columns."""
        self.columns = [cell.partition("(")[0].strip().lower() for cell in self.cells]

    def by_column(self, *needed: str) -> dict[str, str]:
        """Return the line's cells by column name, or nothing if a needed one is empty.

        A comma, semicolon or tab file may have its columns in any order.
        """
        cells = dict(zip(self.columns, self.cells))
        if len(self.cells) < len(self.columns) or not all(cells.get(name) for name in needed):
            return {}
        return cells

    @abstractmethod
    def take(self, line: str) -> bool:
        """Read a line. Return whether it is part of the table; raise ValueError if damaged."""

    @abstractmethod
    def finish(self) -> None:
        """Complete the profile, after the last line."""

    def cut(self) -> None:  # noqa: B027
        """Note a `...`, where rows may have been left out."""

    def unread(self, index: int, line: str) -> None:
        self.profile.note_unread(index, line)

    def read(self, text: str) -> Profile:
        """Read the table out of a text that may hold prose too."""
        strays: list[tuple[int, str]] = []  # the lines since the table's last
        started = False
        after_blank = False  # a blank line has come since the table's last
        after_dots = False  # a `...` has come since the table's first
        for index, line, cells in clean_lines(text):
            self.line_number = index
            self.cells = cells
            if self._takes(index, line):
                self._settle(strays, inside=started and not after_blank)
                if after_dots:
                    self.profile.excerpt = True
                started = True
                after_blank = False
            elif not line:
                after_blank = True
            elif _GAP.fullmatch(line):
                # Dots in the post, before or after the table, are punctuation.
                after_dots = started
                if started and not after_blank and not strays:
                    self.profile.excerpt = True
                self.cut()
            elif not _RULE.fullmatch(line):
                strays.append((index, line))
        self._settle(strays, inside=False)
        self.finish()
        return self.profile

    def _takes(self, index: int, line: str) -> bool:
        try:
            return self.take(line)
        except UsageError as error:
            raise UsageError(f"line {index}: {error}") from None
        except ValueError:
            self.unread(index, line)
            return True

    def _settle(self, strays: list[tuple[int, str]], inside: bool) -> None:
        """Note as unread the stray lines that may have been rows, and forget the rest.

        Prose around the table is no row, but anything with a figure inside it may have been one.
        """
        for index, line in strays:
            if _resembles_row(line) or (inside and re.search(r"\d", line)):
                self.unread(index, line)
        strays.clear()
