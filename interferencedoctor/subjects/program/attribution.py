"""Adds up the journals of one run: who loaded what, who started threads, whose a step is."""

import linecache
import os
import re

from msgspec.structs import replace

from ...inventory.binaries import is_platform_code
from ...inventory.catalog import built_in
from ...inventory.packages import Packages
from ...model.base import Location
from ...model.watch import Pool
from ...watch import from_outside
from ...watch.code import code_of, library_run_by
from ...watch.libraries import Libraries
from ...watch.sampler import Sample
from ...watch.watcher import Key
from ...words import cpu_list, stem
from .estimates import ASKS_FOR, USERS_TOOLS, Estimates
from .execution import Outcome
from .journal import Event, Journal, Place, Step
from .quoting import start_of_quote, without_source

_PYTHON = "<python>"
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


def _origins(journal: Journal) -> dict[int, str]:
    """Return, by thread, the shared object that it began in."""
    origins = {tid: event.name for event in journal.all("origin") for tid in event.tids}
    return origins | {tid: _PYTHON for event in journal.all("python") for tid in event.tids}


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
        self._origins = {journal: _origins(journal) for journal in self.journals}
        for journal in self.journals:
            self._add_pools(journal)
        self.programs = self._add_programs()  # by process that is no Python, its library
        sampled = self._add_guests() | self.members
        self.code = code_of(self._samples_of_work(), sampled, self.libraries)
        self.pools = [self._with_true_owner(*numbered) for numbered in enumerate(self.pools)]

    def _add_programs(self) -> dict[int, str]:
        """Add the busy children that are no Python, each as a library with its pools."""
        watcher, pythons = self.outcome.watcher, {journal.pid for journal in self.journals}
        programs: dict[int, str] = {}
        if not watcher.sampler or not pythons:
            return programs
        for pid, (_, path) in watcher.programs.items():
            if pid not in pythons and path:
                paths = dict.fromkeys(one.path for one in watcher.sampler.mappings.get(pid, []))
                files = [
                    file for file in paths if os.path.isabs(file) and not is_platform_code(file)
                ]
                objects = map(from_outside.shared_object, files)
                programs[pid] = self.libraries.add_program(path, objects)
        others = {key for key in watcher.lives if key[0] not in programs}
        pools, members = from_outside.pools(watcher, others)
        self.members |= {key: len(self.pools) + number for key, number in members.items()}
        self.pools += [replace(pool, owner=programs[pool.pid]) for pool in pools]
        return programs

    def _add_guests(self) -> dict[Key, int]:
        """Make pools of the native threads that run Python code, and return their members.

        Their load stays that of callers, since they may call other libraries as Python's own do.
        """
        guests: dict[tuple[int, str], list[int]] = {}
        for journal in self.journals:
            began_in = {tid: event.name for event in journal.all("origin") for tid in event.tids}
            for event in journal.all("python"):
                for tid in event.tids:
                    owner = self.libraries.of_code(event.name or began_in.get(tid, ""))
                    if owner and (journal.pid, tid) not in self.members:
                        guests.setdefault((journal.pid, owner), []).append(tid)
        members: dict[Key, int] = {}
        for (pid, owner), tids in guests.items():
            members |= {(pid, tid): len(self.pools) for tid in tids}
            self.pools.append(Pool(pid=pid, size=len(tids), step="calls into Python", owner=owner))
        return members

    def _samples_of_work(self) -> list[Sample]:
        """Return the samples of the looks in whose middle their process imported no library."""
        samples = []
        for look in self.outcome.watcher.looks:
            middle = look.at + look.seconds / 2
            pids = {sample.thread[0] for sample in look.samples}
            own = [journal for journal in self.journals if journal.pid in pids]
            importing = {journal.pid for journal in own if journal.is_importing(middle)}
            samples += [sample for sample in look.samples if sample.thread[0] not in importing]
        return samples

    def _with_true_owner(self, number: int, pool: Pool) -> Pool:
        """A pool belongs to the library whose code it runs, and not to a package above that."""
        ran = {code.library for code in self.code if code.pool == number}
        if not pool.owner or pool.owner in ran:
            return pool
        owner = library_run_by(self.code, number)
        if not self.libraries.starts_threads(pool.owner):
            owner = owner or library_run_by(self.code, number, "spin") or self._maker_of(number)
        return replace(pool, owner=owner or pool.owner)

    def _maker_of(self, number: int) -> str | None:
        """Return the library in whose shared object the threads of a pool began."""
        for journal, origins in self._origins.items():
            for tid, path in origins.items():
                if self.members.get((journal.pid, tid)) == number:
                    return self.libraries.of_code(path)
        return None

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
            if origin != _PYTHON:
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
            self.libraries.add(found, self.owner(step))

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
