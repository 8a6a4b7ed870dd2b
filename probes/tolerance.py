"""Lets the probes' own errors pass, but never one of the program's.

Python runs a signal handler in the midst of whatever code is running, ours included. An exception
that the handler raises must reach the program, even if it is an `OSError` that we would ignore
from a system call.
"""

from __future__ import annotations

import os
from types import TracebackType

PROBES = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_NOT_STANDARD = tuple(
    _STANDARD_LIBRARY + name + os.sep for name in ("site-packages", "dist-packages", "test")
)


def _is_ours(path: str) -> bool:
    """Return whether a file is the probes' own or the standard library's, which they run too."""
    if path.startswith((PROBES, "<frozen")):
        return True
    return path.startswith(_STANDARD_LIBRARY) and not path.startswith(_NOT_STANDARD)


def came_from_program(trace: TracebackType | None) -> bool:
    """Whether an exception passed through any code but the probes' own."""
    while trace:
        if not _is_ours(trace.tb_frame.f_code.co_filename):
            return True
        trace = trace.tb_next
    return False


class tolerating:
    """Like `contextlib.suppress`, but only for what the probes' own code raises."""

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None: ...

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        return isinstance(error, self._kinds) and not came_from_program(trace)
