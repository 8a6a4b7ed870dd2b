"""Gives each run a copy-on-write view of all the files."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...platforms.current import system
from ...platforms.interface import View
from ...platforms.paths import is_within
from ...platforms.reaper import Reaper
from ...words import listed
from . import places
from .child import Child
from .options import RunOptions
from .workspace import TrialWorkspace, Workspace


class _ViewWorkspace(TrialWorkspace):
    def __init__(self, reaper: Reaper, view: View) -> None:
        super().__init__(reaper)
        self._view = view
        self._open_files = system.inherited_files()
        self._unwritten: Mapping[str, bytes] = {}

    def edit(self, files: Mapping[str, bytes]) -> None:
        """The first process writes them, once it is inside the view and can reach no real file."""
        self._unwritten = files

    def start(self, command: list[str] | str, **options: Any) -> Child:
        child = super().start(command, **options)
        self._unwritten = {}
        return child

    def _written_paths(self) -> list[str]:
        return self._view.written()

    def _prepare(self) -> None:
        super()._prepare()
        self._view.enter(self.folder)
        for path, content in self._unwritten.items():
            Path(path).write_bytes(content)
        for file in self._open_files:
            try:
                file.reopen(file.path)
            except OSError:  # it was opened with rights that we lack
                file.reopen(os.devnull)


class PrivateViews:
    """Makes a workspace with a fresh view for each run. Raises OSError if the system has none."""

    def __init__(self, options: RunOptions, reaper: Reaper) -> None:
        self._reaper = reaper
        home = places.home()
        temporary = places.temporary_folders()
        named = [os.getcwd(), *places.named_by_command(options), *places.named_by_variables()]
        self._views = system.private_views(
            reaper,
            named=[*named, home, *temporary],
            needed=[os.getcwd(), home, temporary[0]],
            storages=[os.path.dirname(reaper.folder), "/var/tmp", places.cache_folder(), home],
        )

    @property
    def protection(self) -> str:
        text = (
            "Every run, the first too, gets a private view of all files, "
            "and what it writes is thrown away"
        )
        if self._views.memory_limit:
            text += f" (up to {self._views.memory_limit >> 20} MB, kept in memory)"
        if self._views.read_only:
            text += f"; it cannot write in {listed(self._views.read_only, 3)}"
        return text

    def can_edit(self, path: str) -> bool:
        real = os.path.realpath(path)
        is_covered = not any(is_within(real, folder) for folder in self._views.read_only)
        return is_covered and os.path.isfile(real) and os.access(real, os.W_OK)

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with self._views.opened() as view, _ViewWorkspace(self._reaper, view).in_use() as workspace:
            yield workspace
