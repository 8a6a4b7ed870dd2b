"""Keeps tracing from changing the program's variables.

Before 3.13, Python copies a frame's variables for a trace function and writes the copy back when that returns.
If another thread assigns to a shared variable in between, the assignment is undone.
"""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable

ALWAYS_WRITES_BACK = sys.version_info < (3, 11)
KEEPS_COPY = (3, 11) <= sys.version_info < (3, 13)  # only if the trace function asks for one


class _WhenDropped(functools.partial):  # type: ignore[type-arg]
    """Python may switch threads after a call, but not between dropping a value and returning."""

    __del__ = functools.partial.__call__


def guarded(trace: Callable[..., Any]) -> Callable[..., Any]:
    """The trace function, followed by a fresh copy as the very last thing before the write."""

    def guard(frame: FrameType, event: str, argument: Any) -> Any:
        result = trace(frame, event, argument)
        if frame.f_code.co_freevars or frame.f_code.co_cellvars:
            _WhenDropped(getattr, frame, "f_locals")
        return result

    return guard
