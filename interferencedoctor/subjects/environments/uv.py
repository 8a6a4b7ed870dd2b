"""Runs uv with the user's own index settings."""

import logging
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import UsageError
from ..interpreter import user_variables
from . import indexes

_log = logging.getLogger(__name__)
_LOOK_EVERY = 0.25  # seconds
_UNREACHABLE = re.compile(
    r"Failed to fetch|error sending request|could not be queried|(?i:network) (?:was|connectivity)"
)


class Refused(Exception):
    """uv has failed, or was stopped. The message says why."""


class Unreachable(Refused):
    """An index did not answer, so nothing is known of what it has."""


class NoSolution(Refused):
    """The indexes have answered, and have no such version."""


def _refusal(errors: str) -> Refused:
    words = " ".join(re.sub(r"[^\x00-\x7e]|^error:", " ", errors).split())
    if _UNREACHABLE.search(words):
        return Unreachable(words[:400])
    return NoSolution(words[:400]) if "No solution found" in words else Refused(words[:400])


def find_uv() -> str:
    found = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    if not found:
        raise UsageError("uv, which the doctor depends on, is missing; install the doctor again")
    return found


class Uv:
    def __init__(self, prefix: str, **variables: str) -> None:
        """Take the settings of pip that apply in the environment at `prefix`."""
        self._program = find_uv()
        index_variables, self.index_options = indexes.for_uv(prefix)
        self._variables = user_variables() | index_variables | variables
        self._variables |= {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}

    def run(
        self,
        *words: str | Path,
        lines: Iterable[str] = (),
        cwd: Path | None = None,
        check: Callable[[], None] = lambda: None,
        side: indexes.Indexes | None = None,
    ) -> str:
        """Return what uv prints. `check` is called while it runs, and stops it by raising."""
        command = [self._program, "--quiet", *map(str, words)]
        _log.info("%s", command)
        pipe, text = subprocess.PIPE, "\n".join(lines)
        with subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=side.over(self._variables) if side else self._variables,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, errors = _finish(process, text, check)
            finally:
                process.kill()
        if process.returncode:
            raise _refusal(errors)
        return output


def _finish(
    process: subprocess.Popen[str], text: str | None, check: Callable[[], None]
) -> tuple[str, str]:
    while True:
        try:
            return process.communicate(text, _LOOK_EVERY)
        except subprocess.TimeoutExpired:
            text = None  # the first call has taken it
            check()
