"""Where a mask that all of a process's threads share may have come from."""

import os
import re

import psutil

from ..model.watch import Origin
from ..platforms.cgroup import find_cpuset
from ..platforms.os_errors import tolerated
from ..watch.hangs import is_forked
from ..words import cpu_list

_LAUNCHER = re.compile(
    r"\b(taskset|numactl|numabind|hwloc-bind|likwid-pin|mpirun|mpiexec|orted|prted|slurmstepd)\b"
)
_TELLING_SHELLS = (
    "bash",
    "zsh",
    "ksh",
)  # these put the command that they run into the variable `_`


def _is_command_of(process: psutil.Process, typed: str) -> bool:
    """A script follows its interpreter."""
    return os.path.basename(typed) in map(os.path.basename, process.cmdline()[:2])


def origin(process: psutil.Process) -> Origin | None:
    """Null if it has no parent to compare with."""
    with tolerated("other processes"):
        parent = process.parent() if hasattr(process, "cpu_affinity") else None
        if not parent:
            return None
        typed = process.environ().get("_", "") if parent.name() in _TELLING_SHELLS else ""
        launcher = _LAUNCHER.search(" ".join([typed, *parent.cmdline()[: 1 if typed else None]]))
        has_copy = is_forked(process.pid) and parent.exe() == process.exe()
        return Origin(
            parents_mask=cpu_list(parent.cpu_affinity()),
            cpuset=find_cpuset(process.pid),
            launcher=launcher[0] if launcher else "",
            direct=has_copy or bool(typed and _is_command_of(process, typed)),
        )
    return None
