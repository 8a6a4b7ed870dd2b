"""Faults that show from outside, where the step that caused them is long past."""

from __future__ import annotations

from msgspec.structs import replace

from ..host.stacks import shown
from ..model.evidence import Conditions, Experiment, Failure
from ..words import cpu_list
from .casualties import Casualty, library_frames, waits_for_thread
from .crowding import Scene, demand, seconds
from .failures import fate
from .outside import Outside
from .watcher import Watcher, Window

_SATURATED = 0.75
_MOST_OF_THE_TIME = 0.6
_BURNING = 0.25
_EXCESS = 0.4
_SETS_MASK = ("sched_setaffinity", "pthread_setaffinity_np", "__kmp_affinity_initialize", "KMP_AFFINITY")


def widest_mask(watcher: Watcher) -> frozenset[int]:
    return frozenset(cpu for life in watcher.lives.values() for cpu in life.total.mask)


def _saturates(window: Window, pid: int, mask: frozenset[int]) -> bool:
    """Its CPUs are full, and none of its threads works on the others."""
    own = [key for key in window.threads if key[0] == pid]
    inside = sum(window.demand(key) for key in own if window.threads[key].mask <= mask)
    return inside >= _SATURATED * len(mask) and sum(map(window.demand, own)) - inside < _BURNING


def narrowed(outside: Outside, scene: Scene, watcher: Watcher) -> list[Experiment]:
    """A mask that all of a process's threads share may be the user's own `taskset`, and is no fault by itself.

    One that leaves out CPUs which older threads still have was narrowed from within.
    """
    for pid, mask in ((pid, life.total.mask) for (pid, tid), life in watcher.lives.items() if tid == pid):
        wide = mask.union(*(life.total.mask for key, life in watcher.lives.items() if key[0] in (pid, watcher.pid)))
        full = [window for window in scene.windows if _saturates(window, pid, mask)]
        if not mask or wide == mask or not full or seconds(full) < _MOST_OF_THE_TIME * seconds(scene.busy):
            continue
        victim, suspects = outside.at_work([pid]), outside.suspects(*_SETS_MASK)
        threaded = not outside.stacks.get(pid) or bool(victim and outside.libraries.starts_threads(victim))
        return [
            Experiment(
                pattern="lasting",
                stage="observed",
                verdict="slower" if threaded or scene.conditions(full).waiting > _BURNING else "inconclusive",
                culprit=None,
                victim=victim,
                workload="the main thread",
                suspects=[name for name in suspects if name != victim] or suspects,
                before=Conditions(mask=cpu_list(wide)),
                after=replace(scene.conditions(full), mask=cpu_list(mask)),
                victim_location=outside.users_line([pid]),
            )
        ]
    return []


def spinning(outside: Outside, scene: Scene) -> list[Experiment]:
    """Spinning cannot be told from work with certainty here, so it is a warning, with the scan that settles it."""
    helped = [window for window in scene.windows if scene.helpers(window)]
    rivals = [
        window
        for window in helped
        if len({scene.pools[key] for key in scene.helpers(window)}) > 1 and demand(window) >= scene.host.cpus + _EXCESS
    ]
    alone = [window for window in helped if not scene.callers(window) and demand(window) > 1 - _BURNING]
    # A caller that waits for its pool is at work through it; one that sleeps has given it nothing to do.
    asleep = not any(waits_for_thread(pid, pid) for window in alone[-1:] for pid, _ in scene.helpers(window))
    windows = max(rivals, alone if asleep else [], key=seconds)
    if not windows or seconds(windows) < _MOST_OF_THE_TIME * seconds(scene.busy):
        return []
    pool = scene.busiest_pool(windows)
    wanted = sum(
        each.demand(key) * each.seconds for each in windows for key in scene.helpers(each) if scene.pools[key] == pool
    )
    burn, resting = round(wanted / seconds(windows), 2), windows is alone
    return [
        Experiment(
            pattern="lasting" if resting else "alternating",
            stage="observed",
            verdict="inconclusive",
            culprit=None,
            victim=None,
            workload="the program",
            suspects=outside.suspects("pthread_create"),
            after=replace(
                scene.conditions(windows), burn_after_call=burn, burn_at_rest=burn * resting, burners=[str(pool)]
            ),
        )
    ]


def stuck(outside: Outside, casualty: Casualty) -> Failure:
    library = next(iter(outside.libraries.names([frame.file for frame in library_frames(casualty.frames)])), None)
    return Failure(
        context="fork" if casualty.forked else "program",
        kind=casualty.kind,
        library=library,
        step="a fork" if casualty.forked else "the program",
        message=fate(casualty),
        stack=shown(casualty.frames),
        libraries=[library] if library else outside.suspects("pthread_create"),
        location=outside.users_line([casualty.pid]),
    )
