"""A kind of message, and what it means in one text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...symbols import short_symbol
from ...words import one_line

VERIFY = "`interference-doctor run --verify PROGRAM`, where it fails."
VERIFY_OR_BISECT = (
    f"{VERIFY} If it worked before an upgrade: "
    "`interference-doctor bisect --good OLD --bad NEW PROGRAM`."
)
_LONGEST_NAME = 120
_PATH = r"(?<![\w.+@/\\-])(?:[\w.+@/\\-]{0,400}[/\\])?"
_FIELDS = {
    "file": _PATH + r"(?P<file>[\w.+-]{0,120}[\w+])(?<![Ee]rror)",
    "user": _PATH + r"(?P<user>[\w.+-]{0,120}[\w+])(?<![Ee]rror)",
    "symbol": r"(?P<symbol>[\w?$][\w?$@]{0,2000})",
    "name": r"(?P<name>[\w.:+-]{0,120}\w)",
    "built": r"(?P<built>\w[\w.]{0,40}\b)",
    "found": r"(?P<found>\w[\w.]{0,40}\b)",
}
# People often paste only the words that they take for the message, without its names.
_UNNAMED = {"file": "the library", "user": "an extension", "symbol": "a symbol"}
_FIELD = re.compile(rf"\{{({'|'.join(_FIELDS)})\}}")


@dataclass(frozen=True)
class Match:
    """What one message of a text means. The cures and the proof are whole sentences."""

    name: str
    mechanism: str
    meaning: str
    cures: list[str]
    proof: str


@dataclass(frozen=True)
class Message:
    """One wording of a message.

    `pattern` is a regular expression for text that is on one line, with single spaces and only
    the quote '. In it {file} and {user} stand for paths, of which the last part is kept, {symbol}
    for a symbol, {name} for any other name, and {built} and {found} for versions. The sentences
    may use the same fields, and nothing else of the text reaches them.

    `cue` is a literal part of every match. Only the text around it is searched, which keeps a
    long log fast. A message `is_secondary` if it is a warning, or often follows from another error.
    """

    name: str
    mechanism: str
    cue: str
    pattern: str
    meaning: str
    cures: Sequence[str]
    proof: str = VERIFY
    is_secondary: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """The compiled pattern, with its fields written out."""
        return re.compile(_FIELD.sub(lambda field: _FIELDS[field[1]], self.pattern))

    def filled_in(self, found: re.Match[str]) -> Match:
        """Put the names that the pattern found into the sentences."""
        names = {field: _shown(field, text) for field, text in found.groupdict("").items()}
        return Match(
            name=self.name,
            mechanism=self.mechanism,
            meaning=self.meaning.format_map(names),
            cures=[cure.format_map(names) for cure in self.cures],
            proof=self.proof.format_map(names),
        )


def _shown(field: str, text: str) -> str:
    if not text:
        return _UNNAMED.get(field, "?")
    if field == "symbol":
        text = short_symbol(text)
    if len(text) > _LONGEST_NAME:
        text = text[:_LONGEST_NAME] + "..."
    return one_line(text)
