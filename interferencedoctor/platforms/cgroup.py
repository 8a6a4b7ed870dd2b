"""CPU quotas, cpusets and memory limits of cgroup v1 and v2. A group is bound by its ancestors' limits too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from . import os_errors


def _read(path: Path) -> str:
    return os_errors.read_text(path, "memory limit" if "memory" in path.name else "quota")


@dataclass(frozen=True)
class Quota:
    cpus: float
    period: float  # seconds
    folder: Path

    def periods(self) -> tuple[int, int]:
        """Periods so far, and how many of them were throttled."""
        stat = dict(line.split()[:2] for line in _read(self.folder / "cpu.stat").splitlines())
        return int(stat.get("nr_periods", 0)), int(stat.get("nr_throttled", 0))

    def throttled_since(self, earlier: tuple[int, int]) -> float:
        periods, throttled = self.periods()
        return (throttled - earlier[1]) / max(1, periods - earlier[0])


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)


def _mounts(controller: str, viewer: Path) -> Iterator[tuple[str, PurePosixPath, str]]:
    """The controller as /proc/PID/cgroup names it, the group that is mounted, and where."""
    for line in _read(viewer / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        (root, point), (kind, *_rest, options) = (
            map(_unescaped, mount.split()[3:5]),
            filesystem.split(),
        )
        if kind == "cgroup2" or (kind == "cgroup" and controller in options.split(",")):
            yield "" if kind == "cgroup2" else controller, PurePosixPath(root), point


def _seen_by(
    viewer: Path, prefix: str, controller: str, groups: dict[str, PurePosixPath]
) -> Iterator[Path]:
    """A group outside our cgroup namespace starts with `..`, and is in none of our mounts."""
    for name, root, point in _mounts(controller, viewer):
        if name in groups and groups[name].is_relative_to(root):
            inside = groups[name].relative_to(root)
            if ".." not in inside.parts:
                yield from (Path(prefix + point) / level for level in (inside, *inside.parents))


def _folders(controller: str, pid: int | str, proc: Path) -> list[Path]:
    """The process's group and its ancestors, as far up as they are mounted: for us, or else in its own container."""
    lines = [line.split(":", 2) for line in _read(proc / str(pid) / "cgroup").splitlines()]
    groups = {name: PurePosixPath(path) for _, names, path in lines for name in names.split(",")}
    groups = {controller: groups[controller]} if controller in groups else groups
    folders = list(_seen_by(proc / "self", "", controller, groups))
    if folders or pid == "self":
        return folders or [
            Path(point) for name, _, point in _mounts(controller, proc / "self") if name in groups
        ]
    folders = list(_seen_by(proc / str(pid), f"{proc}/{pid}/root", controller, groups))
    if groups and not folders and controller == "cpu":
        os_errors.note("quota", "", "its cgroup is mounted neither here nor in its own container")
    return folders


def find_quota(pid: int | str = "self", proc: Path = Path("/proc")) -> Quota | None:
    quotas = []
    for folder in _folders("cpu", pid, proc):
        text = _read(folder / "cpu.max")
        text = text or _read(folder / "cpu.cfs_quota_us") + " " + _read(
            folder / "cpu.cfs_period_us"
        )
        fields = text.split()
        if len(fields) == 2 and fields[0].isdigit():
            quotas.append(Quota(int(fields[0]) / int(fields[1]), int(fields[1]) / 1e6, folder))
    return min(quotas, key=lambda quota: quota.cpus, default=None)


def find_cpuset(pid: int | str = "self", proc: Path = Path("/proc")) -> str:
    """The nearest group's, which already allows for its ancestors'."""
    names = ("cpuset.cpus.effective", "cpuset.effective_cpus")
    masks = (
        _read(folder / name).strip() for folder in _folders("cpuset", pid, proc) for name in names
    )
    return next(filter(None, masks), "")


def memory_room(proc: Path = Path("/proc")) -> float:
    """Bytes left under the tightest limit. The page cache can be given back, so it counts as room."""
    room = float("inf")
    for folder in _folders("memory", "self", proc):
        limit = (_read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")).strip()
        stat = dict(line.split()[:2] for line in _read(folder / "memory.stat").splitlines())
        if limit.isdigit():
            room = min(room, int(limit) - int(stat.get("anon") or stat.get("total_rss") or 0))
    return room
