"""Gives a trial's process the variables and the packages that the trial is to have."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from ..state import program, read_file

_READ_BY_THE_LOADER = re.compile(r"LD_\w+|GLIBC_TUNABLES")


def _override(overridden: dict[str, list[str | None]]) -> list[str]:
    """Put the trial's values back over those of a wrapper script. Return their names."""
    variables = sys.modules[os.__name__].environ
    names = []
    for name, (wrappers, ours) in overridden.items():
        if variables.get(name) == wrappers != ours:
            names.append(name)
            variables.pop(name, None)
            if ours is not None:
                variables[name] = ours
    return names


def _start_again() -> None:
    """Replace this process with the same command, where the system tells what that is."""
    words = read_file("/proc/self/cmdline").split(b"\0")[:-1]
    if words:
        os.execv(program(), words)


def prepare(settings: dict[str, Any]) -> None:
    """Call this before anything is told, since the process may start again."""
    if any(map(_READ_BY_THE_LOADER.fullmatch, _override(settings["overridden"]))):
        _start_again()
    layers = settings["layers"]
    sys.path[:] = [layers.get(folder, folder) for folder in sys.path]
