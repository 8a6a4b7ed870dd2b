"""Lets readers go on when the system denies them something, and records each error as a miss."""

import contextlib
import os
from collections.abc import Iterator

import psutil

from ..model.coverage import Miss

_listeners: list[list[Miss]] = []


@contextlib.contextmanager
def recorded_in(missed: list[Miss]) -> Iterator[None]:
    """Append to the list the misses that are noted during the block."""
    _listeners.append(missed)
    try:
        yield
    finally:
        _listeners[:] = [listener for listener in _listeners if listener is not missed]


def note(check: str, path: str, reason: str) -> None:
    """Record a miss. The first of each check stands for the rest."""
    for missed in _listeners:
        if not any(miss.check == check for miss in missed):
            missed.append(Miss(check, "refused", path, reason))


@contextlib.contextmanager
def tolerated(check: str) -> Iterator[None]:
    """End the block at an error of the system, and note it as a miss of this check.

    A file or a process that is gone is a fact about the host, and no miss.
    """
    try:
        yield
    except (FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
        return
    except psutil.AccessDenied as error:
        note(check, f"process {error.pid}", "Permission denied")
    except OSError as error:
        note(check, str(error.filename or ""), error.strerror or "")


def read_text(path: str | os.PathLike[str], check: str) -> str:
    """Return the text of a file, such as one in /proc, or nothing if it cannot be read."""
    with tolerated(check), open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
    return ""
