"""Learns the libraries, pools and current line of a process that the doctor did not start."""

import itertools
import os
import re
from collections.abc import Container

import msgspec
import psutil

from ..inventory.binaries import is_platform_code, starts_threads
from ..inventory.packages import Packages
from ..model.base import Location
from ..model.host import Environment, runtime_variables
from ..model.watch import Pool
from ..platforms.current import system
from ..platforms.os_errors import note, tolerated
from ..platforms.stacks import Frame
from ..subjects.workers.worker import SharedObject
from ..watch.libraries import Libraries
from ..watch.watcher import Key, Watcher
from ..words import stem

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
_PACKAGE_FOLDER = re.compile(r".*[/\\](site|dist)-packages(?=[/\\])")
_NOT_THE_USERS = re.compile(r"-packages[/\\]|[/\\]lib[/\\]python\d|^<")
_SAME_BIRTH = 0.025  # seconds


def _shared_objects(pid: int) -> list[str]:
    with tolerated("processes"):
        if hasattr(psutil.Process, "memory_maps"):
            paths = (mapping.path for mapping in psutil.Process(pid).memory_maps())
            return [path for path in paths if re.search(r"\.(so|dll|pyd)\b", path)]
    return []


def _is_stray(path: str, packages: Packages, root: str) -> bool:
    """Tell whether a library starts threads and belongs to no package, as one built in place."""
    if path.startswith(("/usr/lib", "/lib")) or packages.owning(path):
        return False
    return starts_threads(root + path)


def _loaded_objects(pids: list[int], main_pid: int) -> tuple[list[str], str]:
    """Return the shared objects of these processes, and the root that they lie under."""
    by_process = {pid: _shared_objects(pid) for pid in pids}
    fullest = max(by_process, key=lambda pid: len(by_process[pid]), default=main_pid)
    root = system.root_of(fullest)
    paths = list(dict.fromkeys(itertools.chain(*by_process.values())))
    for path in paths:
        if not is_platform_code(path) and not os.path.exists(root + path):
            note("binaries", path, "it is loaded, but cannot be found on disk")
    return paths, root


def _shared_object(path: str) -> SharedObject:
    for kind, pattern in _RUNTIMES.items():
        if re.match(pattern, stem(path)):
            blas = f"{kind} ({os.path.basename(path)})" if kind in _BLAS_KINDS else None
            return SharedObject(path, kind, blas)
    return SharedObject(path, None, None)


def describe(process: psutil.Process, pids: list[int]) -> tuple[list[str], Environment, Libraries]:
    """Return a process's command, environment and libraries, which its end would take with it."""
    command = [""]
    python = ""
    variables = {}
    with tolerated("processes"):  # all three or none
        command, python, variables = process.cmdline() or command, process.exe(), process.environ()
    paths, root = _loaded_objects(pids, process.pid)

    matches = filter(None, map(_PACKAGE_FOLDER.match, paths))
    folders = list(dict.fromkeys(match[0] for match in matches))
    prefixes = list(dict.fromkeys(re.sub(r"[/\\]lib\w*[/\\].*", "", folder) for folder in folders))
    prefix = prefixes[0] if prefixes else os.path.dirname(os.path.dirname(python))
    packages = Packages([root + folder for folder in folders], root + prefix)

    libraries = Libraries(packages, root=root)
    for path in paths:
        loader = libraries.name(path) if _is_stray(path, packages, root) else None
        libraries.add(_shared_object(path), loader)

    if os.path.isabs(command[0]) and "python" in os.path.basename(command[0]):
        python = command[0]
    environment = Environment(
        python=python,
        prefixes=prefixes,
        chosen_because=f"process {process.pid}",
        variables=runtime_variables(variables),
        libraries=[libraries.describe(name) for name in libraries.loaded],
        runtimes=libraries.runtimes(),
        requirements=libraries.requirements(),
    )
    return command, environment, libraries


def pools(watcher: Watcher, python_threads: Container[Key]) -> tuple[list[Pool], dict[Key, int]]:
    """Take threads of one name that were born together for a pool.

    Return the pools, and the index of each thread's pool.
    """
    found: list[Pool] = []
    members = {}
    # By process and name: when the latest such thread was born, and the index of its pool.
    latest: dict[tuple[int, str], tuple[float, int]] = {}
    for pid, tid in sorted(watcher.lives, key=lambda key: watcher.lives[key].total.started):
        if tid == pid or (pid, tid) in python_threads:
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
        found[index] = msgspec.structs.replace(found[index], size=found[index].size + 1)
        members[pid, tid] = index
        latest[pid, name] = (thread.started, index)
    return found, members


def users_line(frames: list[Frame]) -> Location | None:
    """Return the innermost line of the user's own code."""
    for frame in frames:
        if not frame.native and not _NOT_THE_USERS.search(frame.file):
            return Location(frame.file, frame.line)
    return None
