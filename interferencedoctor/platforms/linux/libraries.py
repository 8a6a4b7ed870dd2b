"""Asks glibc's loader which files it would take, and the package manager who owns a file."""

import functools
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...model.loading import Release, Route
from ..readings import Lookup

_GLIBC_LOADER = re.compile(r"ld(-linux.*|64)\.so\.\d")
_PATIENCE = 10  # seconds
_ASKED = re.compile(r"file=(.+) \[\d+\];  (needed|dynamically loaded) by (.+) \[\d+\]")
_SEARCHED = re.compile(r"search path=.*\t\((.+)\)|search cache=.*")
_TRIED = re.compile(r"trying file=(.+)")
_OWN_PATH = re.compile(r"R(?:UN)?PATH from file (.+)")


def _output(command: Sequence[str], **options: Any) -> tuple[str, str]:
    """Return what a tool prints, which is nothing if it is not installed or does not answer."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, **options
        )
    except (OSError, subprocess.TimeoutExpired):
        return "", ""
    return os.fsdecode(done.stdout), os.fsdecode(done.stderr)


def _route(place: str | None, path: str) -> tuple[Route, str]:
    """Interpret the words with which the loader's log names where it searched."""
    if place == "LD_LIBRARY_PATH":
        return "variable", os.path.dirname(path).partition("/glibc-hwcaps/")[0]
    if own_path := _OWN_PATH.fullmatch(place or ""):
        return "rpath", own_path[1]
    return "system", ""


def read_log(log: Iterable[str]) -> list[Lookup]:
    """Return the searches in the output of LD_DEBUG=files,libs, in order.

    A search ends at the last file that it tries, which it has found if that file exists.
    """
    lookups: list[Lookup] = []
    place = None
    for line in log:
        if asked := _ASKED.search(line):
            name, how, needer = asked.groups()
            path = name if os.sep in name and os.path.isfile(name) else ""
            lookups.append(Lookup(name, needer, how == "needed", path, "path"))
        elif searched := _SEARCHED.search(line):
            place = searched[1]
        elif lookups and (tried := _TRIED.search(line)):
            route, via = _route(place, tried[1])
            path = tried[1] if os.path.isfile(tried[1]) else ""
            lookups[-1] = lookups[-1]._replace(path=path, route=route, via=via)
    return lookups


def lookups(loader: str, program: str, file: str, variables: Mapping[str, str]) -> list[Lookup]:
    """Have the loader list a program with one more file preloaded. It runs the code of neither.

    LD_PRELOAD cannot hold a space, so the file is named from within its folder.
    """
    if not _GLIBC_LOADER.fullmatch(os.path.basename(loader)):
        return []
    folder, name = os.path.split(file)
    entry = f"./{name}" if folder else name
    asking = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_DEBUG": "files,libs"}
    asking["LD_PRELOAD"] = f"{variables.get('LD_PRELOAD', '')} {entry}"
    if folders := variables.get("LD_LIBRARY_PATH"):
        asking["LD_LIBRARY_PATH"] = ":".join(map(os.path.abspath, re.split("[:;]", folders)))
    _, log = _output([loader, program], env=asking, cwd=folder or None)
    return read_log(re.sub(r"(?<=[= ])\./", lambda _: os.path.join(folder, ""), log).splitlines())


@functools.cache
def cached_libraries() -> list[str]:
    listing, _ = _output(["/sbin/ldconfig", "-p"])
    return re.findall(r" => (/.+)", listing)


def _debian_package(path: str) -> Release | None:
    """A file in /usr/lib may be listed under /lib, which leads there."""
    owners, _ = _output(["dpkg-query", "--search", path, path.removeprefix("/usr")])
    owner = re.search(r"(?m)^([a-z0-9][\w.+:-]+): /", owners)
    if not owner:
        return None
    version, _ = _output(["dpkg-query", "--show", "--showformat=${Version}", owner[1]])
    return Release(owner[1].partition(":")[0], version, "system")


def _rpm_package(path: str) -> Release | None:
    answer, _ = _output(["rpm", "--query", "--file", "--queryformat=%{NAME}=%{VERSION}", path])
    owner = re.fullmatch(r"([\w.+-]+)=(\S+)", answer)
    return Release(owner[1], owner[2], "system") if owner else None


@functools.cache
def package_of(path: str) -> Release | None:
    if not path.startswith(("/usr/", "/lib", "/opt/", "/bin/", "/sbin/")):
        return None
    return _debian_package(path) or _rpm_package(path)
