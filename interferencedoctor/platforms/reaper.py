"""A tiny process that outlives the doctor just long enough to clean up, even after SIGKILL.

Run as a script, it makes a scratch folder, and reads `+PID`, `-PID` and `=FOLDER` lines. At the end
of its input it kills the processes and groups still listed, and all that trials or a scan's workers
left, and removes the folders. It has only the standard library, and so cannot use `System`.
"""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any

if sys.platform == "linux":
    import resource

# In the variables of a scan's workers, and so of all that they start.
MARK = "INTERFERENCE_DOCTOR_SCAN"
# A limit that Linux hands down to every descendant and shows to everybody, but does not enforce.
_FILE_LOCKS = 10
_LONGEST_DYING = 5.0  # seconds


def start_helper(script: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Start a script of ours that needs only the standard library, out of Ctrl-C's reach."""
    python = sys.executable
    if sys.platform == "win32":
        python = sys._base_executable  # a venv's launcher would keep the script's pipes open
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    command = [python, "-I", "-S", script, *arguments]
    return subprocess.Popen(command, start_new_session=True, **options)


def kill_group(pid: int) -> None:
    """Kill the group that a process leads, or the process alone if it leads none."""
    with contextlib.suppress(OSError):  # it has ended already
        if os.name != "posix":
            os.kill(pid, signal.SIGTERM)
        elif _leads_or_is_gone(pid):
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGKILL)


def _leads_or_is_gone(pid: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid) == pid
    return True


def _has_limit(pid: str, value: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/limits", "rb") as file:
        return b" %d " % value in file.read()
    return False


def _is_running(pid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        state = file.read().rpartition(b") ")[2][:1]
        return state not in b"ZX"
    return False


def _kill_trials(tag: int) -> None:
    """Kill every process that has the tag, and wait until they are dead.

    One may fork meanwhile, so look again.
    """
    deadline = time.monotonic() + _LONGEST_DYING
    killed: set[int] = set()
    while sys.platform == "linux" and time.monotonic() < deadline:
        pids = filter(str.isdigit, os.listdir("/proc"))
        tagged = {int(pid) for pid in pids if _has_limit(pid, tag)}
        if tagged <= killed and not any(map(_is_running, tagged)):
            return
        for pid in tagged:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= tagged
        time.sleep(0.002)


def remove_tree(folder: str) -> None:
    """Remove a folder of ours, even if some of its folders may not be read or written."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, files in os.walk(folder):
        for name in [*folders, *files]:  # Windows removes no file that is read-only
            path = os.path.join(parent, name)
            with contextlib.suppress(OSError):
                is_shared = os.path.islink(path) or (name in files and os.stat(path).st_nlink > 1)
                if not is_shared:
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


class Reaper:
    """Starts the reaper and talks to it. `folder` is empty if no scratch folder could be made."""

    def __init__(self) -> None:
        self.other_folders: list[str] = []
        self._tag = (1 << 60) + int.from_bytes(os.urandom(7), "big")
        pipe = subprocess.PIPE
        self._process = start_helper(__file__, str(self._tag), stdin=pipe, stdout=pipe, bufsize=0)
        assert self._process.stdout
        with self._process.stdout as answer:
            self.folder = os.fsdecode(answer.readline().rstrip(b"\r\n"))

    def _tell(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(line.encode())

    def watch(self, pid: int) -> None:
        self._tell(f"+{pid}\n")

    def forget(self, pid: int) -> None:
        self._tell(f"-{pid}\n")

    def another_folder(self, parent: str) -> str:
        """Make a folder that is removed with the scratch folder, but not shared with trials."""
        folder = os.path.realpath(tempfile.mkdtemp(prefix="interference-doctor-", dir=parent))
        self._tell(f"={os.fsencode(folder).hex()}\n")
        self.other_folders.append(folder)
        return folder

    def tag_as_trial(self) -> None:
        """Tag the calling process and all its descendants.

        No new session, fork or environment sheds the tag.
        """
        if sys.platform == "linux":
            with contextlib.suppress(ValueError):  # the user has set a lower limit
                _, hard_limit = resource.getrlimit(_FILE_LOCKS)
                resource.setrlimit(_FILE_LOCKS, (self._tag, hard_limit))

    def kill_trials(self) -> None:
        _kill_trials(self._tag)

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()


def _scratch_folder() -> str:
    for parent in (None, "/dev/shm"):
        with contextlib.suppress(OSError):
            if shutil.disk_usage(parent or tempfile.gettempdir()).free > 8 << 20:
                return tempfile.mkdtemp(prefix="interference-doctor-", dir=parent)
    return ""


def _marked(folder: str) -> list[int]:
    """Return the processes that have our mark in their variables.

    One in a session of its own is in no worker's group, and is found only so.
    """
    mark = os.fsencode(f"{MARK}={folder}")
    found = []
    for path in glob.glob("/proc/[0-9]*/environ") if sys.platform == "linux" else []:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if mark in file.read().split(b"\0"):
                found.append(int(path.split("/")[2]))
    return found


def _serve(tag: int) -> None:
    folder = _scratch_folder()
    groups = set()
    others = []
    try:
        os.write(1, os.fsencode(folder) + b"\n")
        for line in sys.stdin:
            if line[0] == "+":
                groups.add(int(line[1:]))
            elif line[0] == "=":
                others.append(os.fsdecode(bytes.fromhex(line[1:])))
            else:
                groups.discard(int(line[1:]))
    finally:
        if folder:
            groups.update(_marked(folder))
        for group in groups:
            kill_group(group)
        _kill_trials(tag)
        if groups:
            time.sleep(0.1)  # one of them may have been about to write a file
        for path in filter(None, [folder, *others]):
            remove_tree(path)


if __name__ == "__main__":
    if os.name == "posix":  # a scheduler signals every process of a job
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
    _serve(int(sys.argv[1]))
