"""Settles a failure in native code by importing the libraries alone and together. The program is not run again."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass

from msgspec.structs import replace

from ..host.interpreter import user_variables
from ..measure.reaper import Reaper, kill_group
from ..model.evidence import Failure
from ..model.scenario import Fix
from ..progress import Progress
from .story import Story

_IMPORT = re.compile(r"import ([\w., ]+)|from (\w[\w.]*) import ([\w., ()*]+)")


@dataclass(frozen=True)
class Importer:
    python: str
    folder: str  # what the program has first on `sys.path`
    reaper: Reaper
    patience: float

    def works(self, *libraries: list[str]) -> bool:
        statements = [statement for library in libraries for statement in library]
        code = f"import sys\nsys.path[0] = {self.folder!r}\n" + "\n".join(statements)
        null, command = subprocess.DEVNULL, [self.python, "-c", code]
        process = subprocess.Popen(
            command, env=user_variables(), stdin=null, stdout=null, stderr=null, start_new_session=True
        )
        self.reaper.watch(process.pid)
        try:
            return process.wait(self.patience) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            kill_group(process.pid)
            process.wait()
            self.reaper.forget(process.pid)


def _statements(sources: list[str], library: str) -> list[str]:
    """The program's own imports of a library, since a bare `import ortools` loads nothing."""
    found = []
    for match in filter(None, map(_IMPORT.match, sources)):
        if match[1]:
            found += [f"import {part.strip()}" for part in match[1].split(",") if re.match(rf"\s*{library}\b", part)]
        elif match[2].partition(".")[0] == library:
            found.append(match[0])
    return list(dict.fromkeys(found)) or [f"import {library}"]


def _sources(story: Story, failures: list[Failure]) -> list[str]:
    """A line that crashes never finishes, so it is known only from its failure."""
    return [*(site.source for site in story.sites if site.imports), *(failure.step for failure in failures)]


def as_written(fix: Fix, story: Story, failures: list[Failure]) -> Fix:
    """A fix that only reorders imports, with each one as the program has it."""
    matches = [re.fullmatch(r"import (\w+)", line) for line in (fix.code or "").splitlines()]
    if not failures or not matches or not all(matches):
        return fix
    lines = [line for match in matches if match for line in _statements(_sources(story, failures), match[1])]
    return replace(fix, code="\n".join(lines))


def _smallest_set(importer: Importer, earlier: dict[str, list[str]], last: list[str]) -> dict[str, list[str]]:
    """Drops each earlier library that the failure does not need."""
    needed = earlier
    for name in earlier:
        rest = {other: statements for other, statements in needed.items() if other != name}
        if rest and not importer.works(*rest.values(), last):
            needed = rest
    return needed


def settled(failure: Failure, story: Story, importer: Importer, progress: Progress) -> Failure | None:
    """None for an import that raises by itself too: that is a broken installation, and no interference."""
    if failure.context != "program" or not failure.library:
        return failure
    order = list(dict.fromkeys([*story.used, failure.library]))
    others = [name for name in order if name != failure.library]
    # Nearly every library imports NumPy, so it has no place of its own in the order.
    suspects = [name for name in order if name == failure.library or name != "numpy" or len(others) == 1]
    unproved = None if failure.kind == "error" else replace(failure, libraries=suspects)
    if not others or not _IMPORT.match(failure.step):
        return unproved
    progress.status(f"importing {failure.library} alone and with the others")
    sources = _sources(story, [failure])
    own = _statements(sources, failure.library)
    earlier = {name: _statements(sources, name) for name in others if name in story.imported}
    if not importer.works(own):
        return None if failure.kind == "error" else failure
    if importer.works(*earlier.values(), own):
        return unproved
    needed = _smallest_set(importer, earlier, own)
    return replace(
        failure,
        context="together",
        libraries=[*needed, failure.library],
        working_order=[failure.library, *needed] if importer.works(own, *needed.values()) else None,
        orders_tried=2,
        evidence=[f"`{own[-1]}` works in a process of its own"],
    )
