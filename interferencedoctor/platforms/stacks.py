"""Python and native stacks, from py-spy or from faulthandler's output."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..bundled import PROBES
from ..inventory.binaries import is_platform_code
from . import registers
from .linux.files import namespaces
from .os_errors import read_text

_MAPPING = re.compile(r"^(\w+)-(\w+) [^/\n]*(/.*)$", re.MULTILINE)
_SAMPLED_FILE = re.compile(r" \(([^();]+?)(:\d+)?\)(?=;| \d+$)")
# With the GIL off, only that thread is dumped. From Python 3.14 its C stack follows, under a heading of its own.
_FAULTING_THREAD = re.compile(
    r"^(?:Current thread 0x.*|Stack) \(most recent call first\):$", re.MULTILINE
)
_FAULT_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$')


@dataclass(frozen=True)
class Frame:
    name: str
    file: str  # the source file, or for a native frame the shared object
    line: int = 0
    native: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({os.path.basename(self.file) if self.native else f'{self.file}:{self.line}'})"


class NoStacks(Exception):
    """Says why, and how to get them."""


def _inner_id(status: Path) -> int | None:
    """The id that a process or a thread has in its container, if it is in one."""
    ids = re.search(r"NSpid:(?:\t\d+)+\t(\d+)\n", read_text(status, "threads"))
    return int(ids[1]) if ids else None


def _view_joiner(pid: int) -> Callable[[], None] | None:
    """Return what puts py-spy into a trial's view. From outside it, py-spy gets no native stack before Python 3.11."""
    names = namespaces.apart_from_ours(pid)
    with contextlib.suppress(psutil.Error):
        if names and psutil.Process() in psutil.Process(pid).parents():
            return functools.partial(_join, pid, names)
    return None


def _join(pid: int, names: list[str]) -> None:
    with contextlib.suppress(OSError):
        namespaces.join(pid, names)


def _py_spy(pid: int, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """py-spy holds its target through ptrace, which the kernel undoes when py-spy ends, however it ends.

    It gets a session of its own so that Ctrl-Z cannot stop it halfway.
    """
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not found:
        raise NoStacks(
            "py-spy is not installed; `pip install py-spy` beside the doctor adds stacks"
        )
    command = [found, *arguments, "--pid", str(pid)]
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=10,
        start_new_session=True,
        preexec_fn=_view_joiner(pid),
    )


def _frame(entry: dict[str, str]) -> Frame:
    module = entry.get("module")
    if module and not entry["filename"].endswith(".py"):
        return Frame(entry["name"], module, native=True)
    return Frame(entry["name"], entry["filename"], int(entry["line"]))


def _our_tids(pid: int) -> dict[int, int]:
    """By the id that each thread has in its own PID namespace, which is the one that py-spy gives."""
    statuses = Path(f"/proc/{pid}/task").glob("*/status")
    return {inner: int(status.parent.name) for status in statuses if (inner := _inner_id(status))}


def _innermost(pid: int) -> list[Frame]:
    """The library that the main thread stands in, where py-spy cannot unwind, as across PID namespaces."""
    address = registers.place(pid)
    for start, end, path in _MAPPING.findall(read_text(f"/proc/{pid}/maps", "stacks")):
        if int(start, 16) <= address < int(end, 16) and not is_platform_code(path):
            return [Frame(hex(address), path, native=True)]
    return []


def dump(pid: int) -> dict[int, list[Frame]]:
    """Frames, innermost first, of each Python thread. Pauses the process, so never call it while timing."""
    error = ""
    for native in (["--native"], []):
        try:
            done = _py_spy(pid, "dump", "--json", *native)
            error = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            threads = json.loads(done.stdout)
            ours = _our_tids(pid)
            tids = (each.get("os_thread_id") or pid for each in threads)
            found = {
                ours.get(tid, tid): list(map(_frame, each["frames"]))
                for tid, each in zip(tids, threads)
            }
            return found if native else found | {pid: _innermost(pid) + found.get(pid, [])}
        except (OSError, ValueError, subprocess.TimeoutExpired) as failure:
            error = error or str(failure)
    if "ermi" in error:
        raise NoStacks(
            "py-spy may not trace the process; run the doctor with sudo, or give the container SYS_PTRACE"
        )
    raise NoStacks(f"py-spy failed: {error}")


def sample(pid: int) -> Counter[tuple[Frame, ...]]:
    """How often each stack of a running thread was seen, in 30 looks. Frames are innermost first, and have no names."""
    options = [
        "--native",
        "--full-filenames",
        "--format=raw",
        "--rate=30",
        "--duration=1",
        "--output=/dev/stdout",
    ]
    try:
        lines = _py_spy(pid, "record", *options).stdout.decode(errors="replace").splitlines()
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise NoStacks(f"py-spy failed: {failure}") from None
    seen: Counter[tuple[Frame, ...]] = Counter()
    for line in lines:
        # Only a shared object comes without a line number. The C source of the interpreter tells nothing.
        files = [
            (file, number)
            for file, number in _SAMPLED_FILE.findall(line)
            if not file.endswith((".c", ".h"))
        ]
        if files:
            seen[tuple(Frame("", file, native=not number) for file, number in files[::-1])] += int(
                line.split()[-1]
            )
    return seen


def main_stack(pid: int) -> list[Frame]:
    try:
        stacks = dump(pid)
    except NoStacks:
        return []
    return stacks.get(pid) or next(iter(stacks.values()), [])


def fault_stack(output: str) -> list[Frame]:
    """The faulting thread's frames in faulthandler's last dump."""
    _, *sections = _FAULTING_THREAD.split(output)
    section = sections[-1].partition("\n\n")[0] if sections else ""
    matches = (_FAULT_FRAME.match(line) for line in section.splitlines())
    return [Frame(match[3], match[1], int(match[2])) for match in matches if match]


def _starts_thread(frame: Frame) -> bool:
    name = frame.name.rpartition(".")[2]
    return frame.file.endswith("/threading.py") and name in (
        "run",
        "_bootstrap",
        "_bootstrap_inner",
    )


def shown(frames: list[Frame], most: int = 16) -> list[str]:
    """Without the frames of the import system, of our own probes, and of whatever started Python or the thread."""
    own = (
        depth
        for depth, frame in enumerate(frames)
        if not frame.native and not _starts_thread(frame)
    )
    kept = frames[: max(own, default=len(frames)) + 1]
    return [str(frame) for frame in kept if not frame.file.startswith(("<frozen", str(PROBES)))][
        :most
    ]
