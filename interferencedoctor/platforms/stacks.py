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
from pathlib import Path

import psutil

from ..bundled import PROBES
from ..inventory.binaries import is_platform_code
from ..model.code import is_interpreter
from .current import system
from .linux.files import namespaces
from .os_errors import read_text
from .readings import Frame

__all__ = ["Frame", "NoStacks", "dump", "fault_stack", "main_stack", "sample", "shown"]
_MAPPING = re.compile(r"^(\w+)-(\w+) [^/\n]*(/.*)$", re.MULTILINE)
_SAMPLED_FILE = re.compile(r" \(([^();]+?)(:\d+)?\)(?=;| \d+$)")
# With the GIL off, only that thread is dumped. From Python 3.14 its C stack follows, under a
# heading of its own.
_FAULTING_THREAD = re.compile(
    r"^(?:Current thread 0x.*|Stack) \(most recent call first\):$", re.MULTILINE
)
_FAULT_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$')


class NoStacks(Exception):
    """Stacks cannot be taken. The message says why, and how to get them."""


def _inner_id(status: Path) -> int | None:
    """Return the id that a process or a thread has in its container, if it is in one."""
    ids = re.search(r"NSpid:(?:\t\d+)+\t(\d+)\n", read_text(status, "threads"))
    return int(ids[1]) if ids else None


def _view_joiner(pid: int) -> Callable[[], None] | None:
    """Return the function that puts py-spy into a trial's view, if the process is in one.

    From outside the view, py-spy gets no native stack before Python 3.11.
    """
    names = namespaces.apart_from_ours(pid) if system.can_fork else []
    with contextlib.suppress(psutil.Error):
        if names and psutil.Process() in psutil.Process(pid).parents():
            return functools.partial(_join, pid, names)
    return None


def _join(pid: int, names: list[str]) -> None:
    with contextlib.suppress(OSError):
        namespaces.join(pid, names)


def _py_spy(pid: int, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """Run py-spy on a process.

    It holds its target through ptrace, which the kernel undoes when py-spy ends, however it ends.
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
    """Map each thread's id in its own PID namespace, which py-spy gives, to its id in ours."""
    tids = {}
    with contextlib.suppress(psutil.Error):
        tids[system.main_thread(pid)] = pid
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        inner = _inner_id(status)
        if inner:
            tids[inner] = int(status.parent.name)
    return tids


def _innermost(pid: int) -> list[Frame]:
    """Return a frame for the library that the main thread stands in, if it stands in one.

    This is for where py-spy cannot unwind, as across PID namespaces.
    """
    address = system.instruction_pointer(pid)
    for start, end, path in _MAPPING.findall(read_text(f"/proc/{pid}/maps", "stacks")):
        if int(start, 16) <= address < int(end, 16) and not is_platform_code(path):
            return [Frame(hex(address), path, native=True)]
    return []


def _parse_dump(pid: int, output: bytes) -> dict[int, list[Frame]]:
    threads = json.loads(output)
    our_tids = _our_tids(pid)
    stacks = {}
    for thread in threads:
        tid = thread.get("os_thread_id") or pid
        stacks[our_tids.get(tid, tid)] = [_frame(entry) for entry in thread["frames"]]
    return stacks


def dump(pid: int) -> dict[int, list[Frame]]:
    """Return the frames of each Python thread, innermost first.

    This pauses the process, so never call it while timing.
    """
    error = ""
    # Unwinding can fail at one instant of another thread, so it gets a second try.
    for native_option in (["--native"], ["--native"], []):
        try:
            done = _py_spy(pid, "dump", "--json", *native_option)
            error = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            stacks = _parse_dump(pid, done.stdout)
            if not native_option:
                stacks[pid] = (system.native_stack(pid) or _innermost(pid)) + stacks.get(pid, [])
            return stacks
        except (OSError, ValueError, subprocess.TimeoutExpired) as failure:
            error = error or str(failure)
    if frames := system.native_stack(pid):
        return {pid: frames}
    if "ermi" in error:  # "Permission denied" or "not permitted"
        raise NoStacks(
            "py-spy may not trace the process; "
            "run the doctor with sudo, or give the container SYS_PTRACE"
        )
    raise NoStacks(f"py-spy failed: {error}")


def _sampled_stack(line: str) -> tuple[Frame, ...]:
    """Return the frames in a line of py-spy's raw format, innermost first."""
    frames = []
    for file, line_number in reversed(_SAMPLED_FILE.findall(line)):
        # The C source of the interpreter tells nothing.
        if not file.endswith((".c", ".h")):
            # Only a shared object comes without a line number.
            frames.append(Frame("", file, native=not line_number))
    return tuple(frames)


def sample(pid: int) -> Counter[tuple[Frame, ...]]:
    """Count how often each stack of a running thread is seen, in 30 samples.

    Frames are innermost first, and have no names.
    """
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
        stack = _sampled_stack(line)
        if stack:
            seen[stack] += int(line.split()[-1])
    return seen


def main_stack(pid: int) -> list[Frame]:
    try:
        stacks = dump(pid)
    except NoStacks:
        return []
    return stacks.get(pid) or next(iter(stacks.values()), [])


def fault_stack(output: str) -> list[Frame]:
    """Return the faulting thread's frames in faulthandler's last dump."""
    _, *sections = _FAULTING_THREAD.split(output)
    if not sections:
        return []
    frames = []
    for line in sections[-1].partition("\n\n")[0].splitlines():
        match = _FAULT_FRAME.match(line)
        if match:
            file, number, name = match.groups()
            frames.append(Frame(name, file, int(number)))
    return frames


def _starts_thread(frame: Frame) -> bool:
    if os.path.basename(frame.file) != "threading.py":
        return False
    return frame.name.rpartition(".")[2] in ("run", "_bootstrap", "_bootstrap_inner")


def _is_nameless_interpreter(frame: Frame) -> bool:
    return frame.native and frame.name.startswith("0x") and is_interpreter(frame.file)


def shown(frames: list[Frame], most: int = 16) -> list[str]:
    """Return the frames that are worth showing, as text.

    That leaves out the import system, our own probes, and whatever started Python or the thread.
    """
    end = len(frames)
    for depth, frame in enumerate(frames):
        if not frame.native and not _starts_thread(frame):
            end = depth + 1
    hidden = ("<frozen", str(PROBES))
    worthy = [frame for frame in frames[:end] if not _is_nameless_interpreter(frame)]
    lines = [str(frame) for frame in worthy if not frame.file.startswith(hidden)]
    return lines[:most]
