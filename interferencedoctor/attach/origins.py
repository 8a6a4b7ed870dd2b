"""Where a mask that all of a process's threads share may have come from."""

import os
import re

import psutil

from ..model.watch import Origin
from ..platforms.callers import lineage
from ..platforms.cgroup import find_cpuset
from ..platforms.current import system
from ..platforms.os_errors import tolerated
from ..words import cpu_list

_LAUNCHER = re.compile(
    r"\b(taskset|numactl|numabind|hwloc-bind|likwid-pin|mpirun|mpiexec|orted|prted|slurmstepd)\b"
)
# These put the command that they run into the variable `_`.
_TELLING_SHELLS = ("bash", "zsh", "ksh")


def _is_command_of(process: psutil.Process, typed: str) -> bool:
    """Tell whether a typed command is the process's program, or the script that it runs."""
    return os.path.basename(typed) in map(os.path.basename, process.cmdline()[:2])


def origin(process: psutil.Process) -> Origin | None:
    """Describe how a process was started, or return None if it has no parent to compare with."""
    if not hasattr(process, "cpu_affinity"):
        return None
    with tolerated("other processes"):
        parent = process.parent()
        if not parent:
            return None
        typed = ""
        if parent.name() in _TELLING_SHELLS:
            typed = process.environ().get("_", "")
        words = parent.cmdline()
        if typed:  # it says more than the shell's own arguments do
            words = [typed, *words[:1]]
        launcher = _LAUNCHER.search(" ".join(words))
        is_copy_of_parent = system.is_forked(process.pid) and parent.exe() == process.exe()
        return Origin(
            parents_mask=cpu_list(parent.cpu_affinity()),
            cpuset=find_cpuset(process.pid),
            launcher=launcher[0] if launcher else "",
            direct=is_copy_of_parent or bool(typed and _is_command_of(process, typed)),
            is_caller=process.pid in lineage(),
        )
    return None
