"""The error that the user is meant to see, and the one that ends an examination early."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad usage or bad input. The message is one line, with its remedy where there is one."""


class OutOfTime(Exception):
    """--budget has run out."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ' Did you mean X?', or nothing."""
    close = difflib.get_close_matches(word.lower(), list(choices), 1, 0.7)
    return f" Did you mean {close[0]}?" if close else ""
