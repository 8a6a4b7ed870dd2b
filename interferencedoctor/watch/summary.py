"""Turns what a watcher saw into observations.

`members` gives the pool of each thread that native code started.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ..model.observations import Change, Thread
from ..model.watch import CALLERS, Load, Pool, Watch, Window
from ..platforms.threads import ThreadSample
from ..rules.thresholds import BUSY
from ..words import cpu_list
from .watcher import Key, Look, Watcher

_MOST_THREADS = 400


def _load(group: tuple[int, int, str], threads: list[ThreadSample], seconds: float) -> Load:
    """Sum up the threads of one process, pool and mask over a window."""
    # A wait is booked when it ends, so a thread may show more than the window holds.
    running = [min(thread.cpu, seconds) for thread in threads]
    waiting = [min(thread.wait, seconds - ran) for thread, ran in zip(threads, running)]
    return Load(
        *group,
        working=sum(thread.cpu + thread.wait >= BUSY * seconds for thread in threads),
        running=round(sum(running), 4),
        waiting=round(sum(waiting), 4),
        forced_switches=sum(thread.forced for thread in threads),
        sleeps=sum(thread.voluntary for thread in threads),
        kernel=round(sum(min(thread.system, ran) for thread, ran in zip(threads, running)), 4),
        faults=sum(thread.faults for thread in threads),
    )


def _window(look: Look, members: Mapping[Key, int], began: float) -> Window:
    groups: dict[tuple[int, int, str], list[ThreadSample]] = {}
    for key, thread in look.threads.items():
        pid, _ = key
        group = (pid, members.get(key, CALLERS), cpu_list(thread.mask))
        groups.setdefault(group, []).append(thread)
    loads = [_load(group, threads, look.seconds) for group, threads in groups.items()]
    at = round(look.at - began, 3)
    seconds = round(look.seconds, 6)
    return Window(at, seconds, look.periods, look.throttled, loads, look.gpus_busy)


def windows(watcher: Watcher, members: Mapping[Key, int]) -> list[Window]:
    return [_window(look, members, watcher.began) for look in watcher.looks]


def with_memory(watch: Watch, watcher: Watcher) -> Watch:
    memory = watcher.memory
    peak_mb, arenas_mb = round(memory.peak_mb, 1), round(memory.arenas_mb, 1)
    return replace(watch, memory_mb=peak_mb, arenas=memory.arenas, arenas_mb=arenas_mb)


def pins(watcher: Watcher, pid: int, given: frozenset[int]) -> Iterator[Change]:
    """Yield a change for each mask that narrowed a process's main thread.

    Such a mask leaves out CPUs which the thread was `given`, or had earlier, or its other threads
    have. A mask that all of a process's threads have always shared may be the user's own `taskset`.
    """
    wide = given | watcher.cpus_of(pid)
    for mask, at in watcher.masks.get(pid, {}).items():
        if mask and mask < wide:
            yield Change(
                kind="mask",
                before=cpu_list(wide),
                after=cpu_list(mask),
                untraced=True,
                at=at,
                pid=pid,
            )
        wide |= mask


def thread_table(watcher: Watcher, pools: list[Pool], members: Mapping[Key, int]) -> list[Thread]:
    """Describe the busiest threads, in the order of their ids."""
    table = []
    for pid, tid in sorted(watcher.busiest(_MOST_THREADS)):
        total = watcher.lives[pid, tid].total
        seconds = watcher.lives[pid, tid].seconds
        if (pid, tid) in members:
            pool = str(pools[members[pid, tid]])
        elif tid == pid:
            pool = "main thread"
        else:
            pool = "other threads"
        thread = Thread(
            process=str(pid),
            tid=tid,
            name=total.name,
            pool=pool,
            mask=cpu_list(total.mask),
            busy=round(min(1.0, total.cpu / seconds), 3),
            waiting=round(min(1.0, total.wait / seconds), 3),
            forced_switches=total.forced,
        )
        table.append(thread)
    return table
