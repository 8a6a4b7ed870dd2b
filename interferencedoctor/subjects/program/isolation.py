"""Chooses the workspace of each run. docs/trials.md describes the three kinds."""

import contextlib
import functools
from collections.abc import Iterator

import psutil

from ...platforms.reaper import Reaper
from ...progress import Progress
from ...stages import Unprotected
from .folder_copies import FolderCopies
from .options import RunOptions
from .private_views import PrivateViews
from .workspace import InPlaceWorkspace, Workspace

_NOT_PROTECTED = "Requests to databases and other hosts are not protected."


class _RealFiles:
    protection = (
        "With --in-place every run writes to the real files, and starts from what the last one left"
    )

    def __init__(self, reaper: Reaper, follows_users_run: bool = False) -> None:
        self._reaper, self._follows_users_run = reaper, follows_users_run

    def workspace(self) -> contextlib.AbstractContextManager[Workspace]:
        if (
            self._follows_users_run and not psutil.LINUX
        ):  # there, the user's daemons would be taken for a trial's
            return contextlib.nullcontext(Workspace())
        return InPlaceWorkspace(self._reaper).in_use()


class Isolation:
    def __init__(self, options: RunOptions, reaper: Reaper, progress: Progress) -> None:
        self._options, self._reaper, self._progress = options, reaper, progress

    @functools.cached_property
    def _trials(self) -> PrivateViews | FolderCopies | _RealFiles:
        """Choose how trials are kept from the user's files, and say so before the first."""
        trials = self._best_protection()
        if self._options.verify:
            self._progress.say(f"{trials.protection}. {_NOT_PROTECTED}")
        return trials

    def _best_protection(self) -> PrivateViews | FolderCopies | _RealFiles:
        if self._options.in_place:
            return _RealFiles(self._reaper)
        try:
            return PrivateViews(self._options, self._reaper)
        except OSError as refusal:
            if (
                not self._options.verify
            ):  # its only trials are imports, which the user's own run has made already
                return _RealFiles(self._reaper, follows_users_run=True)
            return FolderCopies(self._options, self._reaper, refusal.strerror or str(refusal))

    def workspace(self) -> contextlib.AbstractContextManager[Workspace]:
        """Return the workspace for the next run of the program. Only that of a plain `run` is no trial."""
        if self._options.verify:
            return self.experiment()
        return contextlib.nullcontext(Workspace())

    @contextlib.contextmanager
    def experiment(self) -> Iterator[Workspace]:
        """Yield the workspace for a trial. Raise Unprotected if it wrote to files that cannot be protected."""
        try:
            with self._trials.workspace() as workspace:
                yield workspace
        except Unprotected as reason:
            self._progress.say(f"Stopping: {reason}.")
            raise
