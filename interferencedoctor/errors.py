"""The one error that the user is meant to see."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad usage or bad input. The message is one line, and carries its remedy where there is one."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean X?', or nothing."""
    close = difflib.get_close_matches(word.lower(), list(choices), 1, 0.7)
    return f" Did you mean {close[0]}?" if close else ""
