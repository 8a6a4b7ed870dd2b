"""Finds the watched processes that hang in native code, and takes their stacks.

Idle is not hung: a sleep, a server that waits for clients and a pool's worker that waits for tasks are all left alone.
"""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ...host import stacks
from ...host.binaries import is_platform_code
from ...host.refusals import read_text
from ...host.stacks import Frame
from ...host.threads import ThreadSample
from .watcher import Watcher

_FUTEX, _PAUSE = {"x86_64": ("202", "34"), "ppc64le": ("221", "29")}.get(platform.machine(), ("98", ""))
_PRIVATE_FUTEX = 0x80
_FORKED_WITHOUT_EXEC = 0x40
_SUSPECT_AFTER = 0.7
_YIELDING = 0.25  # the share of CPU time spent in the kernel
# A spin that never enters the kernel looks like one long call, so it gets more time.
_SPIN_PATIENCE = 3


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
    certain: bool = False  # nothing can end its wait
    patience: int = 1

    def __str__(self) -> str:
        if self.kind == "crash":
            return f"Process {self.pid} died of {self.signal}"
        verb = "spun in one call" if self.kind == "spin" else "waited for another thread"
        lone = ", and no thread is left to wake it" if self.certain else ""
        return f"Process {self.pid} {verb} for {self.seconds:.1f} s{lone}"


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
    fields = read_text(f"/proc/{pid}/stat", "threads").rpartition(")")[2].split()
    return len(fields) > 6 and bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


def system_call(pid: int, tid: int) -> list[str]:
    """Its number and arguments; empty without the right to trace."""
    return read_text(f"/proc/{pid}/task/{tid}/syscall", "waits").split()


def waits_for_thread(pid: int, tid: int) -> bool:
    """As opposed to input, a child or the clock."""
    call = system_call(pid, tid)
    return call[0] in (_FUTEX, _PAUSE) if call else "futex" in read_text(f"/proc/{pid}/task/{tid}/wchan", "waits")


def _has_timeout(call: list[str]) -> bool:
    return len(call) > 4 and call[0] == _FUTEX and bool(int(call[4], 16))


def _cannot_be_woken(pid: int, threads: dict[int, ThreadSample]) -> bool:
    """The only thread waits without a timeout, on a futex that no other process can reach."""
    call = system_call(pid, pid)
    if len(threads) > 1 or len(call) < 5 or call[0] != _FUTEX:
        return False
    return bool(int(call[2], 16) & _PRIVATE_FUTEX) and not _has_timeout(call)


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
    examined: bool = False


class Hangs:
    """`progress` gives a value that changes while a process gets through its lines, or None if that is unknown."""

    def __init__(self, watcher: Watcher, progress: Callable[[int], object] = lambda pid: None) -> None:
        self.suspects: dict[int, Halt] = {}  # a forked child stays here if its parent gives up and kills it
        self._watcher = watcher
        self._progress = progress
        self._spells: dict[int, _Spell] = {}

    def update(self) -> None:
        now = self._watcher.looked
        self._spells = {pid: spell for pid, spell in self._spells.items() if pid in self._watcher.now}
        self.suspects = {pid: each for pid, each in self.suspects.items() if each.forked or pid in self._watcher.now}
        for pid, threads in self._watcher.now.items():
            mark, spell = self._mark(pid, threads), self._spells.get(pid)
            if mark is None or spell is None or spell.mark != mark:
                self.suspects.pop(pid, None)
                self._spells[pid] = _Spell(now, mark, threads.get(pid, ThreadSample(pid)))
            elif not spell.examined and now - spell.since >= _SUSPECT_AFTER:
                spell.examined = True
                self._examine(pid, threads, spell)
            if spell and pid in self.suspects:
                self.suspects[pid].seconds = now - spell.since

    def _mark(self, pid: int, threads: dict[int, ThreadSample]) -> object:
        """Equal from look to look while the process is stuck; None if it plainly is not."""
        if pid not in threads:
            return None
        if threads[pid].state == "R":
            return ("spin", self._progress(pid)) if len(threads) == 1 and is_forked(pid) else None
        if all(thread.state == "S" for thread in threads.values()) and waits_for_thread(pid, pid):
            used = sum(each.cpu for each in threads.values()) // 0.05
            return "hang", self._progress(pid), system_call(pid, pid)[:3], used
        return None

    def _examine(self, pid: int, threads: dict[int, ThreadSample], spell: _Spell) -> None:
        forked, spent = is_forked(pid), threads[pid].since(spell.main)
        if threads[pid].state == "R":
            yielding = spent.system > _YIELDING * spent.cpu
            if not yielding and self._progress(pid) is None:
                return
            frames, again = stack_of(pid, pid)[0], stack_of(pid, pid)[0]
            if library_frames(frames) and library_frames(frames) == library_frames(again):
                self.suspects[pid] = Halt(pid, "spin", frames, forked, patience=1 if yielding else _SPIN_PATIENCE)
        elif all(waits_for_thread(pid, tid) for tid in threads) and not _has_timeout(system_call(pid, pid)):
            certain = _cannot_be_woken(pid, threads)
            frames, reason = stack_of(pid, pid)
            if library_frames(frames) or (reason and forked and certain):
                self.suspects[pid] = Halt(pid, "hang", frames, forked, no_stacks=reason, certain=certain)

    def overdue(self, seconds: float) -> bool:
        alive = (each for pid, each in self.suspects.items() if pid in self._watcher.now)
        return any(each.seconds >= seconds * each.patience for each in alive)

    def confirmed(self, seconds: float) -> list[Halt]:
        """Those stuck for that long, and those whose wait can have no end."""
        return [each for each in self.suspects.values() if each.certain or each.seconds >= seconds * each.patience]
