"""Where the processes of one run start, and which files they see."""

import abc
import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec
import psutil

from ...platforms import trees
from ...platforms.current import system
from ...platforms.interface import Family
from ...platforms.paths import is_within
from ...platforms.reaper import Reaper
from .child import Child
from .disposable import is_cache, is_result

Facts = TypeVar("Facts")
_MOST_WRITTEN = 200
_MOST_COMPARED = 10_000  # entries of the real working folder


class Workspace:
    """The user's real files."""

    def __init__(self) -> None:
        self.folder = os.getcwd()  # the path by which the run knows its working folder

    def start(self, command: list[str] | str, **options: Any) -> Child:
        """Start the program, its client or its check. The child's id is the command's own."""
        return Child(command, Family(), **options)

    def edit(self, files: Mapping[str, bytes]) -> None:
        """Let the run see these contents under these paths, which `Isolation.can_edit` allows."""
        assert not files, "the real files are never edited"

    def written(self) -> list[str]:
        """Return the files that the run made or changed. The user's own run is not tracked.

        Call it once the run has ended, and before the workspace is closed. It gives at most 200
        regular files with content, sorted, and relative to the working folder if they lie in it.
        Caches, temporary files, bytecode, core dumps and the doctor's own files are left out.
        """
        return []

    def in_reality(self, facts: Facts, kind: type[Facts]) -> Facts:
        """Return what a run showed, with the real working folder in each path that names a copy."""
        if self.folder == os.getcwd():
            return facts
        copy, real = (msgspec.json.encode(folder)[1:-1] for folder in (self.folder, os.getcwd()))
        return msgspec.json.decode(msgspec.json.encode(facts).replace(copy, real), type=kind)


class TrialWorkspace(Workspace, abc.ABC):
    """The workspace of a run whose processes must all end with it."""

    def __init__(self, reaper: Reaper) -> None:
        super().__init__()
        self._reaper = reaper
        self._family = system.new_family()

    def start(self, command: list[str] | str, **options: Any) -> Child:
        return Child(command, self._family, self._prepare, **options)

    def _prepare(self) -> None:
        """Make the calling process part of this workspace, between its fork and its exec."""
        self._reaper.tag_as_trial()

    @abc.abstractmethod
    def _written_paths(self) -> list[str]:
        """Return every file with content that was written, by the real path that it stands for."""

    def written(self) -> list[str]:
        working = os.getcwd()
        doctors_folders = [os.path.realpath(self._reaper.folder), *self._reaper.other_folders]
        names = {}
        for path in self._written_paths():
            name = path
            if is_within(path, working):
                name = os.path.relpath(path, working)
            names[name] = path
        results = (name for name in sorted(names) if is_result(names[name], doctors_folders))
        return list(itertools.islice(results, _MOST_WRITTEN))

    def kill_processes(self) -> None:
        self._family.kill()
        self._reaper.kill_trials()
        if not system.can_tag_processes:
            self._kill_by_variables()

    def _kill_by_variables(self) -> None:
        """Kill the processes whose observer's variable names our scratch folder."""
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                settings = process.environ().get("INTERFERENCE_DOCTOR_OBSERVE", "")
                if settings.startswith(self._reaper.folder + os.sep):
                    process.kill()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Workspace]:
        """Yield this workspace, and then kill whatever was started in it."""
        try:
            yield self
        finally:
            self.kill_processes()


class InPlaceWorkspace(TrialWorkspace):
    """A trial on the user's real files. Only its writes in the working folder are noticed."""

    def __init__(self, reaper: Reaper) -> None:
        super().__init__(reaper)
        self._before = self._snapshot()

    def _snapshot(self) -> dict[str, trees.State]:
        def is_compared(folder: str) -> bool:
            is_history = os.path.basename(folder) == ".git"
            return not is_history and trees.is_copied(folder) and not is_cache(folder)

        return trees.snapshot(self.folder, is_compared, _MOST_COMPARED)

    def _written_paths(self) -> list[str]:
        after = self._snapshot()
        paths = trees.written_between(self._before, after)
        if len(self._before) < _MOST_COMPARED:
            return paths
        # An older file is not new: it was only beyond the first snapshot.
        newest = max(changed for _, _, changed in self._before.values())
        return [path for path in paths if path in self._before or after[path][2] >= newest]
