"""What can be known of a process that the doctor did not start: its libraries, its pools, and where it stands."""

import os
import re
from collections.abc import Container

import psutil

from ..inventory.binaries import is_platform_code, starts_threads, stem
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

# From outside, only its name tells a runtime.
_RUNTIMES = {
    "gomp": "libgomp",
    "kmp": "libi?omp",
    "openblas": "lib(scipy_)?openblas",
    "mkl": "libmkl_rt",
    "blis": "libblis",
    "tbb": r"libtbb$",
}
_PACKAGE_FOLDER = re.compile(r".*[/\\](site|dist)-packages(?=[/\\])")
_NOT_THE_USERS = re.compile(r"-packages[/\\]|[/\\]lib[/\\]python\d|^<")
_SAME_BIRTH = 0.025  # seconds


def _shared_objects(pid: int) -> list[str]:
    with tolerated("processes"):
        if hasattr(psutil.Process, "memory_maps"):
            paths = (each.path for each in psutil.Process(pid).memory_maps())
            return [path for path in paths if re.search(r"\.(so|dll|pyd)\b", path)]
    return []


def _is_stray(path: str, packages: Packages, root: str) -> bool:
    """A library that starts threads and belongs to no package, such as one built in place."""
    return not (path.startswith(("/usr/lib", "/lib")) or packages.owning(path)) and starts_threads(
        root + path
    )


def describe(process: psutil.Process, pids: list[int]) -> tuple[list[str], Environment, Libraries]:
    """Its command and its environment, which a process that ends would take with it."""
    command, python, variables = [""], "", {}
    with tolerated("processes"):
        command, python, variables = process.cmdline() or command, process.exe(), process.environ()
    loaded = {pid: _shared_objects(pid) for pid in pids}
    root = system.root_of(max(loaded, key=lambda pid: len(loaded[pid]), default=process.pid))
    paths = list(dict.fromkeys(path for own in loaded.values() for path in own))
    for path in paths:
        if not is_platform_code(path) and not os.path.exists(root + path):
            note("binaries", path, "it is loaded, but cannot be found on disk")
    folders = list(dict.fromkeys(match[0] for match in map(_PACKAGE_FOLDER.match, paths) if match))
    prefixes = list(dict.fromkeys(re.sub(r"[/\\]lib\w*[/\\].*", "", folder) for folder in folders))
    prefix = prefixes[0] if prefixes else os.path.dirname(os.path.dirname(python))
    packages = Packages([root + folder for folder in folders], root + prefix)
    libraries = Libraries(packages, root=root)
    for path in paths:
        kind = next((kind for kind, name in _RUNTIMES.items() if re.match(name, stem(path))), None)
        blas = f"{kind} ({os.path.basename(path)})" if kind in ("openblas", "mkl", "blis") else None
        loader = libraries.name(path) if _is_stray(path, packages, root) else None
        libraries.add(SharedObject(path, kind, blas), loader)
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
    """Threads of one name that were born together are taken for a pool. Also gives each thread's."""
    groups: list[tuple[str, list[Key]]] = []
    latest: dict[tuple[int, str], tuple[float, int]] = {}
    members = {}
    for (pid, tid), life in sorted(watcher.lives.items(), key=lambda item: item[1].total.started):
        if tid == pid or (pid, tid) in python_threads:
            continue
        name = re.sub(r"[-_:/ ]*\d+$", "", life.total.name)
        born, number = latest.get((pid, name), (float("-inf"), 0))
        if life.total.started - born > _SAME_BIRTH:
            number = len(groups)
            label = f"pool {1 + sum(keys[0][0] == pid for _, keys in groups)}"
            main = watcher.lives.get((pid, pid))
            is_inherited = (
                main and main.total.name == life.total.name
            )  # and so says nothing of the pool
            groups.append((label if is_inherited else f"{label} ({name})", []))
        groups[number][1].append((pid, tid))
        members[pid, tid], latest[pid, name] = number, (life.total.started, number)
    return [Pool(pid=keys[0][0], size=len(keys), step=label) for label, keys in groups], members


def users_line(frames: list[Frame]) -> Location | None:
    own = (frame for frame in frames if not frame.native and not _NOT_THE_USERS.search(frame.file))
    return next((Location(frame.file, frame.line) for frame in own), None)
