"""Chooses the workspace of each run."""

import contextlib
from collections.abc import Iterator

from ...measure.reaper import Reaper
from ...model.record import Record
from ...progress import Progress
from .options import RunOptions
from .workspace import Workspace


class Isolation:
    def __init__(self, options: RunOptions, reaper: Reaper, record: Record, progress: Progress) -> None:
        self._options, self._reaper, self._record, self._progress = options, reaper, record, progress

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """For the next run of the program."""
        yield Workspace()
