"""The files that the processes of a run loaded, and how two runs differ in them."""

import os

from ...inventory import owners
from ...inventory.load_errors import Process
from ...inventory.packages import Packages
from ...model.loading import Swap
from ...words import stem
from .attribution import Attribution
from .journal import Journal, Python

_MOST_SWAPS = 8


def _lineage(run: Attribution, pid: int) -> list[Journal]:
    """Return the journal of a process, after those of the processes that it was forked from."""
    latest = {journal.pid: journal for journal in run.journals}
    journals = [latest.pop(pid)] if pid in latest else []
    while journals and journals[0].start.forked and journals[0].start.parent in latest:
        journals.insert(0, latest.pop(journals[0].start.parent))
    return journals


def process_of(run: Attribution, pid: int) -> Process:
    journals = _lineage(run, pid)
    python = (journals[0].start.python if journals else None) or Python()
    loaded: dict[str, str | None] = {}
    for journal in journals:
        for event in journal.all("objects"):
            step = run.step_of_objects(event)
            loader = step.chain[0] if step.chain else run.owner(step)
            loaded |= {found.path: loader for found in event.objects}
    prefixes = python.prefix, python.base_prefix
    folders = tuple(
        one for journal in journals for event in journal.events for one in event.folders
    )
    return Process(python.program, python.variables, loaded, prefixes, run.packages, folders)


def paths_in(run: Attribution) -> list[str]:
    events = [event for journal in run.journals for event in journal.all("objects")]
    return list(dict.fromkeys(found.path for event in events for found in event.objects))


def swaps(failing: list[str], cured: list[str], packages: Packages) -> list[Swap]:
    """Compare two runs. A cured one gets further, so what only that loads says nothing."""
    new = {stem(path).lower(): path for path in cured if path not in failing}
    gone = [path for path in failing if path not in cured and os.path.isfile(path)]
    gone.sort(key=lambda path: stem(path).lower() not in new)
    found = []
    for path in gone[:_MOST_SWAPS]:
        other = new.get(stem(path).lower())
        after = owners.describe(other, packages) if other else None
        before = owners.describe(path, packages)
        if not (after and after.version and after.version == before.version):
            found.append(Swap(before, after))
    return found
