"""Finds the exceptions that nothing caught, and writes them down. It replaces no hook.

`threading` and `multiprocessing` catch what ends a thread or a child, and raise no audit event for
it. But to print it they read its frames and open its source files, and both of those are events.
"""

from __future__ import annotations

import sys
from _thread import _local, get_ident  # before gevent replaces them
from sys import exc_info
from types import FrameType, TracebackType
from typing import Any, Iterator

from ..causes import causes_of
from .journal import Journal
from .unseen import HAS_AUDIT

PRINTING_EVENTS = ("open", "object.__getattr__")

_LONGEST_MESSAGE = 2000
_MOST_FRAMES = 200
# The modules and functions that catch whatever ends a thread or a child.
_LAST_HANDLERS = (
    ("threading", "_bootstrap_inner"),
    ("multiprocessing.process", "_bootstrap"),
    ("multiprocessing.forkserver", "main"),
)


def frames_of(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    """Yield each frame of the traceback with its line, outermost first."""
    trace: TracebackType | None = error.__traceback__
    while trace:
        yield trace.tb_frame, trace.tb_lineno or 0
        trace = trace.tb_next


def _message(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return ""
    try:
        message = f"{type(error).__name__}: {error}".strip(": \n")
    except Exception:
        return type(error).__name__
    if len(message) <= _LONGEST_MESSAGE:
        return message
    half = _LONGEST_MESSAGE // 2
    return f"{message[:half]}\n{message[-half:]}"


def may_be_printing(event: str, arguments: tuple[Any, ...]) -> bool:
    """Tell cheaply whether one of the `PRINTING_EVENTS` may come from printing a traceback."""
    return (event == "open" or arguments[1] == "tb_frame") and exc_info()[1] is not None


def of_raw_thread(unraisable: Any) -> BaseException | None:
    """Return the exception of a `sys.unraisablehook` event, if it ended a thread of `_thread`."""
    if "in thread started by" in (unraisable.err_msg or ""):
        return unraisable.exc_value
    return None


class Exceptions:
    """Those of one process. To be made in its main thread."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._main_thread = get_ident()
        self._local = _local()

    def newly_escaped(self) -> BaseException | None:
        """Return the exception being handled, if it has ended this thread or child and is news."""
        error = exc_info()[1]
        if not isinstance(error, Exception) or not error.__traceback__:
            return None
        catcher = error.__traceback__.tb_frame
        if (catcher.f_globals.get("__name__"), catcher.f_code.co_name) not in _LAST_HANDLERS:
            return None
        if hasattr(self._local, "has_failed") or self._journal.is_stopping():
            return None
        self._local.has_failed = True
        return error

    def at_end(self) -> BaseException | None:
        """Return the exception that is ending the process, if no event has told of it.

        A child of multiprocessing may run its finalizers first, and Python 3.7 has no events.
        """
        error = self.newly_escaped()
        if error is None and not HAS_AUDIT and not self._journal.is_stopping():
            return getattr(sys, "last_value", None)
        return error

    def tell(self, error: BaseException, is_uncaught: bool) -> None:
        """Write an exception down. It is not uncaught if native code only prints it and goes on."""
        stack = []
        for frame, line in frames_of(error):
            stack.append((frame.f_code.co_name, frame.f_code.co_filename, line))
        in_thread = is_uncaught and get_ident() != self._main_thread
        self._journal.tell(
            "thread_exception" if in_thread else "exception",
            name=type(error).__name__,
            message=_message(error),
            stack=stack[::-1][:_MOST_FRAMES],
            uncaught=is_uncaught,
            causes=causes_of(error),
        )
