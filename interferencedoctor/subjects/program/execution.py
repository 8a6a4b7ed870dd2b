"""One run of the user's program: starts it, watches it from outside, and ends it if asked."""

import contextlib
import logging
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...model.metrics import Pace
from ...model.watch import Stop
from ...platforms.os_errors import tolerated
from ...platforms.readings import Spent
from ...platforms.reaper import Reaper
from ...platforms.stacks import Frame, fault_stack
from ...progress import Progress
from ...watch.hangs import Halt, library_frames, stack_of
from ...watch.sampler import Sampler
from ...watch.watcher import Watcher
from ...words import signal_name
from ..interpreter import user_variables
from . import gpu_server, signals, stopping
from .child import Child
from .exits import Exits
from .halts import Halts
from .journal import Journal, journal_writers, read_journals
from .launch import Launch
from .long_jobs import Loop, LoopWatch, find_loop
from .notebook import shutdown_seconds
from .output import Output
from .readiness import Readiness
from .usage import Usage, UsageMeter
from .workspace import Workspace

_log = logging.getLogger(__name__)

# Seconds.
_BRIEF = 3.0
_AFTER_INTERRUPT, _AFTER_OUR_STOP = 120.0, 10.0
_ORPHANS_GRACE = 1.5
_LONGEST_CHECK = 600.0

_MOST_STACKS = 3  # processes
_LOOKS_AT_A_LOOP = 8
_CUT_OFF = ("duration", "interrupt", "overrun")


@dataclass
class Outcome:
    pid: int
    quiet: bool  # it was not observed
    exit_code: int
    exit_codes: dict[int, int | None]  # of the Pythons that ended before any stop of ours
    seconds: float
    spent: Spent
    usage: Usage
    loop: Loop | None  # of a run that was cut off
    pace: Pace | None
    stopped: Stop | None
    errors: str  # the end of stderr; with a metric, of all the output
    printed: str  # the end of stdout, where that is hidden and not in `errors`
    journals: list[Journal]
    halts: list[Halt]
    stood: dict[int, list[Frame]]  # where its first Pythons were when it was stopped
    stood_later: dict[int, list[list[Frame]]]  # further stacks of those, in a quiet run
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


def is_in_package(frame: Frame) -> bool:
    """Tell whether a frame is of installed Python code."""
    return not frame.native and "-packages" in frame.file


def _is_in_no_library(frames: list[Frame]) -> bool:
    python = [frame for frame in frames if not frame.native]
    return bool(python) and not is_in_package(python[0]) and not library_frames(frames)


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
        self._launch = launch
        self._options = launch.options
        self._folder = folder
        self._workspace = workspace
        self._reaper = reaper
        self._progress = progress
        self._signals = caught
        variables = launch.prepare(folder, workspace.folder)
        self._output = Output(launch)
        self._hidden: Output | None = None  # keeps the end of stdout, for a test runner's summary
        if self._output.stdout == subprocess.DEVNULL:
            self._hidden = Output(launch)
        fix = launch.env or launch.first or "no remedy"
        _log.info("running %s, with %s", launch.target.command, fix)
        stdin = subprocess.DEVNULL if os.isatty(0) and not launch.shown else None
        self._meter = UsageMeter()
        self._program = self._start(launch.target.command, env=variables, stdin=stdin)
        sampler = Sampler(may_stop=self._options.verify, reads_subnormals=launch.reads_subnormals)
        self._watcher = Watcher(self._program.pid, None if launch.quiet else sampler)
        self._watcher.began = self._program.began
        self._is_counted = launch.quiet and bool(launch.loop)
        self._loop = LoopWatch(
            folder, self._watcher, launch.loop, self._is_counted, launch.is_countable
        )
        self._halts = Halts(launch, folder, self._program, self._watcher, exits)
        self._readiness = Readiness(self._watcher)
        self._client: Child | None = None
        self._journaled: set[int] = set()
        self._reaped = {self._program.pid}

    def _start(self, command: list[str] | str, **options: object) -> Child:
        stdout = self._hidden.stderr if self._hidden else self._output.stdout
        child = self._workspace.start(command, stdout=stdout, stderr=self._output.stderr, **options)
        self._reaper.watch(child.pid)
        return child

    def _start_users(self, command: str) -> Child:
        """Start the client or the check. They get neither the observer nor the remedy."""
        variables = user_variables(self._launch.target.env.items())
        return self._start(command, env=variables, stdin=subprocess.DEVNULL)

    def _end_users(self, child: Child) -> None:
        if not child.ended.is_set():
            stopping.kill_family(child.pid)
        self._reaper.forget(child.pid)

    def finish(self) -> Outcome:
        stopped, seconds, check_code = self._follow()
        exit_codes = self._halts.exit_codes()
        pace, loop = self._loop.pace() if self._is_counted else None, self._loop.loop
        if stopped == "duration" and self._launch.is_countable:
            loop = find_loop(read_journals(self._folder), self._watcher, self._launch.is_countable)
        is_cut_off = stopped in _CUT_OFF
        should_end = is_cut_off and not (self._options.metric or self._options.check)
        hung = self._halts.hung(stopped, self._signals.asked_to_end)
        if self._client:
            self._end_users(self._client)
        stood = self._stacks() if is_cut_off and not hung else {}
        stood_later = self._later_stacks(stood) if should_end and self._launch.quiet else {}
        stalled = []
        passed_on = []  # the names of the signals that the program got through the doctor
        if stopped or (hung and self._options.ends_hangs):
            stalled = self._stop(stopped, hung, stood if should_end else {})
        elif self._was_asked_to_end():
            stopped = "interrupt"
            passed_on = [signal_name(number) for number in self._signals.received]
        self._program.ended.wait(_AFTER_OUR_STOP)
        for pid in self._reaped:
            self._reaper.forget(pid)
        ended_well = stopped == "duration" or (not stopped and self._program.exit_code == 0)
        if ended_well and not hung:
            check_code = self._check()
        errors = self._output.tail()
        journals = read_journals(self._folder)
        deaths = self._halts.deaths(journals, exit_codes)
        deaths = [halt for halt in deaths if halt.signal not in passed_on]
        if len(deaths) == 1:  # the program may have a faulthandler of its own
            deaths[0].frames = deaths[0].frames or fault_stack(errors)
        stuck = {halt.pid for halt in hung}
        deaths = [halt for halt in deaths if halt.pid not in stuck]
        launched = [one.pid for one in journals if one.start.launcher == self._program.pid]
        spent = self._program.spent.less(self._client.spent if self._client else Spent())
        return Outcome(
            pid=next(iter(launched), self._program.pid),
            quiet=self._launch.quiet,
            exit_code=self._program.exit_code or 0,
            exit_codes=exit_codes,
            seconds=seconds,
            spent=spent,
            loop=loop,
            pace=pace,
            usage=self._meter.usage(journals, spent.cpu),
            stopped=stopped,
            errors=errors,
            printed=self._hidden.tail() if self._hidden else "",
            journals=journals,
            halts=[*self._halts.crashes.values(), *hung, *deaths, *stalled],
            stood=stood,
            stood_later=stood_later,
            should_end=should_end,
            watcher=self._watcher,
            outlived=[] if stopped or hung else list(self._watcher.now),
            client=self._client,
            unserved=bool(self._options.load) and stopped != "served",
            check_code=check_code,
        )

    def _follow(self) -> tuple[Stop | None, float, int | None]:
        """Watch the program until it ends or is due to be stopped.

        Return why it is to be stopped, its seconds, and the exit code of a server's check.
        """
        try:
            stopped = self._watch()
        except KeyboardInterrupt:
            stopped = "interrupt"
        except Exception:
            self._wait_unwatched()
            raise
        finally:
            self._watcher.stop_sampling()
        seconds = self._program.seconds - shutdown_seconds(self._folder)
        self._meter.stop()
        try:
            check_code = self._check() if stopped == "served" else None
        except KeyboardInterrupt:
            return "interrupt", seconds, None
        return stopped, seconds, check_code

    def _wait_unwatched(self) -> None:
        """Wait for the user's own run, which a fault of the doctor's is no reason to end."""
        options = self._options
        if not (options.verify or options.load or options.duration):
            while not self._program.ended.wait(0.1):
                self._signals.pass_on(self._program.pid)
        if self._program.ended.is_set():
            for pid in self._reaped:
                self._reaper.forget(pid)

    def _was_asked_to_end(self) -> bool:
        """Tell whether the doctor got a signal that asks it to end, or that killed the program."""
        fatal_signal = -(self._program.exit_code or 0)
        return self._signals.asked_to_end or fatal_signal in self._signals.received

    def _stacks(self) -> dict[int, list[Frame]]:
        pythons = [pid for pid in stopping.heads(self._watcher) if pid in self._watcher.pythons]
        with contextlib.suppress(KeyboardInterrupt):
            return {pid: stack_of(pid, pid)[0] for pid in pythons[:_MOST_STACKS]}
        return {}

    def _later_stacks(self, stood: dict[int, list[Frame]]) -> dict[int, list[list[Frame]]]:
        """Look again at the busy processes, for as long as they are found in no library.

        An unobserved run has no other way to show an endless loop of the program's own.
        """
        later: dict[int, list[list[Frame]]] = {}
        with contextlib.suppress(KeyboardInterrupt):
            for pid, frames in stood.items():
                main_thread = self._watcher.now.get(pid, {}).get(pid)
                if not main_thread or main_thread.state != "R":
                    continue
                stacks = [frames]
                while len(stacks) < _LOOKS_AT_A_LOOP and _is_in_no_library(stacks[-1]):
                    stacks.append(stack_of(pid, pid)[0])
                if _is_in_no_library(stacks[-1]):
                    later[pid] = stacks
        return later

    def _watch(self) -> Stop | None:
        while True:
            ended = self._program.ended.is_set()
            self._look()
            if not ended:
                self._signals.pass_on(self._program.pid)
            is_over = ended and not self._watcher.now and not self._may_have_missed_child()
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
                self._watcher.pause(awaited.ended.wait, self._watcher.next_look)

    def _may_have_missed_child(self) -> bool:
        """Tell whether a forked child may be alive that the last look did not find.

        A child removes its parent's mark only once it has begun a journal. So the marks are read
        first, and one of the two always shows it.
        """
        if self._orphans_had_time():
            return False
        return (
            any(self._folder.glob("*.forking")) or journal_writers(self._folder) != self._journaled
        )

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
        if not self._options.duration and self._loop.has_seen_enough(age):
            return "loop"
        if launch.deadline and age >= launch.deadline:
            return "budget"
        if launch.cutoff and timed and timed.seconds >= launch.cutoff:
            return "outrun"
        return "overrun" if launch.limit and age >= launch.limit else None

    def _look(self) -> None:
        self._adopt_orphans()
        self._watcher.look()
        self._halts.look()
        self._meter.look(self._watcher)
        self._loop.look()
        alive = set(self._watcher.now)
        for pid in alive - self._reaped:
            self._reaper.watch(pid)
        for pid in self._reaped - alive:
            self._reaper.forget(pid)
        self._reaped = alive

    def _adopt_orphans(self) -> None:
        """Watch the processes that only their journals give away, as after a double fork."""
        writers = journal_writers(self._folder)
        for pid in writers - self._journaled - self._watcher.parents.keys():
            with tolerated("other processes"):
                if str(self._folder) in psutil.Process(pid).environ().values():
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
        """Stop the program. Return those of `stood` that a native call kept from hearing SIGINT."""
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
            if self._launch.quiet and not stopping.INTERRUPT:
                return  # no observer is there to pass it on
            stopping.interrupt(heads, self._folder)
        if not stopping.has_ended(self._watcher, heads, 1) and is_patient:
            patience = _AFTER_INTERRUPT if why == "interrupt" else _AFTER_OUR_STOP
            if self._launch.shown or why == "interrupt":
                self._progress.say(
                    f"Giving the program up to {patience:.0f} s to end. Ctrl-C ends it now."
                )
            stopping.has_ended(self._watcher, heads, patience)
