"""Learns from outside how each observed Python process ended, and which ends were crashes."""

from collections.abc import Iterator
from pathlib import Path

from ...exit_codes import is_fault, killer
from ...platforms.current import system
from ...watch.hangs import Halt
from .journal import Journal, journal_writers


def address(folder: Path) -> str:
    """Return the address that each observed process connects to as it starts.

    It is a name and no file, since a socket's path must be short.
    """
    return f"\0interference-doctor-exits-{folder.name}"


class Exits:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._monitor = system.exit_monitor(address(folder))

    @property
    def codes(self) -> dict[int, int | None]:
        """The exit code of each process that has ended, as Popen gives it, or None if unknown."""
        return self._monitor.codes

    def look(self) -> None:
        self._monitor.look(journal_writers(self._folder))

    def close(self) -> None:
        self._monitor.close()

    def _was_signalled_by_program(self, pid: int) -> bool:
        """Look for the marks that probes/observer/audit.py leaves when the program signals."""
        marks = (f"{pid}.signalled", "group.signalled")
        return any((self._folder / mark).exists() for mark in marks)

    def deaths(self, journals: list[Journal]) -> Iterator[Halt]:
        """Yield the processes that crashed, and the children killed by other than the program."""
        latest = {journal.pid: journal for journal in journals}
        for pid in self.codes.keys() & latest.keys():
            code = self.codes[pid]
            start = latest[pid].start
            is_unasked = start.parent in latest and not self._was_signalled_by_program(pid)
            if code is None:
                if is_unasked and latest[pid].lacks_its_end:
                    yield Halt(pid, "crash", [], start.forked)
            elif code == system.abort_code and latest[pid].lacks_its_end:
                yield Halt(pid, "crash", [], start.forked, signal="SIGABRT")
            elif name := killer(code):
                is_from_terminal = name == "SIGINT"  # which sends it to all
                if is_fault(name) or (is_unasked and not is_from_terminal):
                    yield Halt(pid, "crash", [], start.forked, signal=name)
