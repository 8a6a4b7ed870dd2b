"""Learns the libraries and the current line of a process that the doctor did not start."""

import itertools
import os
import re

import psutil

from ..inventory.binaries import is_platform_code, starts_threads
from ..inventory.packages import Packages
from ..model.base import Location
from ..model.host import Environment, runtime_variables
from ..platforms.current import system
from ..platforms.os_errors import note, tolerated
from ..platforms.stacks import Frame
from ..watch.from_outside import shared_object
from ..watch.libraries import Libraries

_PACKAGE_FOLDER = re.compile(r".*[/\\](site|dist)-packages(?=[/\\])")
_NOT_THE_USERS = re.compile(r"-packages[/\\]|[/\\]lib[/\\]python\d|^<")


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
        libraries.add(shared_object(path), loader)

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


def users_line(frames: list[Frame]) -> Location | None:
    """Return the innermost line of the user's own code."""
    for frame in frames:
        if not frame.native and not _NOT_THE_USERS.search(frame.file):
            return Location(frame.file, frame.line)
    return None
