"""A process of the user's, started as a shell script would start it, and timed to its end."""

import mmap
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

from ...errors import UsageError
from ...platforms.background import room_for_a_thread
from ...platforms.current import system
from ...platforms.interface import Family
from ...platforms.readings import Spent

_CLOCKS = struct.Struct("dd")


class _Preparation:
    """Calls a function between fork and exec.

    It notes in shared memory when that was done, and how much CPU time it took.
    """

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._prepare = prepare
        self._note = mmap.mmap(-1, _CLOCKS.size)

    def __call__(self) -> None:
        self._prepare()
        self._note[:] = _CLOCKS.pack(time.perf_counter(), time.process_time())

    def clocks(self) -> tuple[float, ...]:
        return _CLOCKS.unpack(self._note)


class Child:
    """A started command. It stays in our process group and session, and inherits as we did."""

    def __init__(
        self,
        command: list[str] | str,
        family: Family,
        prepare: Callable[[], None] | None = None,
        **options: Any,
    ) -> None:
        """Start the command. `prepare` is first called in the new process, and is not timed."""
        preparation = None
        if prepare and system.can_fork:
            preparation = options["preexec_fn"] = _Preparation(prepare)
        self.began = time.perf_counter()
        before = system.spent_by_children()
        try:
            self._process = family.start(
                command, shell=isinstance(command, str), close_fds=False, **options
            )
        except (FileNotFoundError, PermissionError) as error:
            raise UsageError(
                f"cannot start {command[0]}, or what its first line names: {error.strerror}"
            ) from None
        except subprocess.SubprocessError:
            raise OSError("a trial's process could not be kept apart from the real files") from None
        if preparation:
            self.began, spent = preparation.clocks()
            before = before._replace(cpu=before.cpu + spent)
        self._before = before
        self.pid = self._process.pid
        self.ended = threading.Event()
        self.spent = Spent()  # with that of any other child of ours that ended meanwhile
        self._seconds = 0.0
        with room_for_a_thread():
            threading.Thread(target=self._wait, daemon=True).start()

    def _wait(self) -> None:
        """Wait for the end. A wait with a timeout would poll, and be late by up to 50 ms."""
        self._process.wait()
        self._seconds = time.perf_counter() - self.began
        self.spent = system.spent_by_children().less(self._before)
        self.ended.set()

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self.ended.is_set() else None

    @property
    def seconds(self) -> float:
        return self._seconds if self.ended.is_set() else time.perf_counter() - self.began
