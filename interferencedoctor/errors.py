"""The error that the user is meant to see, and those that end a stage of an examination."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model.failure import Failure


class UsageError(Exception):
    """Bad usage or bad input. The message is one line, with its remedy where there is one."""


class OutOfTime(Exception):
    """--budget has run out."""


class OutOfMemory(Exception):
    """The workers that one round needs at once do not fit."""


class Unprotected(Exception):
    """Trials would change the user's files. The message names them, and the way out."""


class WorkerFailed(Exception):
    def __init__(
        self,
        failure: "Failure",
        killed: bool = False,
        causes: Iterable[tuple[str, str, str]] = (),
        dlls: Mapping[str, list[str]] | None = None,
    ) -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.causes = list(causes)  # as probes/causes.py gives them
        self.dlls = dlls or {}  # on Windows, those that were `loaded`, and the added `folders`
        self.killed = killed  # by SIGKILL from outside, which says nothing about the libraries


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ' Did you mean X?', or nothing."""
    close = difflib.get_close_matches(word.lower(), list(choices), 1, 0.7)
    return f" Did you mean {close[0]}?" if close else ""
