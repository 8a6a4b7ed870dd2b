"""Writing to stdout and stderr, which may be closed, full, or unable to show a character."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from ..errors import UsageError
from ..words import one_line


def prepare() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Else Python flushes the rest at exit, fails again, and replaces our exit code with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Turn a failure to write to stdout into a UsageError.

    A reader that has left, such as `head`, is no error.
    """
    try:
        yield
    except OSError as error:
        # Windows reports a closed pipe as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise UsageError(f"cannot write to standard output: {error.strerror}") from None


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send stdout to stderr, to keep what a library prints out of the report.

    It is done by descriptor, since a library may hold on to `sys.stdout`.
    """
    stdout = sys.stdout.fileno()
    saved = os.dup(stdout)
    os.dup2(sys.stderr.fileno(), stdout)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, stdout)
        os.close(saved)


def show(text: str) -> None:
    with writing():
        _write(sys.stdout, text if text.endswith("\n") else text + "\n")


def show_document(text: str) -> None:
    """Print a document. To a file or a pipe it goes in UTF-8, as `--output` writes it."""
    if (
        isinstance(sys.stdout, io.TextIOWrapper)
        and not sys.stdout.isatty()
        and "PYTHONIOENCODING" not in os.environ
    ):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    show(text)


def tell(text: str) -> None:
    """Write the text to stderr as it is."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def note(text: str) -> None:
    tell(one_line(text) + "\n")


def complain(text: str) -> None:
    note(f"interference-doctor: {text}")
