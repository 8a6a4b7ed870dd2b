"""The `explain` command: what an error message means, or the page of a mechanism."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

from ..bundled import MECHANISM_PAGES
from ..errors import UsageError, suggestion
from ..files import decoded
from ..rules.messages import Match, matches
from ..words import columns, count
from . import streams

_LIMIT_MB = 64
_MOST_MATCHES = 4
_WIDEST = 100
_INDENT = " " * 14
_ONE_NAME = re.compile(r"[A-Za-z_-]{1,40}(:\S{0,200})?")
_COMMAND = re.compile(r"`[^`]*`")
_NO_MATCH = (
    "no message that the doctor knows is in that text. Give the whole output, since the cause is "
    "often in its first lines; or run `interference-doctor run --verify PROGRAM` where it fails."
)


def explain(words: list[str]) -> int:
    """Print what the words ask for, and return the exit status."""
    text = " ".join(words).strip()
    if not words:
        streams.show(_list_of_mechanisms())
        return 0
    if not text:
        raise UsageError("the text to explain is empty")
    if text == "-":
        text = _read_stdin()
    elif page := _page_named(text):
        streams.show(page.read_text(encoding="utf-8"))
        return 0
    found = matches(text)
    if found:
        streams.show(_answer(found))
        return 0
    if words != ["-"]:
        _refuse_a_name(text)
    streams.complain(_NO_MATCH)
    return 3


def _pages() -> dict[str, Path]:
    return {page.stem: page for page in sorted(MECHANISM_PAGES.glob("*.md")) if page.stem.islower()}


def _mechanism_in(text: str) -> str:
    return re.sub("[_ ]", "-", text.partition(":")[0].lower())


def _page_named(text: str) -> Path | None:
    """Find the page of a mechanism or of a finding's id. `fork: retry later` is neither."""
    after_colon = text.partition(":")[2]
    if re.search(r"\s", after_colon):
        return None
    return _pages().get(_mechanism_in(text))


def _refuse_a_name(text: str) -> None:
    """Raise a UsageError if the text is a misspelt mechanism, or the name of a file."""
    if _ONE_NAME.fullmatch(text):
        hint = suggestion(_mechanism_in(text), _pages())
        if hint:
            raise UsageError(f"unknown mechanism {text.partition(':')[0]!r}.{hint}")
    if os.path.isfile(text):  # which, unlike pathlib, takes any length
        raise UsageError("that is a file. Give its text: `interference-doctor explain - < FILE`")


def _read_stdin() -> str:
    if sys.stdin is None:
        raise UsageError("standard input is closed, so there is nothing to explain")
    if sys.stdin.isatty():
        streams.note("Paste the error, then press Ctrl-D on a new line (Ctrl-Z, Enter on Windows).")
    try:
        data = sys.stdin.buffer.read((_LIMIT_MB << 20) + 1)
    except OSError as error:
        raise UsageError(f"cannot read standard input: {error.strerror}") from None
    if len(data) > _LIMIT_MB << 20:
        raise UsageError(f"standard input is larger than the limit of {_LIMIT_MB} MB")
    text = decoded(data) or data.decode(errors="replace")  # a log may hold any bytes
    if not text.strip("\ufeff \t\r\n"):
        raise UsageError(
            "standard input is empty. Errors go to stderr, so pipe that too: "
            "`PROGRAM 2>&1 | interference-doctor explain -`"
        )
    return text


def _answer(found: list[Match]) -> str:
    width = min(max(shutil.get_terminal_size().columns, 40), _WIDEST)
    blocks = []
    for number, match in enumerate(found[:_MOST_MATCHES], 1):
        rows = [(f"{number}. Meaning", match.meaning)]
        page = f"`interference-doctor explain {match.mechanism}`"
        rows.append(("   Mechanism", f"{match.mechanism}; see {page}"))
        rows.append(("   Likely fix", match.cures[0]))
        rows += [("   Or", cure) for cure in match.cures[1:]]
        rows.append(("   To prove", match.proof))
        blocks.append("\n".join(_row(label, text, width) for label, text in rows))
    if len(found) > _MOST_MATCHES:
        rest = count(len(found) - _MOST_MATCHES, "more known message")
        blocks.append(f"The text has {rest}. Mend the first, and try again.")
    return "\n\n".join(blocks)


def _row(label: str, text: str, width: int) -> str:
    """Wrap the text beside its label. A command stays on one line, so that it can be copied."""
    unbroken = _COMMAND.sub(lambda command: command[0].replace(" ", "\0"), text)
    wrapped = textwrap.fill(
        unbroken,
        width,
        initial_indent=label.ljust(len(_INDENT)),
        subsequent_indent=_INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0", " ")


def _list_of_mechanisms() -> str:
    rows = []
    for name, page in _pages().items():
        heading, _, body = page.read_text(encoding="utf-8").partition("\n")
        first_paragraph = body.strip().partition("\n\n")[0]
        unwrapped = " ".join(first_paragraph.split())
        first_sentence = unwrapped.partition(". ")[0].rstrip(".")
        rows.append([name, heading.partition(": ")[2] or first_sentence])
    return (
        f"{columns(rows)}\n\nRead one with `interference-doctor explain MECHANISM`.\n"
        'For an error, run `interference-doctor explain "TEXT"`, or pipe it to `explain -`.'
    )
