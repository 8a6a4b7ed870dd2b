"""Gives each run a copy-on-write view of all the files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

import psutil

from ...platforms.linux.files import survey, view
from ...platforms.linux.files.overlays import Layout
from ...platforms.paths import is_within
from ...platforms.reaper import Reaper, remove_tree
from ...words import listed
from . import places
from .descriptors import inherited_files
from .options import RunOptions
from .workspace import TrialWorkspace, Workspace

_SHARE_OF_MEMORY = (
    4  # a view that no disk can take may fill one part in this many of the free memory
)


class _ViewWorkspace(TrialWorkspace):
    def __init__(self, reaper: Reaper, private: view.View) -> None:
        super().__init__(reaper)
        self._view, self._open_files = private, inherited_files()

    def _written_paths(self) -> list[str]:
        return self._view.written()

    def _prepare(self) -> None:
        super()._prepare()
        self._view.enter(self.folder)
        for file in self._open_files:
            try:
                file.reopen(file.path)
            except OSError:  # it was opened with rights that we lack
                file.reopen(os.devnull)


class PrivateViews:
    """Raises OSError if the system allows no view."""

    def __init__(self, options: RunOptions, reaper: Reaper) -> None:
        if not psutil.LINUX:
            raise OSError("only Linux has them")
        self._reaper = reaper
        self._named = [os.getcwd(), *places.named_by_command(options), *places.named_by_variables()]
        self._named += [places.home(), *places.temporary_folders()]
        self._storage, self._memory_limit = self._choose_storage()
        self._fifos: list[str] = []
        self._foreign: list[str] = []
        with self._opened() as private:
            self._read_only = private.read_only
        for needed in [os.getcwd(), places.home(), places.temporary_folders()[0]]:
            if any(is_within(needed, path) for path in self._read_only):
                raise OSError(f"the file system of {needed} takes no overlay")
        self._fifos = survey.live_fifos(self._named)
        if not private.has_all_ids:
            self._foreign = survey.foreign_folders(self._named)

    def _choose_storage(self) -> tuple[str, int]:
        """Return the folder for what runs write, and a limit in bytes if that has to be kept in memory."""
        beside_scratch = os.path.dirname(self._reaper.folder)
        for parent in [beside_scratch, "/var/tmp", places.cache_folder(), places.home()]:
            if survey.is_on_disk(parent):
                return self._reaper.another_folder(parent), 0
        return self._reaper.another_folder(
            beside_scratch
        ), psutil.virtual_memory().available // _SHARE_OF_MEMORY

    @property
    def protection(self) -> str:
        text = "Every run, the first too, gets a private view of all files, and what it writes is thrown away"
        if self._memory_limit:
            text += f" (up to {self._memory_limit >> 20} MB, kept in memory)"
        if self._read_only:
            text += f"; it cannot write in {listed(self._read_only, 3)}"
        return text

    @contextlib.contextmanager
    def _opened(self) -> Iterator[view.View]:
        shared = [
            os.path.realpath(self._reaper.folder),
            *survey.live_sockets(self._named),
            *self._fifos,
        ]
        storage = tempfile.mkdtemp(dir=self._storage)
        try:
            with view.opened(Layout(storage, self._memory_limit, shared, self._foreign)) as private:
                yield private
        finally:
            remove_tree(storage)

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with self._opened() as private, _ViewWorkspace(self._reaper, private).in_use() as workspace:
            yield workspace
