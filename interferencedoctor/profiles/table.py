"""Finds a table in pasted text, and accounts for each line of it. A format says what its own lines mean."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ..errors import UsageError
from ..model.profile import Profile

_LONGEST_LINE = 2000
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\u200b-\u200d\u2060\ufeff]")
_MARKUP = re.compile(r"&nbsp;|</?(?:br|pre|code|p|b|t[rdh])\s?/?>|^\s*\*\*|\*\*\s*$")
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
    """Of a line of a comma, semicolon or tab file; else none. A row in columns may hold commas too."""
    delimiter = next((each for each in "\t;," if line.count(each) >= 3), None)
    if not delimiter or (delimiter == "," and _IN_COLUMNS.search(line.partition(",")[0])):
        return []
    cells = next(csv.reader([line], delimiter=delimiter))
    return (
        [] if delimiter == ";" and _SPACED_ROW.match(cells[0]) else [cell.strip() for cell in cells]
    )


def clean_lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Numbered lines with single spaces, free of what forums, terminals and loggers add; and any cells."""
    for index, match in enumerate(re.finditer(r"(?m)^.*", text), 1):
        line = match[0][: 10 * _LONGEST_LINE].replace("\0", "")
        if "\x1b" in line or not line.isascii():
            line = _INVISIBLE.sub("", line)
        line = _MARGIN.sub("", line)
        cells = _cells(line)
        line = (
            " ".join(cells) if cells else re.sub(r"[,;]{2,}$", "", line)
        )  # a spreadsheet pads short lines
        if line.count("|") > 2:
            line = line.replace("|", " ")
        line = " ".join(line.split(None, _LONGEST_LINE))[:_LONGEST_LINE]
        if "<" in line or "&" in line or "**" in line:
            line = " ".join(_MARKUP.sub(" ", line).split())
        yield index, _MARGIN.sub("", line).strip("` "), cells


def _resembles_row(line: str) -> bool:
    is_prose = (
        _FOOTNOTE.match(line) or sum(bool(_WORD.fullmatch(word)) for word in line.split()) >= 3
    )
    return bool(_FIGURES.match(line)) and not is_prose


class Table(ABC):
    """A reader of one text format, for one file."""

    FORMAT: ClassVar[str]
    SIGN: ClassVar[re.Pattern[str]]  # matches the lines by which the format is recognised

    def __init__(self) -> None:
        self.profile = Profile(format=self.FORMAT)
        self.line_number, self.cells = 0, list[str]()  # of the line at hand
        self.columns: list[str] = []  # the header's cells, in lower case and without units

    def keep_columns(self) -> None:
        self.columns = [cell.partition("(")[0].strip().lower() for cell in self.cells]

    def by_column(self, *needed: str) -> dict[str, str]:
        """The line's cells, if it has those. A comma, semicolon or tab file may have its columns in any order."""
        cells = dict(zip(self.columns, self.cells))
        return cells if len(self.cells) >= len(self.columns) and all(map(cells.get, needed)) else {}

    @abstractmethod
    def take(self, line: str) -> bool:
        """Whether the line is a sound part of the table. Raises ValueError for a damaged row."""

    @abstractmethod
    def finish(self) -> None:
        """Completes the profile, after the last line."""

    def cut(self) -> None:  # noqa: B027
        """Hears of a `...` where rows may have been left out."""

    def unread(self, index: int, line: str) -> None:
        self.profile.note_unread(index, line)

    def read(self, text: str) -> Profile:
        strays: list[tuple[int, str]] = []  # the lines since the table's last
        started = apart = dotted = False
        for index, line, self.cells in clean_lines(text):
            self.line_number = index
            if self._takes(index, line):
                self._settle(strays, inside=started and not apart)
                self.profile.excerpt |= dotted
                started, apart = True, False
            elif not line:
                apart = True
            elif _GAP.fullmatch(line):
                # Dots in the post, before or after the table, are punctuation.
                dotted = started
                self.profile.excerpt |= started and not (apart or strays)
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
        """Prose around the table is no row, but anything with a figure in the midst of it may have been one."""
        for index, line in strays:
            if _resembles_row(line) or (inside and re.search(r"\d", line)):
                self.unread(index, line)
        strays.clear()
