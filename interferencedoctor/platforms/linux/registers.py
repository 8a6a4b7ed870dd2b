"""Reads threads' registers, by asking the helper process of tracer.py."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Collection, Iterable

from . import tracer

_COMMAND = [sys.executable, "-I", "-S", tracer.__file__]


def _traced(*words: object) -> bytes | None:
    """Run the helper and return its output, or None if it fails, as where it may not trace.

    The kernel ends the tracing when the tracer ends.
    """
    command = [*_COMMAND, *map(str, words)]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=tracer.PATIENCE,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout


def go_in_circles(tids: Iterable[int]) -> bool:
    return _traced("circles", *tids) is not None


def instruction_pointer(tid: int) -> int:
    """Return the address that a thread stands at, or 0 if it cannot be read."""
    return int(_traced("place", tid) or 0)


class Tracer:
    """Keeps a helper for a whole run. One that a thread has kept waiting ends, and is replaced."""

    def __init__(self) -> None:
        self._helper: subprocess.Popen[bytes] | None = None

    def read(self, tids: Collection[int]) -> dict[int, tuple[int, bool | None]]:
        pipe = subprocess.PIPE
        self._helper = self._helper or subprocess.Popen(
            [*_COMMAND, "serve"], stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True
        )
        assert self._helper.stdin and self._helper.stdout
        with contextlib.suppress(BrokenPipeError):
            self._helper.stdin.write(f"{json.dumps(list(tids))}\n".encode())
        answer = os.read(self._helper.stdout.fileno(), 1 << 16)
        if not answer:
            self.close()
            return {}
        refusal, readings = json.loads(answer)
        if refusal and not readings:
            raise OSError(refusal, os.strerror(refusal))
        return {tid: (address, subnormal) for tid, address, subnormal in readings}

    def close(self) -> None:
        if self._helper:
            self._helper.kill()
            self._helper.communicate()
        self._helper = None
