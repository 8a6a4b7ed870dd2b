"""What the journals of one run add up to: who loaded what, who started which threads, and whose a step is."""

import linecache
import os
import re

from msgspec.structs import replace

from ...inventory.binaries import stem
from ...inventory.catalog import built_in
from ...inventory.packages import Packages
from ...model.base import Location
from ...model.watch import Pool
from ...watch.libraries import Libraries
from ...watch.watcher import Key
from ...words import cpu_list
from .estimates import USERS_TOOLS, Estimates
from .execution import Outcome
from .journal import Event, Journal, Place, Step
from .quoting import start_of_quote, without_source

_PYTHON = "<python>"
_CELL = re.compile(r"(.*)#(\d+)")
_INSTALLED = re.compile(r"-packages[/\\](\w+)")


def is_import(source: str) -> bool:
    return source.startswith(("import ", "from "))


def location(place: Place) -> Location:
    """Relative to the working folder where the file is under it, as the user would write it."""
    path = place[0].removeprefix(os.path.join(os.getcwd(), ""))
    cell = _CELL.fullmatch(path)
    return Location(cell[1], place[1], int(cell[2])) if cell else Location(path, place[1])


def place_of(where: Location) -> Place:
    path = where.file if where.file in ("<command>", "notebook") else os.path.abspath(where.file)
    return f"{path}#{where.cell}" if where.cell else path, where.line


def _origins(journal: Journal) -> dict[int, str]:
    """By thread, the shared object that it began in."""
    origins = {tid: event.name for event in journal.all("origin") for tid in event.tids}
    return origins | {tid: _PYTHON for event in journal.all("python") for tid in event.tids}


class Attribution:
    def __init__(self, outcome: Outcome, packages: Packages) -> None:
        self.outcome, self.journals = outcome, outcome.journals
        self._imports = self._events("import")
        self.imported = list(
            dict.fromkeys(event.name for event in self._imports)
        )  # libraries, in order
        parts = {
            each.name: name
            for each in self._imports
            for name in each.step.chain
            if each.name.startswith(name)
        }
        self.libraries = Libraries(
            packages, {part: name for part, name in parts.items() if part not in built_in()}
        )
        self.estimates = Estimates(self.libraries)
        self._opened: dict[Place | None, str] = {}  # the lines that open a shared object themselves
        for event in self._events("objects"):
            self._add_objects(event)
        self._files = {event.name: event for event in self._events("file") if event.place}
        self.files = {
            name: each.place[0] for name, each in self._files.items() if each.place
        }  # the user's
        self._texts = {
            each.place[0]: each.message
            for each in self._events("file")
            if each.place and each.message
        }
        self.applications = [
            found[1] for found in map(_INSTALLED.search, self.files.values()) if found
        ]
        self.pools: list[Pool] = []
        self.members: dict[Key, int] = {}  # by thread, its pool
        self._origins = {journal: _origins(journal) for journal in self.journals}
        for journal in self.journals:
            self._add_pools(journal)

    def _events(self, kind: str) -> list[Event]:
        return [event for journal in self.journals for event in journal.all(kind)]

    def users_place(self, file: str, line: int) -> Place | None:
        """For a frame's own file name and line."""
        event = self._files.get(file) or self._files.get(os.path.abspath(file))
        return (event.place[0], event.place[1] + line - 1) if event and event.place else None

    def source_lines(self, path: str) -> list[str]:
        return self._texts[path].split("\n") if path in self._texts else linecache.getlines(path)

    def source_at(self, place: Place | None) -> str:
        if not place:
            return "the program"
        lines = self.source_lines(place[0])[: place[1]]
        return " ".join(line.strip() for line in lines[start_of_quote(lines) :])[:200]

    def errors(self) -> str:
        """The end of what the program printed there."""
        source = (line for path in set(self.files.values()) for line in self.source_lines(path))
        return without_source(self.outcome.errors[-16384:], source)

    def since_start(self, at: float) -> float:
        return round(at - self.outcome.watcher.began, 4)

    def step_of_objects(self, event: Event) -> Step:
        return self.estimates.of_change(event.step, "objects")

    def steps_of_threads(self, journal: Journal, event: Event) -> list[tuple[Step, list[int]]]:
        """Threads that were found in one sample may have been started by several lines."""
        origins = self._origins[journal]
        by_origin: dict[str, list[int]] = {}
        for tid in event.tids:
            if origins.get(tid) != _PYTHON:
                by_origin.setdefault(
                    origins.get(tid, "") if event.step.estimated else "", []
                ).append(tid)
        return [
            (self.estimates.of_threads(event.step, origin), tids)
            for origin, tids in by_origin.items()
        ]

    def _add_objects(self, event: Event) -> None:
        step = self.step_of_objects(event)
        if not step.chain and step.place:
            paths = [each.path for each in event.objects]
            named = self.libraries.names([path for path in paths if stem(path) in step.source])
            if (
                not named
                and not step.libraries
                and re.search("CDLL|LoadLibrary|dlopen", step.source)
            ):
                named = sorted(self.libraries.names(paths), key=lambda name: name not in built_in())
            if named:
                self._opened.setdefault(step.place, named[0])
        for found in event.objects:
            self.libraries.add(found, self.owner(step))

    def _add_pools(self, journal: Journal) -> None:
        """A line that starts threads again and again has one pool, unless the earlier ones are still there."""
        numbers: dict[Pool, int] = {}
        births = [
            (event, *birth)
            for event in journal.all("threads")
            for birth in self.steps_of_threads(journal, event)
        ]
        for event, step, tids in births:
            if not self.owner(step):
                continue
            pool = Pool(
                pid=journal.pid,
                size=len(tids),
                step=self.label(step),
                owner=self.owner(step),
                location=step.place and location(step.place),
                at_import=bool(step.chain),
                mask=cpu_list(event.mask),
            )
            number = numbers.get(replace(pool, size=0), -1)
            if number < 0 or (
                not step.chain
                and number in (self.members.get((journal.pid, tid)) for tid in event.alive)
            ):
                number = numbers[replace(pool, size=0)] = len(self.pools)
                self.pools.append(replace(pool, started=self.since_start(event.at)))
            self.members |= {(journal.pid, tid): number for tid in tids}

    def owner(self, step: Step) -> str | None:
        """The innermost import; else, of the libraries on the line, one that deals in threads."""
        if not step.chain and step.place in self._opened:
            return self._opened[step.place]
        names = self.libraries.names(step.chain[-1:] or step.libraries)
        if len(names) > 1:
            names.sort(
                key=lambda name: not self.libraries.starts_threads(name) and name not in USERS_TOOLS
            )
        return names[0] if names and (step.chain or names[0] not in USERS_TOOLS) else None

    def imported_by(self, step: Step) -> str | None:
        """Return the module, if the step is an import that a fix can be put around."""
        if step.chain and (not step.source or is_import(step.source)):
            return step.chain[0]
        return None

    def label(self, step: Step) -> str:
        module = self.imported_by(step)
        return f"import {module}" if module else step.source

    @property
    def used(self) -> list[str]:
        """The native libraries that the user's own lines brought in, in order."""
        direct = [
            event.name for event in self._imports if event.step.place and not event.step.chain
        ]
        return [
            name
            for name in dict.fromkeys([*direct, *self._opened.values()])
            if self.libraries.is_native(name)
        ]
