"""Keeps track of the processes of one run that crash, die or hang."""

import contextlib
import time
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from ...exit_codes import killer
from ...model.watch import Stop
from ...platforms.current import system
from ...platforms.os_errors import tolerated
from ...watch.hangs import Halt, Hangs
from ...watch.watcher import Watcher
from .child import Child
from .crashes import catch_crash, last_stack
from .exits import Exits
from .journal import Journal, read_journals
from .launch import Launch

_BRIEF = 3.0  # seconds; in a run that ends for another reason, a hang this long counts


class Halts:
    def __init__(
        self, launch: Launch, folder: Path, program: Child, watcher: Watcher, exits: Exits
    ) -> None:
        self._launch = launch
        self._folder = folder
        self._program = program
        self._watcher = watcher
        self._exits = exits
        self._hang_after = launch.options.hang_after
        self.hangs = Hangs(watcher, self._hang_after, self._progress_of)
        self.crashes: dict[int, Halt] = {}  # those whose stack was caught, in a traced trial
        self._last_stuck: list[Halt] = []  # when the program was last seen alive
        self._reported: set[int] = set()

    def _progress_of(self, pid: int) -> object:
        """Return the times of a process's position, which is rewritten whenever it has got on."""
        if self._launch.quiet:
            return None
        with tolerated("journals"):
            return [path.stat().st_mtime_ns for path in self._folder.glob(f"{pid}-*.position")]
        return time.perf_counter()

    def look(self) -> None:
        """Look for exits, hangs and crashes. To be called after each of the watcher's looks."""
        self._exits.look()
        self.hangs.update()
        alive = self._watcher.now.keys()
        if alive & self._watcher.pythons:
            self._last_stuck = self.hangs.confirmed(min(self._hang_after, _BRIEF))
        if not self._launch.traced or not system.has_posix_signals:
            return
        for pid in alive - self.crashes.keys():
            if crash := catch_crash(self._folder, pid):
                self.crashes[pid] = crash

    def exit_codes(self) -> dict[int, int | None]:
        """Return the status of each Python process that has ended so far, where it is known."""
        self._exits.look()
        codes = self._exits.codes
        if self._program.pid in codes:  # our own child's is known on every system
            codes[self._program.pid] = codes[self._program.pid] or self._program.exit_code or 0
        return dict(codes)

    def deaths(self, journals: list[Journal], ended: Container[int]) -> list[Halt]:
        """Return those of the ended processes that died with no stack being caught."""
        deaths = self._exits.deaths(journals)
        uncaught = [halt for halt in deaths if halt.pid in ended and halt.pid not in self.crashes]
        return [replace(halt, frames=last_stack(self._folder, halt.pid)) for halt in uncaught]

    def _lost_workers(self) -> list[Halt]:
        """Return the dead workers that a pool may be waiting for, which it does for ever."""
        if not self.hangs.waits_long():
            return []
        ended = self.exit_codes()
        return [*self.crashes.values(), *self.deaths(read_journals(self._folder), ended)]

    def is_hung(self) -> bool:
        return self.hangs.overdue() or bool(self._lost_workers())

    def new_suspicions(self) -> list[Halt]:
        """Return the signs of a hang that were not returned before."""
        stuck = [
            halt for halt in self.hangs.confirmed(self._hang_after) if halt.pid in self._watcher.now
        ]
        new = [halt for halt in [*stuck, *self._lost_workers()] if halt.pid not in self._reported]
        self._reported.update(halt.pid for halt in new)
        return new

    def hung(self, stopped: Stop | None, was_signalled: bool) -> list[Halt]:
        """Return the processes that were stuck when the run ended, and not those that got free."""
        if stopped == "hang":
            return self.hangs.confirmed(self._hang_after)
        if stopped in ("duration", "interrupt", "overrun"):
            with contextlib.suppress(KeyboardInterrupt):
                self.hangs.examine_spells()
        hung = self.hangs.confirmed(min(self._hang_after, _BRIEF))
        if was_signalled and not hung:  # a signal that ends a stuck program also ends its hang
            hung = self._last_stuck
        return [halt for halt in hung if halt.pid in self._watcher.now or self._was_killed(halt)]

    def _was_killed(self, halt: Halt) -> bool:
        code = self._exits.codes.get(halt.pid)
        if halt.pid == self._program.pid:
            code = self._program.exit_code
        return halt.certain if code is None else bool(killer(code))
