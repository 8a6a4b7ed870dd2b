"""Candidates that keep a pool from being forked, for whoever forks."""

import re
from collections.abc import Iterator, Sequence

from ..interventions import DropArgument, RunFirst, SetVariable, SpawnChildren, Variant
from ..interventions.variants import marked
from ..model.failure import Failure
from ..model.host import Library
from ..model.record import Record
from ..model.watch import Watch
from .knobs import FORK_WORDS, Knobs, has_word

_GUARD = 'the main module then needs an `if __name__ == "__main__":` guard'
_SERIAL_CHILDREN = """import ctypes, os
def one_openmp_thread():
    with open("/proc/self/maps") as maps:
        for path in {line.split(None, 5)[-1].strip() for line in maps if "/libgomp" in line}:
            ctypes.CDLL(path).omp_set_num_threads(1)
os.register_at_fork(after_in_child=one_openmp_thread)"""
_SERVERS = re.compile(r"gunicorn|uwsgi|celery")


def _command(record: Record) -> list[str]:
    return record.program.command if record.program else []


def forkers(record: Record) -> set[str]:
    """Return the packages that fork. Seen from outside, only the command tells."""
    processes = record.watch.processes if record.watch else []
    known = {process.forked_by for process in processes if process.forked_by}
    if known or record.command in ("run", "bisect"):
        return known
    return set(_SERVERS.findall(" ".join(_command(record)))) or {"multiprocessing"}


def other_starts(record: Record) -> Iterator[Variant]:
    if "multiprocessing" in forkers(record):
        note = _GUARD
        if record.watch and any(process.fork_named for process in record.watch.processes):
            note = f'or change "fork" to "spawn" where the program asks for it; {note}'
        yield (SpawnChildren(note=note),)
    for word in _command(record):
        if forkers(record) and re.fullmatch(r"--preload(-app)?", word):
            note = f"drop {word} from the command, so that each worker loads for itself"
            yield (DropArgument(argument=word, note=note),)


def _has_forked(record: Record) -> bool:
    return any(process.forked for process in (record.watch or Watch()).processes)


def supports(record: Record, libraries: Sequence[Library]) -> Iterator[Variant]:
    """Yield each library's own support for forks, if the program has forked.

    The failure need not be a child's: a pool hands a child's exception on to the parent.
    """
    for library in libraries if _has_forked(record) else ():
        for variant in Knobs(record, [library.name]).fork_support():
            yield marked(variant, owner=library.name)


def supported_library(record: Record, cures: Sequence[Variant]) -> str | None:
    """Return the library whose support for forks is a cure."""
    for cure in cures if _has_forked(record) else ():
        if isinstance(cure[-1], SetVariable) and has_word(cure[-1].variable, FORK_WORDS):
            return cure[-1].owner
    return None


def whereabouts(watch: Watch, failure: Failure) -> Iterator[str]:
    """Say where the fork was, and where the failure came. A child inherits its parent's stack."""
    failed = watch.process(failure.pid)
    children = [other for other in watch.processes if other.forked and other.parent == failed.pid]
    child = failed if failed.forked or not children else children[-1]
    if child.forked_at:
        yield f"{child.forked_at} forked: {child.fork_source}"
    if not failure.location or failure.location == child.forked_at:
        return
    if failed.forked:
        yield f"The child got no further than {failure.location}: {failure.step}"
    else:
        yield f"The parent then failed at {failure.location}: {failure.step}"


def serial_children() -> Variant:
    """A team of one waits for nobody. Unlike spawning, it asks nothing of the program."""
    return (RunFirst(code=_SERIAL_CHILDREN, label="one OpenMP thread in each forked child"),)


def advice(record: Record) -> list[str]:
    """For where no intervention can reach the fork."""
    if any(other_starts(record)):
        return []
    return ["Make that call after the fork, in each child. In a server, turn preloading off."]
