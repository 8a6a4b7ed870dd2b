"""Finds a table in pasted text, and accounts for each line of it. A format says what its own lines mean."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ...errors import UsageError
from ...model.profile import Profile

_LONGEST_LINE = 2000
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\u200b-\u200d\u2060\ufeff]")
_MARKUP = re.compile(r"&nbsp;|</?(?:br|pre|code|p|b|t[rdh])\s?/?>|^\s*\*\*|\*\*\s*$")
_MARGIN = re.compile(r"(?:> ?)*(?:[A-Z] RKNN: (?:\[[\d:.]+\] ?)?)?")
_GAP = re.compile(r"[\[(<]?(?:\. ?\.[. ]*|[…⋮][… ]*|snip)(?:[\w ()]{0,40}(?:\.{3}|…)?)?[\])>]?(?: \.{3})*")
_RULE = re.compile(r"[-=_*~+:#─━═ ]+|#### .* ####")
_WORD = re.compile(r"[A-Za-z][a-z']*[,.:?!]?")
_FIGURES = re.compile(r"\d+ \S*[_/]|\d+ .*\d|\S*\d\S* \S*[_/]\S* .*\d$")


def clean_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines with single spaces, free of what forums, terminals and loggers add."""
    for index, match in enumerate(re.finditer(r"(?m)^.*", text), 1):
        line = match[0]
        if "\x1b" in line or not line.isascii():
            line = _INVISIBLE.sub("", line)
        if line.count("|") > 2:
            line = line.replace("|", " ")
        line = " ".join(line.split(None, _LONGEST_LINE))[:_LONGEST_LINE]
        if "<" in line or "&" in line or "**" in line:
            line = " ".join(_MARKUP.sub(" ", line).split())
        if not line[:1].isdigit() and (margin := _MARGIN.match(line)):
            line = line[margin.end() :]
        yield index, line.strip("` ")


def _resembles_row(line: str) -> bool:
    return bool(_FIGURES.match(line)) and sum(bool(_WORD.fullmatch(word)) for word in line.split()) < 3


class Table(ABC):
    """A reader of one text format, for one file."""

    FORMAT: ClassVar[str]
    SIGN: ClassVar[re.Pattern[str]]  # matches the lines by which the format is recognised

    def __init__(self) -> None:
        self.profile = Profile(format=self.FORMAT)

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
        for index, line in clean_lines(text):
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
