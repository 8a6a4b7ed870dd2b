"""The `System` of Windows."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import psutil

from ..interface import ExitMonitor, Family, System
from ..readings import Frame, ThreadSample
from . import api
from .exits import HandleMonitor
from .jobs import Job

_API_SET = re.compile(r"(?i)(api|ext)-ms-")
_OF_LOCKS = re.compile(r"(?i)(ntdll|kernel(base|32)|ucrtbase|(msvcp|vcomp|concrt)\w+)\.dll")
_WAIT = re.compile(
    r"WaitFor(SingleObject|MultipleObjects)|WaitOnAddress|SleepConditionVariable"
    r"|CriticalSection|SRWLock"
)
_INPUT_OR_OUTPUT = re.compile(r"File|Overlapped|Pipe|Console|IoControl|CommEvent")


class Windows(System):
    can_tag_processes = True
    abort_code = 3
    python_in_environment = os.path.join("Scripts", "python.exe")

    def __init__(self) -> None:
        self._frozen: set[psutil.Process] = set()

    def read_threads(self, pid: int) -> dict[int, ThreadSample]:
        """Windows lists threads in the order of their birth, and no thread has a process's id."""
        samples = {}
        for number, thread in enumerate(psutil.Process(pid).threads()):
            tid, cpu = thread.id if number else pid, thread.user_time + thread.system_time
            name = api.thread_name(thread.id)
            samples[tid] = ThreadSample(tid, name, cpu=cpu, system=thread.system_time)
        return samples

    def main_thread(self, pid: int) -> int:
        return next((thread.id for thread in psutil.Process(pid).threads()), pid)

    def is_wait_for_thread(self, frames: Sequence[Frame]) -> bool:
        """A wait for a socket or a window's messages goes through a DLL of its own."""
        names = " ".join(frame.name for frame in frames)
        is_plain = all(_OF_LOCKS.fullmatch(os.path.basename(frame.file)) for frame in frames)
        return is_plain and bool(_WAIT.search(names)) and not _INPUT_OR_OUTPUT.search(names)

    def new_family(self) -> Family:
        return Job()

    def parent_of(self, pid: int, since: float) -> int:
        """An orphan keeps its parent's id, which Windows may since have given to another."""
        process = psutil.Process(pid)
        return process.ppid() if process.create_time() >= since else 0

    def executable(self, pid: int) -> str:
        return api.image_of(pid)

    def is_launcher(self, executable: str) -> bool:
        environment = os.path.dirname(os.path.dirname(executable))
        return os.path.exists(os.path.join(environment, "pyvenv.cfg"))

    def set_frozen(self, leader: int, frozen: bool) -> None:
        """Windows counts suspensions, so a process that is frozen already is left alone."""
        process = psutil.Process(leader)
        if frozen != (process in self._frozen):
            super().set_frozen(leader, frozen)
            self._frozen ^= {process}

    def exit_monitor(self, address: str) -> ExitMonitor:
        return HandleMonitor()

    def library_folders(self) -> list[str]:
        return [os.path.join(os.environ["SYSTEMROOT"], "System32")]

    def has_library(self, name: str) -> bool:
        return bool(_API_SET.match(name))

    def link(self, target: str, link: str) -> None:
        """Few users may make symbolic links, so each file gets a hard link."""
        if os.path.isdir(target):
            shutil.copytree(target, link, copy_function=os.link)
        else:
            os.link(target, link)

    def default_cache_folder(self) -> str:
        return os.environ.get("LOCALAPPDATA") or super().default_cache_folder()

    def pip_files(self, prefix: str) -> list[Path]:
        parents = [os.environ.get("PROGRAMDATA"), str(Path.home()), os.environ.get("APPDATA")]
        files = [Path(parent, "pip", "pip.ini") for parent in parents if parent]
        return [*files, Path(prefix, "pip.ini")]
