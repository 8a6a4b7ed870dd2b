"""What the doctor asks of an operating system, with the answers for one that it does not know."""

import contextlib
import errno
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import psutil

from ..model.loading import Release
from .readings import CodeMapping, Frame, Lookup, OpenFile, Spent, ThreadSample, Wait
from .reaper import Reaper


class Profiler(Protocol):
    """Notes where threads are as they run, without stopping them."""

    def follow(self, tid: int) -> None:
        """Add a thread, or raise OSError."""

    def keep_only(self, tids: Collection[int]) -> None: ...

    def addresses(self) -> dict[int, list[int]]:
        """Return, by thread, where it was found since the last call."""


class Tracer(Protocol):
    """Stops threads for a moment, to read their registers."""

    def read(self, tids: Collection[int]) -> dict[int, tuple[int, bool | None]]:
        """Return where each running thread is, and whether it has met a subnormal number of late.

        Raise OSError if tracing is not permitted.
        """

    def close(self) -> None: ...


class ExitMonitor:
    """Learns how processes end, though only their parents may wait for them.

    This one sees only that they have ended.
    """

    def __init__(self) -> None:
        # By process that has ended: its code as Popen gives it, or None if that is not known.
        self.codes: dict[int, int | None] = {}

    def look(self, pids: Collection[int]) -> None:
        """Bring `codes` up to date. `pids` are the observed processes that have started so far."""
        for pid in pids:
            if pid not in self.codes and not psutil.pid_exists(pid):
                self.codes[pid] = None

    def close(self) -> None:
        """Stop monitoring."""


class Family:
    """Processes that are to end together, with their descendants.

    This one leaves that to process groups and tags, which the reaper kills.
    """

    def start(self, command: list[str] | str, **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, **options)

    def kill(self) -> None:
        """Kill all that are left."""


class View(Protocol):
    """A private copy-on-write view of all the files."""

    def enter(self, folder: str) -> None:
        """Move the calling process into the view, and into that folder of it."""

    def written(self) -> list[str]:
        """Return the files with content that were made or changed in the view."""


class ViewFactory(Protocol):
    read_only: list[str]  # what is writable in reality, but not in a view
    memory_limit: int  # in bytes, if what is written must be kept in memory; else 0

    def opened(self) -> contextlib.AbstractContextManager[View]:
        """Return a fresh view, which is gone once the block has ended."""


WriteFilter = Callable[[int, list[str] | None], bool]
"""Tells whether a process may change these paths. They are None if they cannot be read."""


class System:
    """The fallback, which uses only psutil and the standard library. Each system overrides it."""

    can_fork = False
    has_posix_signals = False  # and process groups
    has_posix_shell = False
    can_tag_processes = False  # so that the reaper or a `Family` finds every descendant of a trial
    adds_up_childrens_time = False  # a process that waits for a child is told its CPU time
    has_loader_log = False  # which says what file answered each symbol
    shows_scheduling = False  # each thread's CPU mask and time spent waiting, and CPU quotas

    abort_code: int | None = None  # that abort() exits with, where that is no signal
    python_in_environment = os.path.join("bin", "python")

    interrupt_signal: int | None = None  # the one that lets a process tidy up as it ends
    kill_signal: int = signal.SIGTERM  # the surest

    # Threads

    def read_threads(self, pid: int) -> dict[int, ThreadSample]:
        """Return a process's threads. On every system the main one goes by the process's id.

        Here that one stands for them all, since psutil may refuse threads or give them no true ids.
        """
        process = psutil.Process(pid)
        try:
            state = "Z" if process.status() == psutil.STATUS_ZOMBIE else ""
            times = process.cpu_times()
        except psutil.AccessDenied:  # it is alive
            return {pid: ThreadSample(pid)}
        cpu = times.user + times.system
        return {pid: ThreadSample(pid, state=state, cpu=cpu, system=times.system)}

    def main_thread(self, pid: int) -> int:
        """Return the system's own id of a process's main thread."""
        return pid

    def native_stack(self, pid: int) -> list[Frame]:
        """Return the main thread's native frames, innermost first, where py-spy cannot."""
        return []

    def is_wait_for_thread(self, frames: Sequence[Frame]) -> bool:
        """Tell whether the system's frames of a call show a wait for a lock or for a thread.

        This is for systems that do not answer `wait_of`.
        """
        return False

    def seconds_since_boot(self) -> float:
        """Read the clock of `ThreadSample.started`. Without one, every thread counts as old."""
        return float("inf")

    def wait_of(self, pid: int, tid: int) -> Wait | None:
        """Return a thread's wait for another thread, if it is seen to be in one."""
        return None

    def go_in_circles(self, tids: Iterable[int]) -> bool:
        """Tell whether all these running threads are seen to repeat a few states."""
        return False

    def instruction_pointer(self, tid: int) -> int:
        """Return the address that a thread stands at, or 0 if it cannot be read."""
        return 0

    def profiler(self) -> Profiler | None:
        return None

    def tracer(self) -> Tracer | None:
        return None

    # Processes

    def new_family(self) -> Family:
        return Family()

    def parent_of(self, pid: int, since: float) -> int:
        """Return a process's parent. One that was born before `since` may be given none."""
        return psutil.Process(pid).ppid()

    def executable(self, pid: int) -> str:
        return psutil.Process(pid).exe()

    def is_launcher(self, executable: str) -> bool:
        """Tell whether a program that is called Python only starts the real one as its child."""
        return False

    def code_mappings(self, pid: int) -> list[CodeMapping]:
        """Return a process's executable memory, in the order of its addresses."""
        return []

    def arena_heaps(self, pid: int) -> list[int]:
        """Return the bytes of each heap that the C library keeps for a process's threads."""
        return []

    def share_of_memory(self, process: psutil.Process) -> int:
        """Return a process's resident bytes, with shared pages divided if the system can."""
        return process.memory_info().rss

    def spent_by_children(self) -> Spent:
        """Return what the children that we have waited for have used."""
        times = os.times()
        return Spent(times.children_user + times.children_system, times.children_system)

    def process_cpu(self, process: psutil.Process) -> float:
        """Return the seconds of CPU time that a process has used."""
        times = process.cpu_times()
        return times.user + times.system

    def is_forked(self, pid: int) -> bool:
        """Tell whether a process is known to have been forked, with no exec since."""
        return False

    def has_our_user(self, process: psutil.Process) -> bool:
        """Tell whether a process is known to run as the same user as we do."""
        return False

    def set_frozen(self, leader: int, frozen: bool) -> None:
        """Suspend or resume a process, with the group that it leads where there are groups."""
        process = psutil.Process(leader)
        if frozen:
            process.suspend()
        else:
            process.resume()

    def started_with_variable(self, name: str) -> bool:
        """Tell whether this process is known to have had a variable from its start."""
        return False

    def exit_monitor(self, address: str) -> ExitMonitor:
        """Start monitoring the processes that connect to a local socket with this address."""
        return ExitMonitor()

    def peer_pid(self, connection: socket.socket) -> int:
        """Return the process at the other end of a local socket."""
        raise OSError(errno.ENOSYS, "this system does not name the peer of a socket")

    # Shared libraries

    def lookups(
        self, loader: str, program: str, file: str, variables: Mapping[str, str]
    ) -> list[Lookup]:
        """Ask a program's loader what it takes for the program and for a file, and run neither."""
        return []

    def read_loader_log(self, lines: Iterable[str]) -> list[Lookup]:
        """Return the searches in the log that the loader wrote for a process."""
        return []

    def cached_libraries(self) -> list[str]:
        """Return the shared libraries that the system's loader knows of."""
        return []

    def library_folders(self) -> list[str]:
        """Return the folders of shared libraries, or their patterns, where no cache lists them."""
        return []

    def has_library(self, name: str) -> bool:
        """Tell whether the system answers for a library's name with no file of that name."""
        return False

    def package_of(self, path: str) -> Release | None:
        """Return the package of the system's that owns a file."""
        return None

    # Files

    def link(self, target: str, link: str) -> None:
        """Make a file or a folder appear under another path too."""
        os.symlink(target, link)

    def default_cache_folder(self) -> str:
        return os.path.expanduser("~/.cache")

    def cache_folder(self) -> str:
        """Return the folder for the user's caches. XDG_CACHE_HOME is obeyed on every system."""
        return os.environ.get("XDG_CACHE_HOME") or self.default_cache_folder()

    def pip_files(self, prefix: str) -> list[Path]:
        """Return where pip's settings may be: the machine's, the user's, and an environment's."""
        shared = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
        own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        folders = [Path(folder, "pip") for folder in shared]
        folders += [Path("/etc"), Path.home() / ".pip", Path(own, "pip"), Path(prefix)]
        return [folder / "pip.conf" for folder in folders]

    def root_of(self, pid: int) -> str:
        """Return what to put before a process's paths, which in a container are not ours."""
        return ""

    def inherited_files(self) -> list[OpenFile]:
        """Return the folders and writable files that a child inherits, but for standard streams."""
        return []

    def private_views(
        self, reaper: Reaper, named: list[str], needed: Sequence[str], storages: Sequence[str]
    ) -> ViewFactory:
        """Prepare private views of the files, or raise OSError with the reason why there are none.

        `named` are paths that the program may use, and `needed` those that it must be able to
        write in. What it writes is kept in the first suitable folder of `storages`.
        """
        raise OSError("only Linux has them")

    def can_filter_writes(self) -> bool:
        return False

    def filtering_writes(
        self, allows: WriteFilter
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Return a context that gives the function which puts a new process under the filter.

        A write that is not allowed is skipped, but seems to succeed.
        """
        raise OSError(errno.ENOSYS, "this system cannot hold a write back")
