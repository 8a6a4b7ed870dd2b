"""Finds the watched processes that hang in native code, and takes their stacks.

Idle is not hung: a sleep, a server that waits for clients and a pool's worker that waits for tasks are all left alone.
Nor is busy: a long call is a spin only if its threads go round in circles. Nor is waiting for a GPU at work.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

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
_PATIENCE_IN_COMPANY = 3  # another process, or a thread that sleeps, may yet release a spin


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
        if self.kind == "crash":
            how = (
                f"died of {self.signal}"
                if self.signal
                else "ended abruptly, by a signal or by os._exit"
            )
            return f"Process {self.pid} {how}"
        if self.kind == "spin":
            verb = (
                "went round in circles inside one call" if self.certain else "was busy in one call"
            )
            return f"Process {self.pid} {verb} for {self.seconds:.1f} s"
        lone = ", and no thread is left to wake it" if self.certain else ""
        return f"Process {self.pid} waited for another thread for {self.seconds:.1f} s{lone}"


def library_frames(frames: Sequence[Frame]) -> list[Frame]:
    """The native frames of libraries, up to the innermost Python frame. Those further out only called Python."""
    found = []
    for frame in frames:
        if not frame.native:
            break
        if not is_platform_code(frame.file):
            found.append(frame)
    return found


def is_forked(pid: int) -> bool:
    return system.is_forked(pid)


def _cannot_be_woken(pid: int, threads: dict[int, ThreadSample]) -> bool:
    """The only thread waits without a timeout, on a futex that no other process can reach."""
    wait = system.wait_of(pid, pid)
    return bool(len(threads) == 1 and wait and wait.is_private and not wait.has_timeout)


def _all_wait_in_package(pid: int, threads: dict[int, ThreadSample], frames: list[Frame]) -> bool:
    """For want of native frames: the call is a package's own, and no timeout or other process can wake any thread."""
    waits = [system.wait_of(pid, tid) for tid in threads]
    in_package = any("-packages/" in frame.file for frame in frames[:1])
    return in_package and all(wait and wait.is_private and not wait.has_timeout for wait in waits)


def stack_of(pid: int, tid: int) -> tuple[list[Frame], str]:
    """A thread's frames, or why there are none."""
    try:
        return stacks.dump(pid).get(tid, []), ""
    except stacks.NoStacks as reason:
        return [], str(reason)


@dataclass
class _Spell:
    """A stretch of time in which a process has shown no progress."""

    since: float
    mark: object
    main: ThreadSample
    examine_after: float = _SUSPECT_AFTER  # seconds


def _running(threads: dict[int, ThreadSample]) -> list[int]:
    return [tid for tid, thread in threads.items() if thread.state == "R"]


def _python_line(frames: list[Frame]) -> Frame | None:
    return next((frame for frame in frames if not frame.native), None)


class Hangs:
    """`progress` gives a value that changes while a process gets through its lines, or None if that is unknown."""

    def __init__(
        self, watcher: Watcher, after: float, progress: Callable[[int], object] = lambda pid: None
    ) -> None:
        self.suspects: dict[
            int, Halt
        ] = {}  # a forked child stays here if its parent gives up and kills it
        self._watcher, self._after, self._progress = watcher, after, progress
        self._spells: dict[int, _Spell] = {}

    def _age(self, pid: int) -> float:
        return self._watcher.looked - self._spells[pid].since

    def update(self) -> None:
        self._spells = {
            pid: spell for pid, spell in self._spells.items() if pid in self._watcher.now
        }
        self.suspects = {
            pid: each
            for pid, each in self.suspects.items()
            if each.forked or pid in self._watcher.now
        }
        for pid, threads in self._watcher.now.items():
            mark, spell = self._mark(pid, threads), self._spells.get(pid)
            if mark is None or spell is None or spell.mark != mark:
                self.suspects.pop(pid, None)
                self._spells[pid] = _Spell(
                    self._watcher.looked, mark, threads.get(pid, ThreadSample(pid))
                )
            elif self._age(pid) >= spell.examine_after:
                self._examine(pid, is_due=self._age(pid) >= self._after)
            if pid in self.suspects:
                self.suspects[pid].seconds = self._age(pid)

    def _mark(self, pid: int, threads: dict[int, ThreadSample]) -> object:
        """Equal from look to look while the process is stuck; None if it plainly is not."""
        if pid not in threads or self._watcher.gpus_busy >= GPU_AT_WORK:
            return None
        if _running(threads):
            return "spin", self._progress(pid)
        if all(thread.state == "S" for thread in threads.values()) and (
            wait := system.wait_of(pid, pid)
        ):
            used = sum(each.cpu for each in threads.values()) // 0.05
            return "hang", self._progress(pid), wait.target, used
        return None

    def _examine(self, pid: int, is_due: bool) -> None:
        """A look disturbs a busy process, so it waits until the process is overdue, and then comes ever more seldom."""
        threads, spell = self._watcher.now[pid], self._spells[pid]
        halt = self._spin(pid, threads, is_due) if _running(threads) else self._wait(pid, threads)
        spell.examine_after = 2 * self._age(pid) if is_due else self._after
        if halt:
            halt.seconds, self.suspects[pid] = self._age(pid), halt
        if not _running(threads) or (halt and self._age(pid) >= self._after * halt.patience):
            spell.examine_after = float("inf")
        elif not halt:
            self.suspects.pop(pid, None)

    def examine_spells(self) -> None:
        """For when the watch ends before they are overdue."""
        for pid in self._spells.keys() & self._watcher.now.keys() - self.suspects.keys():
            if self._age(pid) >= _SUSPECT_AFTER and _running(self._watcher.now[pid]):
                self._examine(pid, is_due=True)

    def _spin(self, pid: int, threads: dict[int, ThreadSample], is_due: bool) -> Halt | None:
        """A forked child that only yields its CPU waits for threads that it lacks, though it may count its turns."""
        forked, running, spent = (
            is_forked(pid),
            _running(threads),
            threads[pid].since(self._spells[pid].main),
        )
        yields = forked and len(threads) == 1 and spent.system > _YIELDING * spent.cpu
        if not yields and not (
            is_due and len(running) <= _MOST_SPINNERS and system.go_in_circles(running)
        ):
            return None
        frames = next(filter(None, (stack_of(pid, tid)[0] for tid in running)), [])
        if not library_frames(frames) or (
            yields and library_frames(frames) != library_frames(stack_of(pid, pid)[0])
        ):
            return None
        others_wait = all(system.wait_of(pid, tid) for tid in threads if tid not in running)
        is_alone = others_wait and (
            forked or len(self._watcher.pythons & self._watcher.now.keys()) < 2
        )
        return Halt(
            pid,
            "spin",
            frames,
            forked,
            certain=True,
            patience=1 if is_alone else _PATIENCE_IN_COMPANY,
        )

    def _wait(self, pid: int, threads: dict[int, ThreadSample]) -> Halt | None:
        wait = system.wait_of(pid, pid)
        if not wait or wait.has_timeout or not all(system.wait_of(pid, tid) for tid in threads):
            return None
        forked, certain = is_forked(pid), _cannot_be_woken(pid, threads)
        frames, reason = stack_of(pid, pid)
        lacks_native = not any(frame.native for frame in frames)
        if library_frames(frames) or (
            lacks_native and forked and (certain or _all_wait_in_package(pid, threads, frames))
        ):
            return Halt(pid, "hang", frames, forked, no_stacks=reason, certain=certain)
        return None

    def overdue(self) -> bool:
        alive = (each for pid, each in self.suspects.items() if pid in self._watcher.now)
        return any(each.seconds >= self._after * each.patience for each in alive)

    def waits_long(self) -> bool:
        """Whether nothing runs, and some process has waited for one of its threads for as long as a hang takes."""
        watched = self._watcher.now
        if any(map(_running, watched.values())):
            return False
        return any(
            system.wait_of(pid, pid) and self._age(pid) >= self._after
            for pid in self._spells.keys() & watched
        )

    def confirmed(self, seconds: float) -> list[Halt]:
        """Those stuck for that long, and those whose wait can have no end."""
        suspects = self.suspects.values()
        return [
            each
            for each in suspects
            if (each.certain and each.kind == "hang") or each.seconds >= seconds * each.patience
        ]

    def still_in(self, stood: dict[int, list[Frame]]) -> list[Halt]:
        """Those that are still busy in the native call that they stood in."""
        halts = []
        for pid in stood.keys() & self._watcher.now.keys() & self._spells.keys():
            is_busy = library_frames(stood[pid]) and _running(self._watcher.now[pid])
            frames = stack_of(pid, pid)[0] if is_busy else []
            if library_frames(frames) and _python_line(frames) == _python_line(stood[pid]):
                halts.append(Halt(pid, "spin", frames, is_forked(pid), seconds=self._age(pid)))
        return halts
