"""The `System` of Linux."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import psutil

from ...model.loading import Release
from ..interface import ExitMonitor, Profiler, Tracer, ViewFactory, WriteFilter
from ..os_errors import read_text, tolerated
from ..posix import Posix
from ..readings import CodeMapping, Lookup, ThreadSample, Wait
from ..reaper import Reaper
from . import exits, libraries, mappings, perf_events, procfs, registers, system_calls
from .files import write_filter
from .files.view_factory import OverlayViews

_FORKED_WITHOUT_EXEC = 0x40


class Linux(Posix):
    can_tag_processes = True
    has_loader_log = True
    shows_scheduling = True

    def read_threads(self, pid: int) -> dict[int, ThreadSample]:
        return procfs.read_threads(pid)

    def seconds_since_boot(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def wait_of(self, pid: int, tid: int) -> Wait | None:
        return system_calls.wait_of(pid, tid)

    def go_in_circles(self, tids: Iterable[int]) -> bool:
        return registers.go_in_circles(tids)

    def instruction_pointer(self, tid: int) -> int:
        return registers.instruction_pointer(tid)

    def profiler(self) -> Profiler:
        return perf_events.PerfEvents()

    def tracer(self) -> Tracer:
        return registers.Tracer()

    def code_mappings(self, pid: int) -> list[CodeMapping]:
        return mappings.code_mappings(pid)

    def arena_heaps(self, pid: int) -> list[int]:
        return mappings.arena_heaps(pid)

    def share_of_memory(self, process: psutil.Process) -> int:
        return process.memory_full_info().pss

    def process_cpu(self, process: psutil.Process) -> float:
        clock = (~process.pid << 3) | 2  # how Linux encodes a process's CPU clock, which is exact
        return time.clock_gettime(clock)

    def is_forked(self, pid: int) -> bool:
        fields = procfs.stat_fields(pid, "threads")
        if len(fields) <= procfs.FLAGS:
            return False
        return bool(int(fields[procfs.FLAGS]) & _FORKED_WITHOUT_EXEC)

    def started_with_variable(self, name: str) -> bool:
        entries = read_text("/proc/self/environ", "variables").split("\0")
        return any(entry.startswith(f"{name}=") for entry in entries)

    def exit_monitor(self, address: str) -> ExitMonitor:
        return exits.PidfdMonitor(address)

    def peer_pid(self, connection: socket.socket) -> int:
        return exits.peer_pid(connection)

    def lookups(
        self, loader: str, program: str, file: str, variables: Mapping[str, str]
    ) -> list[Lookup]:
        return libraries.lookups(loader, program, file, variables)

    def read_loader_log(self, lines: Iterable[str]) -> list[Lookup]:
        return libraries.read_log(lines)

    def cached_libraries(self) -> list[str]:
        return libraries.cached_libraries()

    def package_of(self, path: str) -> Release | None:
        return libraries.package_of(path)

    def root_of(self, pid: int) -> str:
        with tolerated("binaries"):
            if os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt"):
                return f"/proc/{pid}/root"
        return ""

    def private_views(
        self, reaper: Reaper, named: list[str], needed: Sequence[str], storages: Sequence[str]
    ) -> ViewFactory:
        return OverlayViews(reaper, named, needed, storages)

    def can_filter_writes(self) -> bool:
        return write_filter.is_possible()

    def filtering_writes(
        self, allows: WriteFilter
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return write_filter.filtering(allows)
