"""What a watcher saw, as observations. `members` gives the pool of each thread that native code started."""

from collections.abc import Iterator, Mapping

from ..model.observations import Change, Thread
from ..model.watch import CALLERS, Load, Pool, Window
from ..platforms.threads import ThreadSample
from ..rules.thresholds import BUSY
from ..words import cpu_list
from .watcher import Key, Look, Watcher

_MOST_THREADS = 400


def _load(group: tuple[int, int, str], threads: list[ThreadSample], seconds: float) -> Load:
    """A wait is booked when it ends, so a thread may show more than the window holds."""
    running = [min(thread.cpu, seconds) for thread in threads]
    waiting = [min(thread.wait, seconds - ran) for thread, ran in zip(threads, running)]
    return Load(
        *group,
        working=sum(thread.cpu + thread.wait >= BUSY * seconds for thread in threads),
        running=round(sum(running), 4),
        waiting=round(sum(waiting), 4),
        forced_switches=sum(thread.forced for thread in threads),
        sleeps=sum(thread.voluntary for thread in threads),
    )


def _window(look: Look, members: Mapping[Key, int], began: float) -> Window:
    groups: dict[tuple[int, int, str], list[ThreadSample]] = {}
    for key, thread in look.threads.items():
        groups.setdefault((key[0], members.get(key, CALLERS), cpu_list(thread.mask)), []).append(
            thread
        )
    loads = [_load(group, threads, look.seconds) for group, threads in groups.items()]
    at, seconds = round(look.at - began, 3), round(look.seconds, 6)
    return Window(at, seconds, look.periods, look.throttled, loads, look.gpus_busy)


def windows(watcher: Watcher, members: Mapping[Key, int]) -> list[Window]:
    return [_window(look, members, watcher.began) for look in watcher.looks]


def pins(watcher: Watcher, pid: int, given: frozenset[int]) -> Iterator[Change]:
    """The masks of a main thread that leave out CPUs which it was `given`, or had earlier, or its other threads have.

    A mask that all of a process's threads have always shared may be the user's own `taskset`.
    """
    wide = given.union(*(life.total.mask for key, life in watcher.lives.items() if key[0] == pid))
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
    busiest = sorted(watcher.lives, key=lambda key: -watcher.lives[key].total.cpu)[:_MOST_THREADS]
    table = []
    for pid, tid in sorted(busiest):
        total, seconds = watcher.lives[pid, tid].total, watcher.lives[pid, tid].seconds
        role = "main thread" if tid == pid else "other threads"
        thread = Thread(
            process=str(pid),
            tid=tid,
            name=total.name,
            pool=str(pools[members[pid, tid]]) if (pid, tid) in members else role,
            mask=cpu_list(total.mask),
            busy=round(min(1.0, total.cpu / seconds), 3),
            waiting=round(min(1.0, total.wait / seconds), 3),
            forced_switches=total.forced,
        )
        table.append(thread)
    return table
