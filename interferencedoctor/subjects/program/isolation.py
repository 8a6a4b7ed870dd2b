"""Chooses the workspace of each run. docs/trials.md describes the three kinds."""

import contextlib
import functools
from collections.abc import Iterator

from ...errors import Unprotected
from ...platforms.current import system
from ...platforms.reaper import Reaper
from ...progress import Progress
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
        self._reaper = reaper
        self._follows_users_run = follows_users_run

    def can_edit(self, path: str) -> bool:
        return False

    def workspace(self) -> contextlib.AbstractContextManager[Workspace]:
        # Without tags, the user's daemons would be taken for a trial's.
        if self._follows_users_run and not system.can_tag_processes:
            return contextlib.nullcontext(Workspace())
        return InPlaceWorkspace(self._reaper).in_use()


class Isolation:
    def __init__(self, options: RunOptions, reaper: Reaper, progress: Progress) -> None:
        self._options = options
        self._reaper = reaper
        self._progress = progress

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
        except OSError as error:
            # A plain run's only trials are imports, which the user's own run has made already.
            if not self._options.verify:
                return _RealFiles(self._reaper, follows_users_run=True)
            return FolderCopies(self._options, self._reaper, error.strerror or str(error))

    @property
    def is_private(self) -> bool:
        """Whether trials are made, and can write to none of the user's files."""
        return self._options.verify and isinstance(self._trials, PrivateViews)

    def can_edit(self, path: str) -> bool:
        """Tell whether a trial can see a file with other content, while the real one stays."""
        return self._options.verify and self._trials.can_edit(path)

    def workspace(self) -> contextlib.AbstractContextManager[Workspace]:
        """Return the workspace for the program's next run. Only a plain `run` is no trial."""
        if self._options.verify:
            return self.experiment()
        return contextlib.nullcontext(Workspace())

    @contextlib.contextmanager
    def experiment(self) -> Iterator[Workspace]:
        """Yield a trial's workspace. Raise Unprotected if it wrote where nothing protects."""
        try:
            with self._trials.workspace() as workspace:
                yield workspace
        except Unprotected as reason:
            self._progress.say(f"Stopping: {reason}.")
            raise
