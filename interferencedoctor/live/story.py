"""What the journals of one run add up to: who loaded what, who started which threads, and who changed what."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ..host.binaries import stem
from ..host.catalog import built_in
from ..host.packages import Packages
from ..model.base import Location
from .execution import Outcome
from .journal import Event, Journal, Place, Site, Step
from .libraries import Libraries

# These do to the process exactly what the line tells them to.
_USERS_TOOLS = {"psutil", "threadpoolctl", "dotenv"}


def location(place: Place) -> Location:
    """Relative to the working folder where the file is under it, as the user would write it."""
    prefix = os.path.join(os.getcwd(), "")
    return Location(place[0].removeprefix(prefix), place[1])


@dataclass(frozen=True)
class Pool:
    """Threads that one step of one library started."""

    owner: str | None
    step: str
    place: Place | None = None
    at_import: bool = False

    def __str__(self) -> str:
        where = f" (line {self.place[1]})" if self.place else ""
        return f"{self.owner}: {self.step}{where}" if self.owner else self.step + where


@dataclass(frozen=True)
class Birth:
    pool: Pool
    at: float
    tids: list[int]
    mask: frozenset[int]  # the creator's


class Story:
    def __init__(self, outcome: Outcome, packages: Packages) -> None:
        self.outcome = outcome
        self.journals = outcome.journals
        self._imports = [event for journal in self.journals for event in journal.all("import")]
        self.imported = list(dict.fromkeys(event.name for event in self._imports))  # libraries, in order
        parts = {each.name: name for each in self._imports for name in each.step.chain if each.name.startswith(name)}
        self.libraries = Libraries(packages, {part: name for part, name in parts.items() if part not in built_in()})
        self._opened: dict[Place | None, str] = {}  # the lines that open a shared object themselves
        for event in (event for journal in self.journals for event in journal.all("objects")):
            self._add_objects(event)
        self.files = {event.name for journal in self.journals for event in journal.all("file")}  # the user's
        self.births = {journal.pid: self._births(journal) for journal in self.journals}
        self.pools = {
            (pid, tid): each.pool for pid, births in self.births.items() for each in births for tid in each.tids
        }

    def _add_objects(self, event: Event) -> None:
        step = event.step
        if not step.chain and step.place:
            paths = [each.path for each in event.objects]
            named = self.libraries.names([path for path in paths if stem(path) in step.source])
            if not named and not step.libraries and re.search("CDLL|LoadLibrary|dlopen", step.source):
                named = sorted(self.libraries.names(paths), key=lambda name: name not in self.libraries.probes())
            if named:
                self._opened.setdefault(step.place, named[0])
        for found in event.objects:
            self.libraries.add(found, self.owner(step))

    def owner(self, step: Step) -> str | None:
        """The innermost import; else, of the libraries on the line, one that deals in threads."""
        names = self.libraries.names(step.chain[-1:] or step.libraries)
        if not step.chain and step.place in self._opened:
            return self._opened[step.place]
        if len(names) > 1:
            names.sort(key=lambda name: not self.libraries.starts_threads(name) and name not in _USERS_TOOLS)
        return names[0] if names and (step.chain or names[0] not in _USERS_TOOLS) else None

    def label(self, step: Step) -> str:
        """`import X` where that is what happened, so that a fix can be put around it."""
        if step.chain and (not step.source or re.match(r"(import|from) ", step.source)):
            return f"import {step.chain[0]}"
        return step.source

    def _births(self, journal: Journal) -> list[Birth]:
        python = {tid for event in journal.all("python") for tid in event.tids}
        return [
            Birth(Pool(owner, self.label(step), step.place, bool(step.chain)), event.at, tids, frozenset(event.mask))
            for event in journal.all("threads")
            if (tids := [tid for tid in event.tids if tid not in python])
            for step, owner in [(event.step, self.owner(event.step))]
            if owner
        ]

    def library(self, site: Site) -> str | None:
        return next(iter(self.libraries.names(site.libraries)), None)

    def journal(self, pid: int) -> Journal | None:
        return next((each for each in reversed(self.journals) if each.pid == pid), None)

    def heirs(self, journal: Journal, since: float) -> list[Journal]:
        """A process, and the descendants that it started after that time."""
        found = [journal]
        for other in self.journals:
            if other.start.at > since and other not in found and other.start.parent in {each.pid for each in found}:
                found.append(other)
        return found

    @property
    def used(self) -> list[str]:
        """The native libraries that the user's own lines brought in, in order."""
        direct = [event.name for event in self._imports if not event.step.chain]
        return [name for name in dict.fromkeys([*direct, *self._opened.values()]) if self.libraries.is_native(name)]

    @property
    def sites(self) -> list[Site]:
        return [site for journal in self.journals for site in journal.sites]


def workload(site: Site) -> str:
    return site.call or site.source[:60]
