"""Finds the watched processes that hang in native code, and takes their stacks.

Idle is not hung: a sleep, a server that waits for clients and a pool's worker that waits for tasks
are all left alone. Nor is busy: a long call is a spin only if its threads go round in circles. Nor
is waiting for a GPU at work.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import psutil

from ..inventory.binaries import is_platform_code
from ..platforms import stacks
from ..platforms.current import system
from ..platforms.stacks import Frame
from ..platforms.threads import ThreadSample
from ..rules.thresholds import GPU_AT_WORK
from .watcher import Watcher

_SUSPECT_AFTER = 0.7
_YIELDING = 0.25  # the share of CPU time spent in the kernel
_MOST_SPINNERS = 4
_PATIENCE_WITH_OTHERS = 3  # another process, or a thread that sleeps, may yet release a spin
_CPU_STEP = 0.05  # seconds of CPU time that count as progress for a process that waits


@dataclass
class Halt:
    """A process that crashed, or is stuck."""

    pid: int
    kind: Literal["crash", "hang", "spin"]
    frames: list[Frame]  # innermost first
    forked: bool
    signal: str = ""
    seconds: float = 0
    no_stacks: str = ""  # why there are no native frames
    certain: bool = False  # nothing can end its wait, or it goes round in circles
    patience: int = 1

    def __str__(self) -> str:
        process = f"Process {self.pid}"
        duration = f"for {self.seconds:.1f} s"
        if self.kind == "crash":
            if self.signal:
                return f"{process} died of {self.signal}"
            return f"{process} ended abruptly, by a signal or by os._exit"
        if self.kind == "spin":
            if self.certain:
                return f"{process} went round in circles inside one call {duration}"
            return f"{process} was busy in one call {duration}"
        text = f"{process} waited for another thread {duration}"
        if self.certain:
            text += ", and no thread is left to wake it"
        return text


def library_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Return the native frames of libraries, up to the innermost Python frame.

    Those further out only called Python.
    """
    found = []
    for frame in frames:
        if not frame.native:
            break
        if not is_platform_code(frame.file):
            found.append(frame)
    return found


def is_forked(pid: int) -> bool:
    return system.is_forked(pid)


def _only_own_threads_can_wake(pid: int, tid: int) -> bool:
    """Tell whether a thread waits with no timeout, on a futex that no other process can reach."""
    wait = system.wait_of(pid, tid)
    return wait is not None and wait.is_private and not wait.has_timeout


def _all_wait_in_package(pid: int, threads: dict[int, ThreadSample], frames: list[Frame]) -> bool:
    """Tell whether the call is a package's own, and no timeout or other process can wake a thread.

    This is the evidence of a hang where there are no native frames.
    """
    if not frames or "-packages/" not in frames[0].file:
        return False
    return all(_only_own_threads_can_wake(pid, tid) for tid in threads)


def stack_of(pid: int, tid: int) -> tuple[list[Frame], str]:
    """Return a thread's frames, or else why there are none."""
    try:
        return stacks.dump(pid).get(tid, []), ""
    except stacks.NoStacks as reason:
        return [], str(reason)


@dataclass
class _Stall:
    """A stretch of time in which a process has shown no progress."""

    since: float
    mark: object
    main: ThreadSample
    examine_after: float = _SUSPECT_AFTER  # seconds
    was_paused: bool = False  # since the last look, for its stack; that may cost it CPU time


def _running(threads: dict[int, ThreadSample]) -> list[int]:
    return [tid for tid, thread in threads.items() if thread.state == "R"]


def _python_line(frames: list[Frame]) -> Frame | None:
    return next((frame for frame in frames if not frame.native), None)


def _first_stack(pid: int, tids: list[int]) -> list[Frame]:
    """Return the frames of the first of these threads that has any."""
    for tid in tids:
        frames, _ = stack_of(pid, tid)
        if frames:
            return frames
    return []


class Hangs:
    """Follows a watcher's processes, and suspects those that make no progress.

    `after` is how many seconds a hang takes. `progress` gives a value that changes while a process
    gets through its lines, or None if that is unknown.
    """

    def __init__(
        self, watcher: Watcher, after: float, progress: Callable[[int], object] = lambda pid: None
    ) -> None:
        # A forked child stays here if its parent gives up and kills it.
        self.suspects: dict[int, Halt] = {}
        self._watcher = watcher
        self._after = after
        self._progress = progress
        self._stalls: dict[int, _Stall] = {}

    def _age(self, pid: int) -> float:
        return self._watcher.looked - self._stalls[pid].since

    def update(self) -> None:
        """Take the watcher's latest look into account."""
        alive = self._watcher.now
        self._stalls = {pid: stall for pid, stall in self._stalls.items() if pid in alive}
        self.suspects = {
            pid: halt for pid, halt in self.suspects.items() if halt.forked or pid in alive
        }
        for pid, threads in alive.items():
            mark = self._mark(pid, threads)
            stall = self._stalls.get(pid)
            if stall and stall.was_paused:
                stall.mark, stall.was_paused = mark, False
            if mark is None or stall is None or stall.mark != mark:
                self.suspects.pop(pid, None)
                main = threads.get(pid, ThreadSample(pid))
                self._stalls[pid] = _Stall(self._watcher.looked, mark, main)
            elif self._age(pid) >= stall.examine_after:
                self._examine(pid, is_due=self._age(pid) >= self._after)
            if pid in self.suspects:
                self.suspects[pid].seconds = self._age(pid)

    def _mark(self, pid: int, threads: dict[int, ThreadSample]) -> object:
        """Return a value that stays equal while a process is stuck, or None if it is not."""
        gpus_busy = self._watcher.gpus_busy
        if pid not in threads or gpus_busy is None or gpus_busy >= GPU_AT_WORK:
            return None
        cpu_steps = sum(thread.cpu for thread in threads.values()) // _CPU_STEP
        if not system.shows_scheduling:
            return "idle", self._progress(pid), cpu_steps
        if _running(threads):
            return "spin", self._progress(pid)
        if any(thread.state != "S" for thread in threads.values()):
            return None
        wait = system.wait_of(pid, pid)
        if not wait:
            return None
        return "hang", self._progress(pid), wait.target, cpu_steps

    def _examine(self, pid: int, is_due: bool) -> None:
        """Decide whether a stalled process is a suspect, and when to examine it again.

        That disturbs a busy process, so it waits until the process is overdue, and then comes ever
        more seldom.
        """
        threads = self._watcher.now[pid]
        stall = self._stalls[pid]
        age = self._age(pid)
        if not system.shows_scheduling:
            stall.examine_after = float("inf") if is_due else self._after
            stall.was_paused = is_due
            if is_due and (blocked := self._blocked(pid)):
                self.suspects[pid] = blocked
            return
        is_running = bool(_running(threads))
        halt = self._spin(pid, threads, is_due) if is_running else self._wait(pid, threads)
        stall.examine_after = 2 * age if is_due else self._after
        if halt:
            halt.seconds = age
            self.suspects[pid] = halt
        if not is_running or (halt and age >= self._after * halt.patience):
            stall.examine_after = float("inf")
        elif not halt:
            self.suspects.pop(pid, None)

    def examine_spells(self) -> None:
        """Examine the busy processes that have stalled, when the watch ends before they are due."""
        unsuspected = self._watcher.now.keys() - self.suspects.keys()
        for pid in self._stalls.keys() & unsuspected:
            if self._age(pid) >= _SUSPECT_AFTER and _running(self._watcher.now[pid]):
                self._examine(pid, is_due=True)

    def _spin(self, pid: int, threads: dict[int, ThreadSample], is_due: bool) -> Halt | None:
        """Return a halt if a busy process spins in a library."""
        forked = is_forked(pid)
        running = _running(threads)
        spent = threads[pid].since(self._stalls[pid].main)
        # A forked child that only yields its CPU waits for threads that it lacks. It may count its
        # turns, so its registers need not repeat.
        only_yields = forked and len(threads) == 1 and spent.system > _YIELDING * spent.cpu
        if not only_yields:
            may_trace = is_due and len(running) <= _MOST_SPINNERS
            if not may_trace or not system.go_in_circles(running):
                return None

        frames = _first_stack(pid, running)
        if not library_frames(frames):
            return None
        if only_yields:
            frames_later, _ = stack_of(pid, pid)
            if library_frames(frames) != library_frames(frames_later):
                return None

        others_wait = all(system.wait_of(pid, tid) for tid in threads if tid not in running)
        live_pythons = self._watcher.pythons & self._watcher.now.keys()
        is_alone = others_wait and (forked or len(live_pythons) < 2)
        patience = 1 if is_alone else _PATIENCE_WITH_OTHERS
        return Halt(pid, "spin", frames, forked, certain=True, patience=patience)

    def _wait(self, pid: int, threads: dict[int, ThreadSample]) -> Halt | None:
        """Return a halt if all threads of a sleeping process wait for each other in a library."""
        wait = system.wait_of(pid, pid)
        if not wait or wait.has_timeout:
            return None
        if not all(system.wait_of(pid, tid) for tid in threads):
            return None
        forked = is_forked(pid)
        certain = len(threads) == 1 and _only_own_threads_can_wake(pid, pid)
        frames, reason = stack_of(pid, pid)
        halt = Halt(pid, "hang", frames, forked, no_stacks=reason, certain=certain)
        if library_frames(frames):
            return halt
        if not forked or any(frame.native for frame in frames):
            return None
        if certain or _all_wait_in_package(pid, threads, frames):
            return halt
        return None

    def _blocked(self, pid: int) -> Halt | None:
        """Return a halt if only its stack shows that an idle Python waits for a library's thread.

        Its other threads cannot be seen, so it must have no child and no socket to wait for.
        """
        if pid not in self._watcher.pythons or pid in self._watcher.parents.values():
            return None
        frames, _ = stack_of(pid, pid)
        inner = library_frames(frames)
        if not inner or not system.is_wait_for_thread(frames[: frames.index(inner[0])]):
            return None
        with contextlib.suppress(psutil.Error):
            if not psutil.Process(pid).net_connections():
                return Halt(pid, "hang", frames, forked=False, patience=_PATIENCE_WITH_OTHERS)
        return None

    def overdue(self) -> bool:
        """Tell whether a living suspect has been stuck for as long as a hang takes."""
        alive = [halt for pid, halt in self.suspects.items() if pid in self._watcher.now]
        return any(halt.seconds >= self._after * halt.patience for halt in alive)

    def waits_long(self) -> bool:
        """Tell whether nothing runs, and a process has waited for its threads as long as a hang."""
        alive = self._watcher.now
        if any(map(_running, alive.values())):
            return False
        for pid in self._stalls.keys() & alive:
            if system.wait_of(pid, pid) and self._age(pid) >= self._after:
                return True
        return False

    def confirmed(self, seconds: float) -> list[Halt]:
        """Return the suspects that were stuck for that long, or whose wait can have no end."""
        halts = []
        for halt in self.suspects.values():
            is_endless = halt.certain and halt.kind == "hang"
            if is_endless or halt.seconds >= seconds * halt.patience:
                halts.append(halt)
        return halts

    def still_in(self, stood: dict[int, list[Frame]]) -> list[Halt]:
        """Return the processes that are still busy in the native call of these earlier stacks."""
        halts = []
        for pid in stood.keys() & self._watcher.now.keys() & self._stalls.keys():
            if not library_frames(stood[pid]) or not _running(self._watcher.now[pid]):
                continue
            frames, _ = stack_of(pid, pid)
            if library_frames(frames) and _python_line(frames) == _python_line(stood[pid]):
                halts.append(Halt(pid, "spin", frames, is_forked(pid), seconds=self._age(pid)))
        return halts
