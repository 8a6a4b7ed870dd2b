"""More threads than CPUs, or than the quota: judged from outside, so `run` and `attach` share it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..mechanisms.quota import THROTTLED
from ..model.evidence import Conditions, Experiment
from ..model.scenario import Pattern
from ..model.setting import Host
from ..words import count
from .story import Pool, location
from .watcher import Key, Window

_BUSY = 0.2  # of a CPU
_LEAST_SECONDS = 0.15
_LEAST_THROTTLED = 3  # periods
_SUSTAINED = 0.3  # of the time in which the program was busy
# Demand over CPUs. Threads that share one pool exceed them a little without harm.
_CROWDED = 1.4
_HARMFUL = {"workers": 1.4, "threads": 1.7}


@dataclass(frozen=True)
class Scene:
    """`pools` holds the threads that native code started; all others are callers."""

    host: Host
    windows: Sequence[Window]
    pools: Mapping[Key, Pool]

    def helpers(self, window: Window) -> list[Key]:
        return [key for key in window.threads if key in self.pools and window.demand(key) >= _BUSY]

    def callers(self, window: Window) -> list[Key]:
        return [key for key in window.threads if key not in self.pools and window.demand(key) >= _BUSY]

    @property
    def busy(self) -> list[Window]:
        return [window for window in self.windows if self.helpers(window) or self.callers(window)]

    def busiest_pool(self, windows: Sequence[Window]) -> Pool:
        demand: Counter[Pool] = Counter()
        for window in windows:
            for key in self.helpers(window):
                demand[self.pools[key]] += round(1000 * window.demand(key) * window.seconds)
        return demand.most_common(1)[0][0]

    def conditions(self, windows: Sequence[Window], callers: int = 1) -> Conditions:
        threads = [thread for window in windows for thread in window.threads.values()]
        wanted = sum(thread.cpu + thread.wait for thread in threads)
        return Conditions(
            working=_typical([len(self.helpers(window) + self.callers(window)) for window in windows]),
            demand=round(sum(demand(window) * window.seconds for window in windows) / seconds(windows), 2),
            waiting=round(sum(thread.wait for thread in threads) / wanted, 3),
            forced_switches=round(sum(thread.forced for thread in threads) / seconds(windows)),
            callers=callers,
            throttled=round(sum(each.throttled for each in windows) / max(1, sum(each.periods for each in windows)), 3),
        )


def seconds(windows: Sequence[Window]) -> float:
    return sum(window.seconds for window in windows)


def demand(window: Window) -> float:
    return sum(map(window.demand, window.threads))


def _typical(numbers: list[int]) -> int:
    return Counter(numbers).most_common(1)[0][0]


def _experiment(scene: Scene, pattern: Pattern, windows: list[Window], after: Conditions, harmful: bool) -> Experiment:
    pool = scene.busiest_pool(windows)
    return Experiment(
        pattern=pattern,
        stage="observed",
        verdict="slower" if harmful else "inconclusive",
        culprit=pool.owner,
        victim=pool.owner,
        workload=count(after.callers, "worker") if pattern == "workers" else "the program",
        trigger=pool.step if pool.owner else "",
        after=after,
        location=location(pool.place) if pool.place else None,
    )


def throttled(scene: Scene) -> Experiment | None:
    """One busy thread is throttled by a small quota too, and no pool is to blame for that."""
    windows = [window for window in scene.windows if scene.helpers(window)]
    if not scene.host.limiting_quota or sum(window.throttled for window in windows) < _LEAST_THROTTLED:
        return None
    after = scene.conditions(windows)
    if after.throttled < THROTTLED or after.working <= scene.host.thread_budget():
        return None
    return _experiment(scene, "quota", windows, after, True)


def _workers(scene: Scene, window: Window) -> int:
    return len({pid for pid, _ in scene.helpers(window)})


def oversubscribed(scene: Scene) -> Experiment | None:
    """Workers that outnumber the CPUs by themselves, with no pool at work, are the user's choice."""
    crowded = [each for each in scene.windows if scene.helpers(each) and demand(each) >= _CROWDED * scene.host.cpus]
    pattern: Pattern = "workers"
    windows = [window for window in crowded if _workers(scene, window) > 1]
    callers = [_workers(scene, window) for window in windows]
    if seconds(windows) < _LEAST_SECONDS:
        pattern = "threads"
        windows = [each for each in crowded if len(scene.callers(each)) > 1 or _one_pool_too_large(scene, each)]
        callers = [max(1, len(scene.callers(window))) for window in windows]
    if seconds(windows) < _LEAST_SECONDS:
        return None
    after = scene.conditions(windows, _typical(callers))
    at_work = [window for window in scene.busy if window.at >= windows[0].at]
    sustained = seconds(windows) >= _SUSTAINED * seconds(at_work)
    return _experiment(
        scene, pattern, windows, after, sustained and after.demand >= _HARMFUL[pattern] * scene.host.cpus
    )


def _one_pool_too_large(scene: Scene, window: Window) -> bool:
    """An engine or a decoder has a thread for each CPU and a few more; twice that is a setting gone wrong."""
    sizes = Counter(scene.pools[key] for key in scene.helpers(window))
    return max(sizes.values()) + 1 >= 2 * max(2, scene.host.cpus)
