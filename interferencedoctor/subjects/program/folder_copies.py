"""Runs each trial in a copy of the working folder, and stops at writes elsewhere.

This is for systems that allow no private view.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import Unprotected
from ...platforms import trees
from ...platforms.current import system
from ...platforms.paths import entries, is_within, lineage
from ...platforms.reaper import Reaper, remove_tree
from ...words import listed
from . import write_guard
from .child import Child
from .disposable import TemporaryFiles
from .options import RunOptions
from .workspace import TrialWorkspace, Workspace
from .write_search import WriteSearch

LIMIT = trees.Limit(megabytes=500, files=20_000)
_MOST_NEIGHBOURS = 2000  # in each folder above the working folder
_MOST_NAMED = 8


class _CopyWorkspace(TrialWorkspace):
    def __init__(self, reaper: Reaper, folder: str, written: Callable[[], list[str]]) -> None:
        super().__init__(reaper)
        self._real = self.folder
        self.folder = folder
        self._written_in_copy = written
        self._open_files = system.inherited_files()
        self.install_guard: Callable[[], None] | None = None

    def _written_paths(self) -> list[str]:
        return self._written_in_copy()

    def edit(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            copy = Path(self.folder, os.path.relpath(path, self._real))
            copy.unlink()  # it may be read-only
            copy.write_bytes(content)

    def _in_copy(self, text: str) -> str:
        """Turn each path into the working folder that the text holds into one into the copy."""

        def moved(found: re.Match[str]) -> str:
            inner = [path for path in lineage(found[0]) if is_within(path, self._real)][1:]
            if not all(map(trees.is_copied, inner)):
                return found[0]
            return self.folder + found[0].removeprefix(self._real)

        at_start_of_word = r"(?<![^\s=:,;'\"])"
        rest_of_path = r"(?:[/\\][^\s:,;'\"]*|(?![^:,;'\"]))"
        return re.sub(at_start_of_word + re.escape(self._real) + rest_of_path, moved, text)

    def start(self, command: list[str] | str, **options: Any) -> Child:
        variables = options.pop("env", None) or os.environ
        options["env"] = {name: self._in_copy(value) for name, value in variables.items()}
        if isinstance(command, str):
            return super().start(self._in_copy(command), cwd=self.folder, **options)
        return super().start(list(map(self._in_copy, command)), cwd=self.folder, **options)

    def _prepare(self) -> None:
        super()._prepare()
        for file in self._open_files:
            twin = self._in_copy(file.path)
            if twin != file.path:
                file.reopen(twin)
            elif not os.path.isdir(file.path):
                file.reopen(os.devnull)
        if self.install_guard:
            self.install_guard()


class FolderCopies:
    def __init__(self, options: RunOptions, reaper: Reaper, why_no_view: str) -> None:
        self._options = options
        self._reaper = reaper
        self._why_no_view = why_no_view
        self._can_guard = system.can_filter_writes()
        self._is_first_run = True
        self._real = self._folder = os.getcwd()
        self._free_folders = [os.path.realpath(reaper.folder)]
        self._fresh: dict[str, trees.State] | None = None  # the copy, as it was made
        self._original = self._mirror = ""
        if LIMIT.admits(self._real):
            self._set_up_copies()

    def _set_up_copies(self) -> None:
        """Make the copy that no run sees, and from which each run's is made.

        So all runs start alike, even if the user edits a file meanwhile.
        """
        parent = os.path.dirname(self._reaper.folder)
        self._original = os.path.join(self._reaper.another_folder(parent), "original")
        trees.copy_tree(self._real, self._original)
        self._mirror = self._reaper.another_folder(parent)
        self._folder = self._mirrored(self._real)
        self._free_folders.append(self._mirror)

    def _mirrored(self, path: str) -> str:
        """Return where a real path lies in the mirror."""
        from_root = os.path.relpath(path, lineage(path)[0])
        return os.path.normpath(os.path.join(self._mirror, "root", from_root))

    @property
    def protection(self) -> str:
        text = f"No private view of the files is allowed here ({self._why_no_view}), "
        if self._original:
            text += "so every run, the first too, is in a copy of this folder that is thrown away"
        else:
            text += f"and this folder is over {LIMIT}, too large to copy"
        if self._can_guard:
            return (
                f"{text}; a write to any real file but a cache or a temporary one is held back, "
                "and ends the trials"
            )
        return (
            f"{text}; if the first run changes a real file in or beside it, or in your home, "
            "no trial follows"
        )

    def can_edit(self, path: str) -> bool:
        """Tell whether the copy has a file of its own there, and no link to a real one."""
        if not self._original or not is_within(path, self._real):
            return False
        copy = os.path.join(os.path.realpath(self._original), os.path.relpath(path, self._real))
        return os.path.isfile(copy) and os.path.realpath(copy) == copy

    def _renew_copy(self) -> None:
        if not self._original or self._fresh == trees.snapshot(self._mirror):
            return
        remove_tree(os.path.join(self._mirror, "root"))
        trees.copy_tree(self._original, self._folder)
        for parent in lineage(self._real)[:-1]:  # so that `../data` is still found
            for entry in entries(parent)[:_MOST_NEIGHBOURS]:
                with contextlib.suppress(OSError):
                    os.symlink(entry.path, self._mirrored(entry.path))
        self._fresh = trees.snapshot(self._mirror)

    def _written(self) -> list[str]:
        """Return the real paths of the files that were written in the copy, or beside it."""
        if self._fresh is None:  # there is no copy, so the run may write nothing
            return []
        root = lineage(self._real)[0]
        paths = trees.written_between(self._fresh, trees.snapshot(self._mirror))
        return [os.path.join(root, os.path.relpath(path, self._mirrored(root))) for path in paths]

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """Yield a workspace. Then raise Unprotected if the run wrote where no copy protects."""
        self._renew_copy()
        workspace = _CopyWorkspace(self._reaper, self._folder, self._written)
        watching = self._guarded if self._can_guard else self._searched
        with watching(workspace), workspace.in_use():
            yield workspace

    @contextlib.contextmanager
    def _guarded(self, workspace: _CopyWorkspace) -> Iterator[None]:
        temporary = TemporaryFiles(self._reaper.other_folders)
        guard = write_guard.WriteGuard(self._free_folders, temporary, workspace.kill_processes)
        with guard.watching() as workspace.install_guard:
            yield
        self._stop_for(guard.held_back, "tried to write", "which was held back")

    @contextlib.contextmanager
    def _searched(self, workspace: _CopyWorkspace) -> Iterator[None]:
        if not self._is_first_run:
            yield
            return
        self._is_first_run = False
        search = WriteSearch(self._options)
        yield
        self._stop_for(search.written(), "wrote", "and each trial would do so again")

    def _stop_for(self, paths: list[str], verb: str, outcome: str) -> None:
        if not paths:
            return
        distinct = list(dict.fromkeys(paths))
        text = f"the program {verb} {listed(distinct, _MOST_NAMED)}, {outcome}"
        if not self._original:
            text += f"; this folder is over {LIMIT}, too large to copy"
        raise Unprotected(f"{text}. If it is safe to repeat on the real files, add --in-place")
