"""One run of the user's program: starts it with the observer inside, watches it from outside, and ends it if asked."""

import contextlib
import json
import logging
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import psutil

from ...bundled import PROBES
from ...host import stacks
from ...host.catalog import built_in
from ...host.interpreter import user_variables
from ...host.refusals import read_text, tolerated
from ...measure.reaper import Reaper
from ...model.watch import Stop
from ..watch.hangs import Halt, Hangs, is_forked, library_frames
from ..watch.watcher import Watcher
from .journal import Journal, Place, read_journals
from .streams import ErrorTap

_log = logging.getLogger(__name__)
_SIGNALS = {"Segmentation": "SIGSEGV", "Aborted": "SIGABRT", "Bus": "SIGBUS", "Illegal": "SIGILL", "Floating": "SIGFPE"}
_GRACE = 3.0
_ORPHANS_GRACE = 1.5


@dataclass(frozen=True)
class Launch:
    command: list[str]  # the interpreter and its arguments
    duration: float | None
    hang_after: float
    env: dict[str, str | None] = field(default_factory=dict)
    first: str = ""  # code to run before the program's
    then: Sequence[tuple[Place, str]] = ()  # code to run after a line
    stdin: int | BinaryIO | None = subprocess.DEVNULL
    stdout: int | None = subprocess.DEVNULL
    echo_errors: bool = False


@dataclass
class Outcome:
    pid: int
    exit_code: int
    seconds: float
    stopped: Stop | None
    errors: str  # the end of stderr
    journals: list[Journal]
    halts: list[Halt]
    watcher: Watcher
    outlived: list[int]


def execute(launch: Launch, reaper: Reaper) -> Outcome:
    with tempfile.TemporaryDirectory(dir=reaper.folder, ignore_cleanup_errors=True) as folder:
        return _Execution(launch, Path(folder), reaper).finish()


def _variables(launch: Launch, folder: Path) -> dict[str, str]:
    variables = user_variables(launch.env.items())
    path = filter(None, [str(PROBES / "observer" / "boot"), variables.get("PYTHONPATH")])
    return variables | {"PYTHONPATH": os.pathsep.join(path), "INTERFERENCE_DOCTOR_OBSERVE": str(folder)}


class _Execution:
    def __init__(self, launch: Launch, folder: Path, reaper: Reaper) -> None:
        self._launch, self._folder, self._reaper = launch, folder, reaper
        settings = {"doctor": os.getpid(), "known": [*built_in()], "first": launch.first}
        settings["timed"] = bool(launch.duration)
        settings["then"] = [(*at, code) for at, code in launch.then]
        (folder / "settings.json").write_text(json.dumps(settings))
        self._tap = ErrorTap(launch.echo_errors)
        # At a terminal the program stays in the foreground group, so that it can read keys and gets Ctrl-C itself.
        self._shares_terminal = launch.echo_errors and os.isatty(0)
        _log.info("running %s, with %s", launch.command, launch.env or launch.first or "no remedy")
        self._began = time.perf_counter()
        try:
            self._process = subprocess.Popen(
                launch.command,
                env=_variables(launch, folder),
                stdin=launch.stdin,
                stdout=launch.stdout,
                stderr=self._tap.inlet,
                start_new_session=not self._shares_terminal,
            )
        finally:
            os.close(self._tap.inlet)
        reaper.watch(self._process.pid)
        self._watcher = Watcher(self._process.pid)
        self._watcher.began = self._began
        self._journaled: set[int] = set()
        self._hangs = Hangs(self._watcher, self._progress)
        self._crashes: dict[int, Halt] = {}

    def finish(self) -> Outcome:
        try:
            stopped = self._watch()
        except KeyboardInterrupt:
            stopped = "interrupt"
        seconds = time.perf_counter() - self._began
        hang_after = self._launch.hang_after
        hung = self._hangs.confirmed(hang_after if stopped == "hang" else min(hang_after, _GRACE))
        if stopped or hung:
            self._stop(stopped, [each.pid for each in hung])
        self._reaper.forget(self._process.pid)
        return Outcome(
            pid=self._process.pid,
            exit_code=self._process.wait(),
            seconds=seconds,
            stopped=stopped,
            errors=self._tap.tail(),
            journals=read_journals(self._folder),
            halts=[*self._crashes.values(), *hung],
            watcher=self._watcher,
            outlived=[] if stopped or hung else list(self._watcher.now),
        )

    def _watch(self) -> Stop | None:
        deadline, ended = self._began + (self._launch.duration or float("inf")), None
        while True:
            running = self._process.poll() is None
            self._adopt_orphans()
            self._watcher.look()
            self._hangs.update()
            self._catch_crashes()
            now = time.perf_counter()
            if not running:
                ended = ended or now
                if not self._watcher.now or (now > ended + _ORPHANS_GRACE):
                    return None
                time.sleep(0.02)
            elif self._hangs.overdue(self._launch.hang_after):
                return "hang"
            elif now >= deadline:
                return "duration"
            else:
                self._wait(min(self._watcher.next_look, deadline) - now)

    def _adopt_orphans(self) -> None:
        """After a double fork, a process is nobody's child before it can be seen. Its journal gives it away."""
        writers = {int(path.name.partition("-")[0]) for path in self._folder.glob("*.events")}
        for pid in writers - self._journaled - self._watcher.parents.keys():
            if str(self._folder) in read_text(f"/proc/{pid}/environ", "other processes"):
                self._watcher.parents[pid] = self._process.pid
        self._journaled = writers

    def _wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(seconds, 0.001))

    def _progress(self, pid: int) -> object:
        """The observer saves its table as lines finish."""
        with tolerated("journals"):
            return [path.stat().st_mtime_ns for path in self._folder.glob(f"{pid}-*.lines")]
        return time.perf_counter()

    def _catch_crashes(self) -> None:
        """The observer holds a dying process still until its signal comes again."""
        for pid in self._watcher.now.keys() - self._crashes.keys():
            path = self._folder / f"{pid}.fault"
            if "Fatal Python error" not in read_text(path, "journals"):
                continue
            forked, reason, threads = is_forked(pid), "", {}
            try:
                threads = stacks.dump(pid)
            except stacks.NoStacks as error:
                reason = str(error)
            text = read_text(path, "journals")
            name = _SIGNALS.get(text.partition("error: ")[2].partition("\n")[0].partition(" ")[0], "SIGABRT")
            frames = _faulting(list(threads.values()), stacks.fault_stack(text))
            self._crashes[pid] = Halt(pid, "crash", frames, forked, signal=name, no_stacks=reason)
            _send([pid], getattr(signal, name))

    def _stop(self, why: Stop | None, hung: list[int]) -> None:
        """Gently first, so that `finally` blocks run and servers close their workers."""
        with contextlib.suppress(KeyboardInterrupt):  # a second Ctrl-C ends the waiting
            if why in ("duration", "interrupt") and not hung:
                (self._folder / "stopping").touch()
                if why == "duration" or not self._shares_terminal:
                    _send([self._process.pid], signal.SIGINT if os.name == "posix" else signal.SIGTERM)
                self._wait(_GRACE)
            self._watcher.look()
            _send(list(self._watcher.now), signal.SIGTERM)
            deadline = time.perf_counter() + (0.3 if hung else _GRACE)
            while self._watcher.now and time.perf_counter() < deadline:
                time.sleep(0.03)
                self._watcher.look()
        _send(list(self._watcher.now), getattr(signal, "SIGKILL", signal.SIGTERM))


def _faulting(threads: list[list[stacks.Frame]], python: list[stacks.Frame]) -> list[stacks.Frame]:
    """Of py-spy's stacks, the one that faulthandler calls current, without the frames of the signal's handling."""
    for frames in threads:
        own = [frame for frame in frames if not frame.native]
        if python and own and (own[0].name, own[0].line) == (python[0].name, python[0].line):
            inner = library_frames(frames)
            return frames[frames.index(inner[0] if inner else own[0]) :]
    return python or next(iter(threads), [])


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        with tolerated("processes"):
            psutil.Process(pid).send_signal(number)
