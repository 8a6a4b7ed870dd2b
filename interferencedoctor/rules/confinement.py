"""Whether a mask that all the threads of a live process share was given to it, or set from within."""

from collections.abc import Iterator

from ..model.base import Gap
from ..model.record import Record
from ..model.watch import Origin
from ..words import cpu_list, cpu_set


def room(origin: Origin, mask: frozenset[int]) -> frozenset[int]:
    """The CPUs that it would have inherited, if those are more."""
    parents = cpu_set(origin.parents_mask)
    inherited = parents & cpu_set(origin.cpuset) if origin.cpuset else parents
    return inherited if mask < inherited else mask


def ruled_out(record: Record) -> Iterator[str]:
    host, origin = record.host, record.watch and record.watch.origin
    if not origin or host.cpus >= host.online_cpus:
        return
    if cpu_set(origin.cpuset) == cpu_set(host.mask):
        yield f"CPUs {host.mask} are no pin: its cgroup allows no others"
    elif origin.launcher:
        yield f"CPUs {host.mask} are taken for no pin: {origin.launcher} started it"
    elif cpu_set(origin.parents_mask) == cpu_set(host.mask):
        yield f"CPUs {host.mask} are no pin of its own: its parent has the same"


def gaps(record: Record) -> Iterator[Gap]:
    mask, origin = cpu_set(record.host.mask), record.watch and record.watch.origin
    if origin and not origin.launcher and (wider := room(origin, mask)) != mask:
        reason = f"its parent may use {cpu_list(wider)}, and a library's pin looks like `taskset`. `run` can tell"
        yield Gap(f"who confined it to CPUs {record.host.mask}", reason, "warning")
