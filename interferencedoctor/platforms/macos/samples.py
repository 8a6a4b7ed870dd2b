"""Native stacks from /usr/bin/sample, which needs no privileges for a process of one's own."""

import re
import subprocess

from ..readings import Frame

_PATIENCE = 20  # seconds
_CALL = re.compile(r"(?P<indent>[ +!:|]*)\d+ (?P<name>.+?)  \(in (?P<image>.+?)\)")
_THREAD = re.compile(r"(?m)^    \d+ Thread_.*$")


def read_main_stack(report: str) -> list[Frame]:
    """Return the first thread's commonest stack, innermost first. A graph lists that one first."""
    _, *threads = _THREAD.split(report.partition("Call graph:")[2])
    frames: list[Frame] = []
    depth = 0
    for call in filter(None, map(_CALL.match, "".join(threads[:1]).splitlines())):
        if len(call["indent"]) <= depth:
            break
        depth = len(call["indent"])
        frames.insert(0, Frame(call["name"], call["image"], native=True))
    return frames


def main_stack(pid: int) -> list[Frame]:
    command = ["/usr/bin/sample", str(pid), "1", "100", "-file", "/dev/stdout"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return read_main_stack(done.stdout.decode(errors="replace"))
