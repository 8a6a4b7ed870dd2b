"""Finds out once what views need on this machine, and then opens one for each run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence

import psutil

from ...paths import is_within
from ...reaper import Reaper, remove_tree
from . import survey, view
from .overlays import Layout

_PARTS_OF_MEMORY = 4  # a view that no disk can take may fill one such part of the free memory


class OverlayViews:
    """The `ViewFactory` of Linux. `System.private_views` describes its arguments."""

    def __init__(
        self, reaper: Reaper, named: list[str], needed: Sequence[str], storages: Sequence[str]
    ) -> None:
        self._scratch = os.path.realpath(reaper.folder)
        self._named = named
        self._fifos: list[str] = []
        self._foreign: list[str] = []

        self.memory_limit = 0
        parent = next(filter(survey.is_on_disk, storages), None)
        if parent is None:
            parent = storages[0]
            self.memory_limit = psutil.virtual_memory().available // _PARTS_OF_MEMORY
        self._storage = reaper.another_folder(parent)

        with self.opened() as first:
            self.read_only = first.read_only
        for folder in needed:
            if any(is_within(folder, path) for path in self.read_only):
                raise OSError(f"the file system of {folder} takes no overlay")
        self._fifos = survey.live_fifos(named)
        if not first.has_all_ids:
            self._foreign = survey.foreign_folders(named)

    @contextlib.contextmanager
    def opened(self) -> Iterator[view.View]:
        shared = [self._scratch, *survey.live_sockets(self._named), *self._fifos]
        storage = tempfile.mkdtemp(dir=self._storage)
        layout = Layout(storage, self.memory_limit, shared, self._foreign)
        try:
            with view.opened(layout) as private:
                yield private
        finally:
            remove_tree(storage)
