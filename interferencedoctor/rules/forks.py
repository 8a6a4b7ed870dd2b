"""Remedies that keep a pool from being forked. They follow whoever forks: multiprocessing, a server, or the program."""

import re
from collections.abc import Iterator

from ..model.record import Record
from ..model.scenario import Remedy

_GUARD = 'the main module then needs an `if __name__ == "__main__":` guard'
# A program may set a start method itself, or ask for `fork` by name.
_SPAWN = """import multiprocessing
spawn = multiprocessing.get_context("spawn")
multiprocessing.set_start_method("spawn", force=True)
multiprocessing.get_context = lambda method=None: spawn
multiprocessing.set_start_method = lambda method, force=False: None"""
_SERIAL_CHILDREN = """import ctypes, os
def one_openmp_thread():
    with open("/proc/self/maps") as maps:
        for path in {line.split(None, 5)[-1].strip() for line in maps if "/libgomp" in line}:
            ctypes.CDLL(path).omp_set_num_threads(1)
os.register_at_fork(after_in_child=one_openmp_thread)"""
_SERVERS = re.compile(r"gunicorn|uwsgi|celery")


def forkers(record: Record) -> set[str]:
    """Seen from outside, only the command tells."""
    known = (
        {each.forked_by for each in record.watch.processes if each.forked_by}
        if record.watch
        else set()
    )
    if known or record.command in ("run", "bisect"):
        return known
    return set(_SERVERS.findall(" ".join(record.program.command) if record.program else "")) or {
        "multiprocessing"
    }


def other_starts(record: Record) -> Iterator[Remedy]:
    if "multiprocessing" in forkers(record):
        is_named = record.watch and any(each.fork_named for each in record.watch.processes)
        by_hand = 'or change "fork" to "spawn" where the program asks for it; ' if is_named else ""
        yield Remedy(first=_SPAWN, label="spawn every child", note=by_hand + _GUARD)
    for word in record.program.command if record.program and forkers(record) else ():
        if re.fullmatch(r"--preload(-app)?", word):
            yield Remedy(
                dropped=[word],
                note=f"drop {word} from the command, so that each worker loads for itself",
            )


def serial_children() -> Remedy:
    """A team of one waits for nobody. Unlike another start method, it asks nothing of the program."""
    return Remedy(first=_SERIAL_CHILDREN, label="one OpenMP thread in each forked child")


def advice(record: Record) -> list[str]:
    """Where no remedy can reach the fork."""
    if any(other_starts(record)):
        return []
    return ["Make that call after the fork, in each child. In a server, turn preloading off."]
