"""Candidates that keep a pool from being forked, for whoever forks."""

import re
from collections.abc import Iterator

from ..interventions import DropArgument, RunFirst, SpawnChildren, Variant
from ..model.record import Record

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


def serial_children() -> Variant:
    """A team of one waits for nobody. Unlike spawning, it asks nothing of the program."""
    return (RunFirst(code=_SERIAL_CHILDREN, label="one OpenMP thread in each forked child"),)


def advice(record: Record) -> list[str]:
    """For where no intervention can reach the fork."""
    if any(other_starts(record)):
        return []
    return ["Make that call after the fork, in each child. In a server, turn preloading off."]
