"""Tells the runtimes and the pools of a process that has no observer inside."""

import os
import re
from collections.abc import Container

from msgspec.structs import replace

from ..model.watch import Pool
from ..subjects.workers.worker import SharedObject
from ..words import stem
from .watcher import Key, Watcher

# From outside, only its name tells a runtime.
_RUNTIMES = {
    "gomp": "libgomp",
    "kmp": "libi?omp",
    "openblas": "lib(scipy_)?openblas",
    "mkl": "libmkl_rt",
    "blis": "libblis",
    "tbb": r"libtbb$",
}
_BLAS_KINDS = ("openblas", "mkl", "blis")
_SAME_BIRTH = 0.025  # seconds


def shared_object(path: str) -> SharedObject:
    for kind, pattern in _RUNTIMES.items():
        if re.match(pattern, stem(path)):
            blas = f"{kind} ({os.path.basename(path)})" if kind in _BLAS_KINDS else None
            return SharedObject(path, kind, blas)
    return SharedObject(path, None, None)


def pools(watcher: Watcher, callers: Container[Key]) -> tuple[list[Pool], dict[Key, int]]:
    """Take threads of one name that were born together for a pool, but for the `callers`.

    Return the pools, and the index of each thread's pool.
    """
    found: list[Pool] = []
    members = {}
    # By process and name: when the latest such thread was born, and the index of its pool.
    latest: dict[tuple[int, str], tuple[float, int]] = {}
    for pid, tid in sorted(watcher.lives, key=lambda key: watcher.lives[key].total.started):
        if tid == pid or (pid, tid) in callers:
            continue
        thread = watcher.lives[pid, tid].total
        name = re.sub(r"[-_:/ ]*\d+$", "", thread.name)
        born, index = latest.get((pid, name), (float("-inf"), 0))
        if thread.started - born > _SAME_BIRTH:
            index = len(found)
            earlier_pools = [pool for pool in found if pool.pid == pid]
            label = f"pool {len(earlier_pools) + 1}"
            main = watcher.lives.get((pid, pid))
            # A name that is inherited from the main thread says nothing of the pool.
            if not main or main.total.name != thread.name:
                label += f" ({name})"
            found.append(Pool(pid=pid, size=0, step=label))
        found[index] = replace(found[index], size=found[index].size + 1)
        members[pid, tid] = index
        latest[pid, name] = (thread.started, index)
    return found, members
