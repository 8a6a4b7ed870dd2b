"""Points each requirement that names a local folder at a copy of it.

A build writes into its source tree, and must not write into the user's.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ...errors import UsageError
from ...files import read_input
from ...platforms import trees
from ...report.storage import LIMIT_MB

_LIMIT = trees.Limit(megabytes=2000, files=200_000)
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[ =]*(?P<file>.+?)\s*(?:\s#.*)?")
_LOCAL = re.compile(
    r"(?P<before>\s*(?:(?:-e|--editable)[ =]*)?(?:[\w.-]+(?:\[.*?\])?\s*@\s*)?)"
    r"(?P<url>file:(?://(?:localhost)?)?)?(?P<path>[^-\s#].*?)"
    r"(?P<after>(?:\[[\w, .-]*\])?(?:#\S*)?\s*(?:;.*|\s#.*|\s--.*|\s\\)?)"
)
_RELATIVE_CONSTRAINT = re.compile(r"^(\s*(?:-c|--constraint)[ =]+)(?!/|\w+://|\w:\\)")
_MOST_NESTED = 20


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
        """Return a requirements file's lines, and those it includes, pointed at copies.

        Relative paths begin at `start`.
        """
        return [self._redirect(line, start) for line in self._flattened(lines, start, _MOST_NESTED)]

    def _flattened(self, lines: Iterable[str], folder: Path, depth: int) -> list[str]:
        flat = []
        for line in lines:
            include = _INCLUDE.fullmatch(line)
            if include and depth and (folder / include["file"]).is_file():
                path = folder / include["file"]
                included = read_input(path, LIMIT_MB).splitlines()
                flat += self._flattened(included, path.parent, depth - 1)
            else:
                flat.append(_RELATIVE_CONSTRAINT.sub(lambda found: f"{found[1]}{folder}/", line))
        return flat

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
