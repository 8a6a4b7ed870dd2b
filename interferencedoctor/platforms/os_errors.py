"""What the system refused to show. Readers go on without it, and the collector records each refusal as a miss."""

import contextlib
import os
from collections.abc import Iterator

import psutil

from ..model.coverage import Miss

_listeners: list[list[Miss]] = []


@contextlib.contextmanager
def recorded_in(missed: list[Miss]) -> Iterator[None]:
    _listeners.append(missed)
    try:
        yield
    finally:
        _listeners[:] = [each for each in _listeners if each is not missed]


def note(check: str, path: str, reason: str) -> None:
    """The first refusal of each kind stands for the rest."""
    for missed in _listeners:
        if not any(miss.check == check for miss in missed):
            missed.append(Miss(check, "refused", path, reason))


@contextlib.contextmanager
def tolerated(check: str) -> Iterator[None]:
    """A file or a process that is gone is a fact about the host, and no refusal."""
    try:
        yield
    except (FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
        return
    except psutil.AccessDenied as error:
        note(check, f"process {error.pid}", "Permission denied")
    except OSError as error:
        note(check, str(error.filename or ""), error.strerror or "")


def read_text(path: str | os.PathLike[str], check: str) -> str:
    """A file of /proc or /sys, or nothing."""
    with tolerated(check), open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
    return ""
