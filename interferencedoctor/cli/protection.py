"""Decides whether an output may take the place of what is at its path."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .. import checksums
from ..errors import UsageError
from ..files import is_stream, write_atomically

_LARGEST = 256 << 20  # bytes; the doctor writes no larger file
Recogniser = Callable[[str], bool]


def _identity(path: Path) -> object:
    """Return a value that is equal for all the paths of one file, whether or not it exists yet."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def text_at(path: Path) -> str:
    """Return the text that writing to the path would destroy, with its line endings converted."""
    if is_stream(path) or not os.path.isfile(path):
        return ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LARGEST)
    except OSError as error:
        raise UsageError(f"cannot tell whether {path} may be replaced: {error.strerror}") from None


def check_distinct(outputs: Sequence[Path]) -> None:
    """Refuse two outputs that are one file."""
    seen: dict[object, Path] = {}
    for path in outputs:
        if is_stream(path):
            continue
        identity = _identity(path)
        if identity in seen:
            raise UsageError(
                f"the outputs {seen[identity]} and {path} are one file. "
                "Give each a name of its own."
            )
        seen[identity] = path


class Protection:
    """Guards the user's files from being overwritten.

    Each output is checked before the measuring, and again as it is written.
    """

    def __init__(self, inputs: Iterable[Path], force: bool) -> None:
        self._inputs = list(inputs)
        self._force = force

    def check(self, path: Path, is_earlier_output: Recogniser) -> None:
        """Refuse a path whose file must stay.

        `is_earlier_output` decides on a text that has no checksum.
        """
        if is_stream(path):
            return
        self._check_is_no_input(path)
        if self._force:
            return
        text = text_at(path)
        if not text.strip() or checksums.is_unedited(text):
            return
        remedy = "Choose another name, or pass --force to replace it."
        if checksums.has_checksum(text):
            raise UsageError(f"{path} was edited since the doctor wrote it. {remedy}")
        if not is_earlier_output(text):
            raise UsageError(
                f"{path} exists, and the doctor did not write it, or it may have been edited. "
                f"{remedy}"
            )

    def _check_is_no_input(self, path: Path) -> None:
        identity = _identity(path)
        for given in self._inputs:
            if _identity(given) != identity:
                continue
            which = "one of this command's inputs"
            if given != path:
                which = f"the same file as {given}, {which}"
            raise UsageError(f"cannot write {path}: it is {which}. Choose another name.")

    def write(self, path: Path, text: str, is_earlier_output: Recogniser) -> None:
        self.check(path, is_earlier_output)
        write_atomically(path, text)
