"""One run of the user's program: starts it with the observer inside, watches it from outside, and ends it if asked."""

import contextlib
import logging
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ...model.watch import Stop
from ...platforms.os_errors import read_text, tolerated
from ...platforms.reaper import Reaper
from ...platforms.stacks import Frame, fault_stack
from ...progress import Progress
from ...watch.hangs import Halt, stack_of
from ...watch.watcher import Watcher
from ...words import signal_name
from ..interpreter import user_variables
from . import gpu_server, signals, stopping
from .child import Child
from .exits import Exits
from .halts import Halts
from .journal import Journal, read_journals
from .launch import Launch
from .output import Output
from .readiness import Readiness
from .workspace import Workspace

_log = logging.getLogger(__name__)

# Seconds.
_BRIEF = 3.0
_AFTER_INTERRUPT, _AFTER_OUR_STOP = 120.0, 10.0
_ORPHANS_GRACE = 1.5
_LONGEST_CHECK = 600.0
_MOST_STACKS = 3


@dataclass
class Outcome:
    pid: int
    exit_code: int
    seconds: float
    cpu: float
    stopped: Stop | None
    errors: str  # the end of stderr; with a metric, of all the output
    journals: list[Journal]
    halts: list[Halt]
    stood: dict[int, list[Frame]]  # where its first Pythons were when it was stopped
    should_end: bool  # nothing else tells whether a run that is stopped has gone well
    watcher: Watcher
    outlived: list[int]
    client: Child | None  # that of --load
    unserved: bool  # the client did not get to its end
    check_code: int | None


def execute(launch: Launch, workspace: Workspace, reaper: Reaper, progress: Progress) -> Outcome:
    with (
        tempfile.TemporaryDirectory(dir=reaper.folder, ignore_cleanup_errors=True) as folder,
        signals.catching(passes_on=launch.shown) as caught,
        contextlib.closing(Exits(Path(folder))) as exits,
        gpu_server.serving(Path(folder)),
    ):
        return _Execution(launch, workspace, Path(folder), reaper, progress, caught, exits).finish()


class _Execution:
    def __init__(
        self,
        launch: Launch,
        workspace: Workspace,
        folder: Path,
        reaper: Reaper,
        progress: Progress,
        caught: signals.Signals,
        exits: Exits,
    ) -> None:
        self._launch, self._options, self._folder = launch, launch.options, folder
        self._workspace, self._reaper, self._progress = workspace, reaper, progress
        self._signals = caught
        variables = launch.prepare(folder, workspace.folder)
        self._output = Output(launch)
        _log.info(
            "running %s, with %s", launch.target.command, launch.env or launch.first or "no remedy"
        )
        stdin = subprocess.DEVNULL if os.isatty(0) and not launch.shown else None
        self._program = self._start(launch.target.command, env=variables, stdin=stdin)
        self._watcher = Watcher(self._program.pid)
        self._watcher.began = self._program.began
        self._halts = Halts(launch, folder, self._program, self._watcher, exits)
        self._readiness = Readiness(self._watcher)
        self._client: Child | None = None
        self._journaled: set[int] = set()
        self._reaped = {self._program.pid}

    def _start(self, command: list[str] | str, **options: object) -> Child:
        child = self._workspace.start(
            command, stdout=self._output.stdout, stderr=self._output.stderr, **options
        )
        self._reaper.watch(child.pid)
        return child

    def _start_users(self, command: str) -> Child:
        """The client and the check are no part of the program: they get neither the observer nor the remedy."""
        return self._start(
            command, env=user_variables(self._launch.target.env.items()), stdin=subprocess.DEVNULL
        )

    def _end_users(self, child: Child) -> None:
        if not child.ended.is_set():
            stopping.kill_family(child.pid)
        self._reaper.forget(child.pid)

    def finish(self) -> Outcome:
        check_code, seconds = None, None
        try:
            stopped = self._watch()
            seconds = self._program.seconds
            if stopped == "served":
                check_code = self._check()
        except KeyboardInterrupt:
            stopped = "interrupt"
        except Exception:
            self._wait_unwatched()
            raise
        seconds = seconds or self._program.seconds
        died = self._halts.deaths()
        is_cut_off = stopped in ("duration", "interrupt", "overrun") and not self._launch.quiet
        should_end = is_cut_off and not (self._options.metric or self._options.check)
        hung, stood, stalled = self._halts.hung(stopped, self._signals.asked_to_end), {}, []
        if self._client:
            self._end_users(self._client)
        if is_cut_off and not hung:
            stood = self._stacks()
        if stopped or (hung and self._options.ends_hangs):
            stalled = self._stop(stopped, hung, stood if should_end else {})
        elif self._was_asked_to_end():
            stopped = "interrupt"
            died = [
                halt for halt in died if halt.signal not in map(signal_name, self._signals.received)
            ]
        self._program.ended.wait(_AFTER_OUR_STOP)
        for pid in self._reaped:
            self._reaper.forget(pid)
        if not hung and (stopped == "duration" or (not stopped and self._program.exit_code == 0)):
            check_code = self._check()
        stuck, errors = [halt.pid for halt in hung], self._output.tail()
        if len(died) == 1:  # the program may have a faulthandler of its own
            died[0].frames = fault_stack(errors)
        return Outcome(
            pid=self._program.pid,
            exit_code=self._program.exit_code or 0,
            seconds=seconds,
            cpu=self._program.cpu - (self._client.cpu if self._client else 0),
            stopped=stopped,
            errors=errors,
            journals=read_journals(self._folder),
            halts=[
                *self._halts.crashes.values(),
                *hung,
                *(each for each in died if each.pid not in stuck),
                *stalled,
            ],
            stood=stood,
            should_end=should_end,
            watcher=self._watcher,
            outlived=[] if stopped or hung else list(self._watcher.now),
            client=self._client,
            unserved=bool(self._options.load) and stopped != "served",
            check_code=check_code,
        )

    def _wait_unwatched(self) -> None:
        """A fault of the doctor's is no reason to end the user's own run."""
        options = self._options
        while not (
            options.verify or options.load or options.duration or self._program.ended.wait(0.1)
        ):
            self._signals.pass_on(self._program.pid)
        for pid in self._reaped if self._program.ended.is_set() else ():
            self._reaper.forget(pid)

    def _was_asked_to_end(self) -> bool:
        """Whether the program ended after a signal to the doctor that asks for that, or died of any other."""
        return (
            self._signals.asked_to_end or -(self._program.exit_code or 0) in self._signals.received
        )

    def _stacks(self) -> dict[int, list[Frame]]:
        pythons = [pid for pid in stopping.heads(self._watcher) if pid in self._watcher.pythons]
        with contextlib.suppress(KeyboardInterrupt):
            return {pid: stack_of(pid, pid)[0] for pid in pythons[:_MOST_STACKS]}
        return {}

    def _watch(self) -> Stop | None:
        while True:
            ended = self._program.ended.is_set()
            expected_child = ended and self._expects_child()
            self._look()
            if not ended:
                self._signals.pass_on(self._program.pid)
            is_over = ended and not (self._watcher.now or expected_child or self._expects_child())
            if is_over or (ended and not self._options.load and self._orphans_had_time()):
                return None
            if stop := self._due_stop():
                return stop
            if self._options.load and not self._client and self._readiness.is_up():
                if self._launch.shown:
                    self._progress.say("The server is up; starting the client")
                self._client = self._start_users(self._options.load)
            awaited = self._client or self._program
            if awaited.ended.is_set():
                time.sleep(0.02)
            else:
                awaited.ended.wait(self._watcher.next_look - time.perf_counter())

    def _expects_child(self) -> bool:
        """Whether a process has forked, and its child has not yet begun a journal."""
        return any(self._folder.glob("*.forking")) and not self._orphans_had_time()

    def _orphans_had_time(self) -> bool:
        return time.perf_counter() - self._program.began > self._program.seconds + _ORPHANS_GRACE

    def _due_stop(self) -> Stop | None:
        launch, age = self._launch, time.perf_counter() - self._program.began
        timed = self._client if self._options.load else self._program
        if self._client and self._client.ended.is_set():
            return "served"
        if self._program.ended.is_set() and not self._options.load:
            return None
        if not self._options.ends_hangs:
            for halt in self._halts.new_suspicions():
                self._progress.say(
                    f"The program may be hung. {halt}. Still waiting; Ctrl-C ends it with a report."
                )
        elif self._halts.is_hung():
            return "hang"
        if self._options.duration and age >= self._options.duration:
            return "duration"
        if launch.cutoff and timed and timed.seconds >= launch.cutoff:
            return "outrun"
        return "overrun" if launch.limit and age >= launch.limit else None

    def _look(self) -> None:
        self._adopt_orphans()
        self._watcher.look()
        self._halts.look()
        alive = set(self._watcher.now)
        for pid in alive - self._reaped:
            self._reaper.watch(pid)
        for pid in self._reaped - alive:
            self._reaper.forget(pid)
        self._reaped = alive

    def _adopt_orphans(self) -> None:
        """After a double fork, a process is nobody's child before it can be seen. Its journal gives it away."""
        writers = {int(path.name.partition("-")[0]) for path in self._folder.glob("*.events")}
        for pid in writers - self._journaled - self._watcher.parents.keys():
            if str(self._folder) in read_text(f"/proc/{pid}/environ", "other processes"):
                self._watcher.parents[pid] = self._program.pid
        self._journaled = writers

    def _check(self) -> int | None:
        if not self._options.check:
            return None
        check = self._start_users(self._options.check)
        try:
            check.ended.wait(_LONGEST_CHECK)
        finally:
            self._end_users(check)
        return -stopping.KILL if check.exit_code is None else check.exit_code

    def _stop(
        self, why: Stop | None, hung: list[Halt], stood: dict[int, list[Frame]]
    ) -> list[Halt]:
        """Stop the program. Return those of `stood` that ignored SIGINT because they were in a native call."""
        watcher, stalled = self._watcher, []
        is_hopeless = why in ("hang", None) or (bool(hung) and all(halt.certain for halt in hung))
        with contextlib.suppress(KeyboardInterrupt):  # a second Ctrl-C ends the waiting
            if why not in ("hang", None):
                self._interrupt(why, is_patient=not is_hopeless)
        with contextlib.suppress(KeyboardInterrupt):
            watcher.look()
            stalled = self._halts.hangs.still_in(stood)
            stopping.send(watcher.now, signal.SIGTERM)
            stopping.has_ended(watcher, watcher.now, 0.3 if is_hopeless else _BRIEF)
        stopping.send(watcher.now, stopping.KILL)
        return stalled

    def _interrupt(self, why: Stop | None, is_patient: bool) -> None:
        with tolerated("journals"):
            (self._folder / "stopping").touch()
        self._watcher.look()
        heads = stopping.heads(self._watcher)
        if why != "interrupt" or not self._signals.has_reached(self._program.pid, signal.SIGINT):
            stopping.send(heads, stopping.INTERRUPT)
        if not stopping.has_ended(self._watcher, heads, 1) and is_patient:
            patience = _AFTER_INTERRUPT if why == "interrupt" else _AFTER_OUR_STOP
            if self._launch.shown or why == "interrupt":
                self._progress.say(
                    f"Giving the program up to {patience:.0f} s to end. Ctrl-C ends it now."
                )
            stopping.has_ended(self._watcher, heads, patience)
