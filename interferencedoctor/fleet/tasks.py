"""What runs on a node, as a Ray task. It is sent by value and needs only the standard library."""

import contextlib
import ctypes
import importlib.util
import pathlib
import shutil
import signal
import socket
import subprocess
import sys

_SET_SIGNAL_AT_PARENTS_DEATH = 1


def name_host() -> str:
    """Containers on one machine have names of their own, but share its kernel and so its CPUs."""
    with contextlib.suppress(OSError):
        return pathlib.Path("/proc/sys/kernel/random/boot_id").read_text()
    return socket.gethostname()


def _end_with_task() -> None:
    ctypes.CDLL(None).prctl(_SET_SIGNAL_AT_PARENTS_DEATH, int(signal.SIGKILL))


def scan(words: list[str], seconds: float) -> tuple[str, str]:
    """The report, or else why there is none. The scan inherits all that Ray has set for the task."""
    is_beside = importlib.util.find_spec("interferencedoctor")
    doctor = (
        [sys.executable, "-m", "interferencedoctor"]
        if is_beside
        else [shutil.which("interference-doctor") or ""]
    )
    if not doctor[0]:
        return "", "interference-doctor is not installed beside Ray there, nor on PATH"
    try:
        done = subprocess.run(
            [*doctor, "scan", "--format=json", f"--python={sys.executable}", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            preexec_fn=_end_with_task if sys.platform == "linux" else None,
        )
    except subprocess.TimeoutExpired:
        return "", f"the scan took longer than {seconds:g} s"
    last_words = (
        "".join(done.stderr.strip().splitlines()[-1:])
        or f"the scan ended with code {done.returncode}"
    )
    return (
        (done.stdout, "")
        if done.stdout and done.returncode in (0, 1, 3)
        else ("", last_words[:300])
    )
