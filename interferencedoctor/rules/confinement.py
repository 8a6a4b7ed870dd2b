"""Decides whether a live process was given the CPU mask that its threads share, or set it."""

from collections.abc import Iterator

from ..model.base import Gap
from ..model.record import Record
from ..model.watch import Origin
from ..words import cpu_list, cpu_set


def room(origin: Origin, mask: frozenset[int]) -> frozenset[int]:
    """Return the CPUs that the process would have inherited, or `mask` if those are no more."""
    inherited = cpu_set(origin.parents_mask)
    if origin.cpuset:
        inherited &= cpu_set(origin.cpuset)
    return inherited if mask < inherited else mask


def ruled_out(record: Record) -> Iterator[str]:
    """Yield the reason why a narrow mask is no library's pin, if there is one."""
    host = record.host
    origin = record.watch.origin if record.watch else None
    if not origin or host.cpus >= host.online_cpus:
        return
    if cpu_set(origin.cpuset) == cpu_set(host.mask):
        yield f"CPUs {host.mask} are no pin: its cgroup allows no others"
    elif origin.launcher:
        yield f"CPUs {host.mask} are taken for no pin: {origin.launcher} started it"
    elif cpu_set(origin.parents_mask) == cpu_set(host.mask):
        yield f"CPUs {host.mask} are no pin of its own: its parent has the same"


def gaps(record: Record) -> Iterator[Gap]:
    """Yield a gap if the mask is narrower than the parent's and nothing shows who set it."""
    origin = record.watch.origin if record.watch else None
    if not origin or origin.launcher:
        return
    mask = cpu_set(record.host.mask)
    wider = room(origin, mask)
    if wider != mask:
        reason = (
            f"its parent may use {cpu_list(wider)}, and a library's pin looks like `taskset`. "
            "`run` can tell"
        )
        yield Gap(f"who confined it to CPUs {record.host.mask}", reason, "warning")
