"""Adds up the journals of one run: who loaded what, who started threads, whose a step is."""

import linecache
import os
import re

from msgspec.structs import replace

from ...inventory.catalog import built_in
from ...inventory.packages import Packages
from ...model.base import Location
from ...model.watch import Pool
from ...watch.libraries import Libraries
from ...watch.watcher import Key
from ...words import cpu_list, stem
from .estimates import ASKS_FOR, USERS_TOOLS, Estimates
from .execution import Outcome
from .journal import Event, Journal, Place, Step
from .quoting import start_of_quote, without_source
from .sampled_pools import PYTHON, SampledPools, origins_of

_CELL = re.compile(r"(.*)#(\d+)")
_INSTALLED = re.compile(r"-packages[/\\](\w+)")


def is_import(source: str) -> bool:
    return source.startswith(("import ", "from "))


def location(place: Place) -> Location:
    """Return a place as the user would write it, relative to the working folder if under it."""
    path = place[0].removeprefix(os.path.join(os.getcwd(), ""))
    cell = _CELL.fullmatch(path)
    return Location(cell[1], place[1], int(cell[2])) if cell else Location(path, place[1])


def place_of(where: Location) -> Place:
    path = where.file if where.file in ("<command>", "notebook") else os.path.abspath(where.file)
    if where.cell:
        path += f"#{where.cell}"
    return path, where.line


class Attribution:
    def __init__(self, outcome: Outcome, packages: Packages) -> None:
        self.outcome, self.packages = outcome, packages
        self.journals = outcome.journals
        self.imports = self._events("import")
        self.imported = list(dict.fromkeys(event.name for event in self.imports))  # in order
        self.libraries = Libraries(packages, self._parts())
        self.estimates = Estimates(self.libraries)
        self._opened: dict[Place | None, str] = {}  # the lines that open a shared object themselves
        for event in self._events("objects"):
            self._add_objects(event)
        self._starts: dict[str, Place] = {}  # by a frame's file name, where its first line is
        self._texts: dict[str, str] = {}  # by path, the source that is in no file
        for event in self._events("file"):
            self._add_file(event)
        self.files = {name: path for name, (path, _) in self._starts.items()}  # the user's
        installed = map(_INSTALLED.search, self.files.values())
        self.applications = [match[1] for match in installed if match]
        self.pools: list[Pool] = []
        self.members: dict[Key, int] = {}  # by thread, its pool
        self._origins = {journal: origins_of(journal) for journal in self.journals}
        for journal in self.journals:
            self._add_pools(journal)
        sampled = SampledPools(outcome, self.libraries, self.pools, self.members)
        self.pools, self.members = sampled.pools, sampled.members
        self.programs, self.code = sampled.programs, sampled.code

    def _events(self, kind: str) -> list[Event]:
        return [event for journal in self.journals for event in journal.all(kind)]

    def _parts(self) -> dict[str, str]:
        """Return the packages that are only a part of the one that imports them, with that one."""
        parts = {}
        for event in self.imports:
            for importer in event.step.chain:
                if event.name.startswith(importer) and event.name not in built_in():
                    parts[event.name] = importer
        return parts

    def _add_file(self, event: Event) -> None:
        if event.place:
            self._starts[event.name] = event.place
            if event.message:
                self._texts[event.place[0]] = event.message

    def users_place(self, file: str, line: int) -> Place | None:
        """Return the place of a frame's own file name and line, if the file is the user's."""
        start = self._starts.get(file) or self._starts.get(os.path.abspath(file))
        if not start:
            return None
        path, first_line = start
        return path, first_line + line - 1

    def source_lines(self, path: str) -> list[str]:
        return self._texts[path].split("\n") if path in self._texts else linecache.getlines(path)

    def source_at(self, place: Place | None) -> str:
        if not place:
            return "the program"
        lines = self.source_lines(place[0])[: place[1]]
        return " ".join(line.strip() for line in lines[start_of_quote(lines) :])[:200]

    def errors(self) -> str:
        """Return the end of what the program printed to stderr, without echoes of its source."""
        source = (line for path in set(self.files.values()) for line in self.source_lines(path))
        return without_source(self.outcome.errors[-16384:], source)

    def since_start(self, at: float) -> float:
        return round(at - self.outcome.watcher.began, 4)

    def step_of_objects(self, event: Event) -> Step:
        return self.estimates.of_change(event.step, "objects")

    def steps_of_threads(self, journal: Journal, event: Event) -> list[tuple[Step, list[int]]]:
        """Split the threads of one sample by the steps that started them."""
        origins = self._origins[journal]
        by_origin: dict[str, list[int]] = {}
        for tid in event.tids:
            origin = origins.get(tid, "")
            if origin != PYTHON:
                group = origin if event.step.estimated else ""
                by_origin.setdefault(group, []).append(tid)
        return [
            (self.estimates.of_threads(event.step, origin), tids)
            for origin, tids in by_origin.items()
        ]

    def _add_objects(self, event: Event) -> None:
        step = self.step_of_objects(event)
        if not step.chain and step.place:
            opened = self._opened_by(step, [found.path for found in event.objects])
            if opened:
                self._opened.setdefault(step.place, opened[0])
        for found in event.objects:
            self.libraries.add(found, self._neighbour_of(found.path, step) or self.owner(step))

    def _neighbour_of(self, path: str, step: Step) -> str | None:
        """Of a line's libraries, return the one that has its files where a new object lies."""
        for name in [] if step.chain else self.libraries.names(step.libraries):
            folders = {os.path.dirname(found.path) for found in self.libraries.objects(name)}
            if os.path.dirname(path) in folders:
                return name
        return None

    def _opened_by(self, step: Step, paths: list[str]) -> list[str]:
        """Return the libraries that a line may have opened itself, the likeliest first."""
        named = self.libraries.names([path for path in paths if stem(path) in step.source])
        if named or step.libraries or not ASKS_FOR["objects"].search(step.source):
            return named
        return sorted(self.libraries.names(paths), key=lambda name: name not in built_in())

    def _add_pools(self, journal: Journal) -> None:
        numbers: dict[Pool, int] = {}
        for event in journal.all("threads"):
            for step, tids in self.steps_of_threads(journal, event):
                if self.owner(step):
                    self._add_threads(journal.pid, event, step, tids, numbers)

    def _add_threads(
        self, pid: int, event: Event, step: Step, tids: list[int], numbers: dict[Pool, int]
    ) -> None:
        """Put new threads in a pool. `numbers` has the process's pools so far, without their sizes.

        A line that starts threads again and again has one pool, unless the earlier ones live on.
        """
        pool = Pool(
            pid=pid,
            size=0,
            step=self.label(step),
            owner=self.owner(step),
            location=step.place and location(step.place),
            at_import=bool(step.chain),
            mask=cpu_list(event.mask),
        )
        living = {self.members.get((pid, tid)) for tid in event.alive}
        if pool not in numbers or (not step.chain and numbers[pool] in living):
            numbers[pool] = len(self.pools)
            self.pools.append(replace(pool, size=len(tids), started=self.since_start(event.at)))
        for tid in tids:
            self.members[pid, tid] = numbers[pool]

    def owner(self, step: Step) -> str | None:
        """Return the innermost import or else a library of the line, first one that has threads."""
        if not step.chain and step.place in self._opened:
            return self._opened[step.place]
        names = self.libraries.names(step.chain[-1:] or step.libraries)
        if not names:
            return None
        owner = names[0]
        if len(names) > 1:
            owner = next(filter(self._deals_in_threads, names), owner)
        return owner if step.chain or owner not in USERS_TOOLS else None

    def _deals_in_threads(self, name: str) -> bool:
        return self.libraries.starts_threads(name) or name in USERS_TOOLS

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
        direct = []
        for event in self.imports:
            if event.step.place and not event.step.chain:
                direct.append(event.name)
        names = dict.fromkeys([*direct, *self._opened.values()])
        return [name for name in names if self.libraries.is_native(name)]
