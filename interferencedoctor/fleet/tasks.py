"""What runs on a node, as a Ray task. It is sent by value, so the node need not import us."""

import contextlib
import importlib.util
import pathlib
import shutil
import socket
import subprocess
import sys

from ..platforms.orphans import dying_with_parent

_LONGEST_MESSAGE = 300


def name_host() -> str:
    """Return a name that is the same for all nodes on one machine.

    Containers have host names of their own, but share the machine's kernel and so its CPUs.
    """
    with contextlib.suppress(OSError):
        return pathlib.Path("/proc/sys/kernel/random/boot_id").read_text()
    return socket.gethostname()


def _doctor_command() -> list[str] | None:
    if importlib.util.find_spec("interferencedoctor"):
        return [sys.executable, "-m", "interferencedoctor"]
    on_path = shutil.which("interference-doctor")
    return [on_path] if on_path else None


def scan(words: list[str], seconds: float) -> tuple[str, str]:
    """Scan this node. Return the report, or else why there is none.

    The scan inherits all that Ray has set for the task.
    """
    doctor = _doctor_command()
    if not doctor:
        return "", "interference-doctor is not installed beside Ray there, nor on PATH"
    try:
        done = subprocess.run(
            [*doctor, "scan", "--format=json", f"--python={sys.executable}", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            preexec_fn=dying_with_parent(),
        )
    except subprocess.TimeoutExpired:
        return "", f"the scan took longer than {seconds:g} s"
    if done.stdout and done.returncode in (0, 1, 3):
        return done.stdout, ""
    lines = done.stderr.strip().splitlines()
    if lines:
        return "", lines[-1][:_LONGEST_MESSAGE]
    return "", f"the scan ended with code {done.returncode}"
