"""Where the processes of one run start, and which files they see."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import psutil

from ...platforms.reaper import Reaper
from .child import Child


class Workspace:
    """The user's real files."""

    def __init__(self) -> None:
        self.folder = os.getcwd()  # the path by which the run knows its working folder

    def start(self, command: list[str] | str, **options: Any) -> Child:
        """Start the program, its client or its check. The child's id is that of the command itself."""
        return Child(command, **options)


class TrialWorkspace(Workspace):
    """The real files too, but for a run whose processes must all end with it."""

    def __init__(self, reaper: Reaper) -> None:
        super().__init__()
        self._reaper = reaper

    def start(self, command: list[str] | str, **options: Any) -> Child:
        return Child(command, self._prepare, **options)

    def _prepare(self) -> None:
        """Make the calling process part of this workspace. It has been forked, and is about to start the command."""
        self._reaper.tag_as_trial()

    def kill_processes(self) -> None:
        self._reaper.kill_trials()
        if not psutil.LINUX:
            self._kill_by_variables()

    def _kill_by_variables(self) -> None:
        """Without Linux's tag, a process is known by the observer's variable, which names the scratch folder."""
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if (
                    process.environ()
                    .get("INTERFERENCE_DOCTOR_OBSERVE", "")
                    .startswith(self._reaper.folder + os.sep)
                ):
                    process.kill()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Workspace]:
        """Yield this workspace, and then kill whatever was started in it."""
        try:
            yield self
        finally:
            self.kill_processes()
