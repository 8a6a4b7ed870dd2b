"""Follows an exception to those behind it, since a library often wraps the loader's error."""

from __future__ import annotations

from .tolerance import tolerating

_MOST_CAUSES = 6
_LONGEST_MESSAGE = 6000
# One of these that is raised while another is handled mostly gives up because of that one.
_WRAPPERS = (ImportError, OSError, RuntimeError)


def _file_being_loaded(error: BaseException) -> str:
    """Return the extension module or the file for ctypes, which the message may not name."""
    if isinstance(error, ImportError):
        return error.path if isinstance(error.path, str) else ""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace and isinstance(error, OSError) and trace.tb_frame.f_globals["__name__"] == "ctypes":
        return str(trace.tb_frame.f_locals.get("name") or "")
    return ""


def _behind(error: BaseException) -> BaseException | None:
    if error.__cause__ is None and isinstance(error, _WRAPPERS):
        return error.__context__
    return error.__cause__


def causes_of(error: BaseException) -> list[tuple[str, str, str]]:
    """Return the type, the message and the file of an exception and of each one behind it."""
    causes: list[tuple[str, str, str]] = []
    current: BaseException | None = error
    with tolerating(Exception):
        while current is not None and len(causes) < _MOST_CAUSES:
            message = str(current)[-_LONGEST_MESSAGE:]
            causes.append((type(current).__name__, message, _file_being_loaded(current)))
            current = _behind(current)
    return causes
