"""Points each requirement that names a local folder at a copy of it.

A build writes into its source tree, and must not write into the user's.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ...errors import UsageError
from ...platforms import trees

_LIMIT = trees.Limit(megabytes=2000, files=200_000)
_LOCAL = re.compile(
    r"(?P<before>\s*(?:(?:-e|--editable)[ =]*)?(?:[\w.-]+(?:\[.*?\])?\s*@\s*)?)"
    r"(?P<url>file:(?://(?:localhost)?)?)?(?P<path>[^-\s#].*?)"
    r"(?P<after>(?:\[[\w, .-]*\])?(?:#\S*)?\s*(?:;.*|\s#.*|\s--.*|\s\\)?)"
)


def _tree_to_copy(project: Path) -> Path:
    """Return the project's whole repository if that is small enough, or else the project.

    A build may take its version from the repository, and files from beside the project.
    """
    repositories = [folder for folder in [project, *project.parents] if (folder / ".git").exists()]
    for tree in [*repositories[:1], project]:
        if _LIMIT.admits(str(tree)):
            return tree
    raise UsageError(
        f"{project} is over {_LIMIT}, too large to build in a copy; "
        "name a wheel of it, or an environment"
    )


class SourceCopies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: dict[Path, Path] = {}

    def redirected(self, lines: Iterable[str], start: Path) -> list[str]:
        """Return a requirements file's lines, pointed at copies. Paths begin at `start`."""
        return [self._redirect(line, start) for line in lines]

    def original(self, line: str) -> str:
        """Return a line that points at a copy, pointed at the user's folder again."""
        for project, copy in self._copies.items():
            line = line.replace(copy.as_uri(), project.as_uri())
        return line

    def _redirect(self, line: str, start: Path) -> str:
        parts = _LOCAL.fullmatch(line)
        if not parts:
            return line
        looks_like_path = parts["before"].strip() or re.search(r"^\.|[/\\]", parts["path"])
        if not looks_like_path:
            return line
        written = parts["path"].strip("\"'").replace("${PROJECT_ROOT}", str(start))
        written = os.path.expandvars(written)
        if parts["url"]:
            written = unquote(written)
        project = (start / os.path.expanduser(written)).resolve()
        if not os.path.isdir(project) or project.is_relative_to(self._folder):
            return line
        return parts["before"] + self._copy_of(project).as_uri() + parts["after"]

    def _copy_of(self, project: Path) -> Path:
        if project not in self._copies:
            tree = _tree_to_copy(project)
            if tree not in self._copies:
                self._copies[tree] = self._folder / str(len(self._copies)) / tree.name
                trees.copy_tree(str(tree), str(self._copies[tree]))
            self._copies[project] = self._copies[tree] / project.relative_to(tree)
        return self._copies[project]
