"""Which libraries a macOS binary asks for, read from disk without loading it."""

import contextlib
import os
import struct
from collections.abc import Iterator

from macholib import mach_o
from macholib.MachO import MachO
from macholib.util import is_platform_file

from ..platforms import os_errors


def is_macho(path: str) -> bool:
    with os_errors.tolerated("binaries"):
        return bool(is_platform_file(os.path.realpath(path)))
    return False


def _commands(path: str) -> tuple[list[str], list[str]]:
    """Return the names that a file links to, and its run paths."""
    with os_errors.tolerated("binaries"), contextlib.suppress(ValueError, struct.error):
        header = MachO(path, allow_unknown_load_commands=True).headers[0]
        names = [name for _, _, name in header.walkRelocatables()]
        folders = [data for load, _, data in header.commands if load.cmd == mach_o.LC_RPATH]
        return names, [os.fsdecode(folder.rstrip(b"\0")) for folder in folders]
    return [], []


def linked(path: str, prefix: str) -> Iterator[str]:
    """Yield the path of each library that a file needs, or where dyld looks first if none is there.

    The interpreter's own run path is taken to be the `lib` of `prefix`, as it is in conda.
    """
    names, run_paths = _commands(path)
    for name in names:
        places = [name.replace("@rpath", folder, 1) for folder in [*run_paths, f"{prefix}/lib"]]
        places = [place.replace("@loader_path", os.path.dirname(path), 1) for place in places]
        yield os.path.normpath(next(filter(os.path.isfile, places), places[0]))
