"""Runs the doctor on a case as a user would, and watches it from outside."""

from __future__ import annotations

import compileall
import contextlib
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from interferencedoctor.model.findings import Finding
from interferencedoctor.model.report import Report
from interferencedoctor.platforms.os_errors import read_text
from interferencedoctor.report.storage import load
from tests.fixtures.build import build

from ..environments import FOLDER, ROOT
from .cases import Case

DOCTOR = str(Path(sys.executable).with_name("interference-doctor"))


@dataclass
class Outcome:
    case: Case
    report: Report
    code: int
    seconds: float
    first_finding: float | None  # seconds
    peak_mb: float
    repro: Path

    @property
    def finding(self) -> Finding | None:
        """The right finding, if the scan made it at the right severity."""
        for finding in self.report.failing(self.case.severity):
            if finding.id == self.case.fault:
                return finding
        return None

    @property
    def is_cured(self) -> bool:
        """Whether the right finding has a verified fix."""
        fixes = self.finding.fixes if self.finding else []
        return any(fix.status == "verified" for fix in fixes)


def _peak_mb(process: subprocess.Popen[str]) -> float:
    """Wait for the process, and return its peak memory.

    It is polled, because the kernel's own figure at exit would include the workers.
    """
    peak = 0.0
    while True:
        found = re.search(r"VmHWM:\s*(\d+)", read_text(f"/proc/{process.pid}/status", "threads"))
        if found:
            peak = int(found[1]) / 1024
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
            return peak


class Rig:
    """The fixtures and the folder that all sections share. `share` scales the number of scans."""

    def __init__(self, folder: Path, share: float) -> None:
        self.folder = folder
        self._share = share
        for package in ("interferencedoctor", "probes"):  # as an installer does
            compileall.compile_dir(ROOT / package, quiet=1)
        self.variables = os.environ | {"XDG_CACHE_HOME": str(folder)}
        self.fixtures = {
            name: build(folder / name, faulty=name == "faulty") for name in ("faulty", "healthy")
        }

    def times(self, usual: int) -> range:
        return range(max(1, round(usual * self._share)))

    def python(self, case: Case) -> str:
        return str(FOLDER / case.where / "bin" / "python") if case.is_real else sys.executable

    def env(self, case: Case) -> dict[str, str]:
        path = {} if case.is_real else self.fixtures[case.where].env
        return self.variables | path | case.env

    def scan(self, case: Case, *options: str, repro: bool = False) -> Outcome:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        libraries = case.names if case.is_real else self.fixtures[case.where].arguments(*case.names)
        command = [DOCTOR, "scan", *libraries, "--python", self.python(case), *options]
        command += ["--output", str(folder / "report.json")]
        if repro:
            command += ["--repro", str(folder / "repro")]
        began = time.monotonic()
        lines: list[tuple[float, str]] = []  # of its progress, each with its time
        with subprocess.Popen(
            command,
            env=self.env(case),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            stamped = ((time.monotonic() - began, line) for line in process.stderr or ())
            reader = threading.Thread(target=lines.extend, args=(stamped,))
            reader.start()
            peak = _peak_mb(process)
            seconds = time.monotonic() - began
            reader.join()
        if not (folder / "report.json").exists():
            raise SystemExit(
                f"The scan of {case} gave no report:\n" + "".join(line for _, line in lines)
            )
        report = load(folder / "report.json")
        first = next((at for at, line in lines if line.startswith("Found")), None)
        faults = [finding.id for finding in report.failing("warning")]
        print(f"{seconds:5.1f} s  exit {process.returncode}  {case}  {faults}", file=sys.stderr)
        if not report.quick:
            for gap in report.blocking():
                print(f"         {gap.check}: {gap.reason}", file=sys.stderr)
        return Outcome(case, report, process.returncode, seconds, first, peak, folder / "repro")


@contextlib.contextmanager
def neighbour() -> Iterator[None]:
    """Add other load: one CPU's worth, in bursts and pauses of 50 to 500 ms.

    It is a thread of ours, so it ends with us.
    """
    stop = threading.Event()
    chance = random.Random(0)

    def bursts() -> None:
        while not stop.wait(chance.uniform(0.05, 0.5)):
            end = time.monotonic() + chance.uniform(0.05, 0.5)
            while time.monotonic() < end:
                pass

    thread = threading.Thread(target=bursts)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
