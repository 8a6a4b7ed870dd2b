"""Completes the observer's pools with what samples of native code show from outside."""

import os

from msgspec.structs import replace

from ...inventory.binaries import is_platform_code
from ...model.watch import Pool
from ...watch import from_outside
from ...watch.code import code_of, library_run_by
from ...watch.libraries import Libraries
from ...watch.sampler import Key, Sample
from .execution import Outcome
from .journal import Journal

PYTHON = "<python>"  # the origin of a thread that runs Python code


def origins_of(journal: Journal) -> dict[int, str]:
    """Return, by thread, the shared object that it began in."""
    origins = {tid: event.name for event in journal.all("origin") for tid in event.tids}
    return origins | {tid: PYTHON for event in journal.all("python") for tid in event.tids}


class SampledPools:
    def __init__(
        self, outcome: Outcome, libraries: Libraries, pools: list[Pool], members: dict[Key, int]
    ) -> None:
        self._outcome, self._libraries = outcome, libraries
        self.pools, self.members = list(pools), dict(members)
        self.programs = self._add_programs()  # by process that is no Python, its library
        sampled = self._add_guests() | self.members
        self.code = code_of(self._samples_of_work(), sampled, libraries)
        self.pools = [self._with_true_owner(*numbered) for numbered in enumerate(self.pools)]

    def _add_programs(self) -> dict[int, str]:
        """Add the busy children that are no Python, each as a library with its pools."""
        watcher, pythons = (
            self._outcome.watcher,
            {journal.pid for journal in self._outcome.journals},
        )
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
                programs[pid] = self._libraries.add_program(path, objects)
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
        for journal in self._outcome.journals:
            began_in = {tid: event.name for event in journal.all("origin") for tid in event.tids}
            for event in journal.all("python"):
                for tid in event.tids:
                    owner = self._libraries.of_code(event.name or began_in.get(tid, ""))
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
        for look in self._outcome.watcher.looks:
            middle = look.at + look.seconds / 2
            pids = {sample.thread[0] for sample in look.samples}
            own = [journal for journal in self._outcome.journals if journal.pid in pids]
            importing = {journal.pid for journal in own if journal.is_importing(middle)}
            samples += [sample for sample in look.samples if sample.thread[0] not in importing]
        return samples

    def _with_true_owner(self, number: int, pool: Pool) -> Pool:
        """A pool belongs to the library whose code it runs, and not to a package above that."""
        ran = {code.library for code in self.code if code.pool == number}
        if not pool.owner or pool.owner in ran:
            return pool
        owner = library_run_by(self.code, number)
        if not self._libraries.starts_threads(pool.owner):
            owner = owner or library_run_by(self.code, number, "spin") or self._maker_of(number)
        return replace(pool, owner=owner or pool.owner)

    def _maker_of(self, number: int) -> str | None:
        """Return the library in whose shared object the threads of a pool began."""
        for journal in self._outcome.journals:
            for tid, path in origins_of(journal).items():
                if self.members.get((journal.pid, tid)) == number:
                    return self._libraries.of_code(path)
        return None
