"""Sets a field case up in a folder of its own, and runs its program there."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.fixtures.cgroups import cpu_quota

from ..environments import FOLDER
from .field_cases import PROGRAMS, FieldCase
from .rig import Rig

_HANG_SECONDS = 10  # for a program that is known to hang
_MOST_SECONDS = 120  # for any other


@dataclass(frozen=True)
class Stage:
    case: FieldCase
    folder: Path
    variables: dict[str, str]
    prefix: list[str]  # puts a command under the quota

    @property
    def environment(self) -> Path:
        return FOLDER / self.case.environment

    @property
    def client(self) -> list[str]:
        return [sys.executable, str(PROGRAMS / "client.py"), "socket", *self.case.load.split()]

    def output(self, *command: str) -> str:
        words = [*self.prefix, *command]
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        return done.stdout.decode()

    def seconds(self, variables: dict[str, str], wrapper: Sequence[str] = ()) -> float | None:
        """Time the program, or a server's client. Return None if it fails or hangs."""
        (self.folder / "socket").unlink(missing_ok=True)
        limit = _HANG_SECONDS if self.case.symptom == "hangs" else _MOST_SECONDS
        command = [*wrapper, *self.prefix, *self.case.command.split()]
        with self._started(command, variables) as program:
            if not self.case.load:
                return _seconds(program, limit)
            while not (self.folder / "socket").exists() and program.poll() is None:
                time.sleep(0.05)
            for _ in range(2):  # the first waits for the workers to load
                with self._started(self.client, {}) as client:
                    seconds = _seconds(client, limit)
                if seconds is None:
                    break
            return seconds

    @contextlib.contextmanager
    def _started(
        self, command: list[str], variables: dict[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a command, and end it with Ctrl-C, on which a profiler writes its file."""
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            for number in (signal.SIGINT, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(3)


def _seconds(process: subprocess.Popen[bytes], limit: float) -> float | None:
    began = time.monotonic()
    with contextlib.suppress(subprocess.TimeoutExpired):
        if process.wait(limit) == 0:
            return time.monotonic() - began
    return None


@contextlib.contextmanager
def _display() -> Iterator[str]:
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextlib.contextmanager
def staged(rig: Rig, case: FieldCase) -> Iterator[Stage]:
    folder = Path(tempfile.mkdtemp(dir=rig.folder))
    for name, source in ({"program.py": case.program} | case.files).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(source).lstrip("\n"))
    variables = dict(rig.variables)
    variables.pop("DISPLAY", None)
    variables.update(case.variables)
    variables["PATH"] = f"{FOLDER / case.environment / 'bin'}:{variables['PATH']}"
    with contextlib.ExitStack() as stack:
        if case.display:
            variables["DISPLAY"] = stack.enter_context(_display())
        prefix = stack.enter_context(cpu_quota(case.quota)) if case.quota else []
        yield Stage(case, folder, variables, prefix)
