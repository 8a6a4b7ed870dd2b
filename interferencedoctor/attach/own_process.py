"""Watches the calling process from a child, so that nothing is started or sampled inside it."""

import os
import subprocess
import sys

import msgspec

from ..errors import UsageError
from ..model.record import Record
from ..progress import Progress

_START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import watch; watch()"


def watch() -> None:
    """Write the record of the process that the command line names."""
    from .watching import attach

    record = attach(int(sys.argv[1]), float(sys.argv[2]), Progress())
    sys.stdout.buffer.write(msgspec.json.encode(record))


def record_of_own_process(seconds: float) -> Record:
    command = [sys.executable, "-c", _START, str(os.getpid()), str(seconds), *sys.path]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"could not examine this process: {reason}")
    return msgspec.json.decode(done.stdout, type=Record)
