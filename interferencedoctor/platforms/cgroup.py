"""Reads the CPU quotas, cpusets and memory limits of cgroup v1 and v2.

A group is bound by its ancestors' limits too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from . import os_errors


def _read(path: Path) -> str:
    check = "memory limit" if "memory" in path.name else "quota"
    return os_errors.read_text(path, check)


def _read_counters(path: Path) -> dict[str, str]:
    return dict(line.split()[:2] for line in _read(path).splitlines())


@dataclass(frozen=True)
class Quota:
    cpus: float
    period: float  # seconds
    folder: Path

    def periods(self) -> tuple[int, int]:
        """Return how many periods have passed, and how many of them were throttled."""
        counters = _read_counters(self.folder / "cpu.stat")
        return int(counters.get("nr_periods", 0)), int(counters.get("nr_throttled", 0))

    def throttled_since(self, earlier: tuple[int, int]) -> float:
        """Return the share of throttled periods since an earlier result of `periods`."""
        periods, throttled = self.periods()
        earlier_periods, earlier_throttled = earlier
        return (throttled - earlier_throttled) / max(1, periods - earlier_periods)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)


def _mounts(controller: str, viewer: Path) -> Iterator[tuple[str, PurePosixPath, str]]:
    """Yield each mount of a controller that the process with this folder in /proc sees.

    A mount is the controller as /proc/PID/cgroup names it, the mounted group, and the mount point.
    """
    for line in _read(viewer / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        root, point = map(_unescaped, mount.split()[3:5])
        kind, *_, options = filesystem.split()
        if kind == "cgroup2":
            yield "", PurePosixPath(root), point
        elif kind == "cgroup" and controller in options.split(","):
            yield controller, PurePosixPath(root), point


def _seen_by(
    viewer: Path, prefix: str, controller: str, groups: dict[str, PurePosixPath]
) -> Iterator[Path]:
    """Yield the folders of the groups and of their ancestors, in the viewer's mounts."""
    for name, root, point in _mounts(controller, viewer):
        if name not in groups or not groups[name].is_relative_to(root):
            continue
        inside = groups[name].relative_to(root)
        if ".." in inside.parts:  # it is outside our cgroup namespace, and in none of our mounts
            continue
        for level in (inside, *inside.parents):
            yield Path(prefix + point) / level


def _groups(controller: str, process: Path) -> dict[str, PurePosixPath]:
    """Return a process's groups by controller, or only this controller's if it has one."""
    groups = {}
    for line in _read(process / "cgroup").splitlines():
        _, names, path = line.split(":", 2)
        for name in names.split(","):
            groups[name] = PurePosixPath(path)
    if controller in groups:
        return {controller: groups[controller]}
    return groups


def _folders(controller: str, pid: int | str, proc: Path) -> list[Path]:
    """Return the folders of a process's group and its ancestors, as far up as they are mounted.

    They are looked for in our own mounts, and then in those of the process's container.
    """
    groups = _groups(controller, proc / str(pid))
    folders = list(_seen_by(proc / "self", "", controller, groups))
    if folders:
        return folders
    if pid == "self":
        mounts = _mounts(controller, proc / "self")
        return [Path(point) for name, _, point in mounts if name in groups]
    folders = list(_seen_by(proc / str(pid), f"{proc}/{pid}/root", controller, groups))
    if groups and not folders and controller == "cpu":
        os_errors.note("quota", "", "its cgroup is mounted neither here nor in its own container")
    return folders


def _quota_in(folder: Path) -> Quota | None:
    text = _read(folder / "cpu.max")
    if not text:
        text = _read(folder / "cpu.cfs_quota_us") + " " + _read(folder / "cpu.cfs_period_us")
    fields = text.split()
    if len(fields) != 2 or not fields[0].isdigit():
        return None
    allowed, period = map(int, fields)  # in microseconds
    return Quota(allowed / period, period / 1e6, folder)


def find_quota(pid: int | str = "self", proc: Path = Path("/proc")) -> Quota | None:
    """Return the tightest CPU quota that binds a process."""
    quotas = filter(None, map(_quota_in, _folders("cpu", pid, proc)))
    return min(quotas, key=lambda quota: quota.cpus, default=None)


def find_cpuset(pid: int | str = "self", proc: Path = Path("/proc")) -> str:
    """Return the cpuset of the nearest group, which already allows for its ancestors'."""
    for folder in _folders("cpuset", pid, proc):
        for name in ("cpuset.cpus.effective", "cpuset.effective_cpus"):
            cpus = _read(folder / name).strip()
            if cpus:
                return cpus
    return ""


def memory_room(proc: Path = Path("/proc")) -> float:
    """Return the bytes left under the tightest memory limit.

    The page cache can be given back, so it counts as room.
    """
    room = float("inf")
    for folder in _folders("memory", "self", proc):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        counters = _read_counters(folder / "memory.stat")
        if limit.strip().isdigit():
            used = int(counters.get("anon") or counters.get("total_rss") or 0)
            room = min(room, int(limit) - used)
    return room
