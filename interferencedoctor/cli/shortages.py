"""Errors that only say that the system has run out of memory, threads, files or disk."""

import errno
import sys

_SHORTAGES = (
    errno.ENOMEM,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EMFILE,
    errno.ENFILE,
    errno.EAGAIN,
)
_NO_MEMORY = (
    "can't start new thread",
    "can't allocate",  # a lock
    "failed to map segment",
    "Cannot allocate memory",
    # Python 3.11, when it has no room for a frame.
    "error return without exception set",
    "returned NULL without setting an exception",
)


def behind(error: BaseException | None) -> str:
    """Say what the system has run out of, if that is behind the error."""
    while error:
        if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
            return "there is too little memory, or room for no more threads"
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            return str(error.strerror)
        error = error.__cause__ or error.__context__
    return ""


def keep_finalisers_quiet() -> None:
    """Print no traceback for a generator or `__del__` that meets a shortage while it is cleaned up.

    Python cannot raise such an error, so it prints it, beside the one line that names the cause.
    """
    sys.unraisablehook = _report_unless_shortage


def _report_unless_shortage(unraisable: "sys.UnraisableHookArgs") -> None:
    # The first test takes no memory, of which there may be none.
    if unraisable.exc_type is MemoryError or behind(unraisable.exc_value):
        return
    sys.__unraisablehook__(unraisable)
