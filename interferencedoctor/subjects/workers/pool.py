"""The scan's workers: started side by side, kept frozen for reuse, and capped by free memory."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

import psutil

from ...engine.budget import Budget
from ...errors import OutOfMemory, OutOfTime, WorkerFailed
from ...model.scenario import Recipe
from ...platforms.background import room_for_a_thread
from ...platforms.cgroup import memory_room
from ...platforms.os_errors import tolerated
from ...platforms.reaper import MARK, Reaper
from ..interpreter import user_variables
from .channel import Channel
from .sampler import Key
from .worker import Setup, Worker

_log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 64  # three descriptors each, under the lowest usual limit of 256
_RESERVE = 300 << 20  # bytes that are left free
_USUAL_SIZE = 150 << 20  # of a worker with one library, until one has been measured
_START_TRIES = 3  # for a worker that is killed from outside


def free_memory() -> float:
    return min(psutil.virtual_memory().available, memory_room())


class WorkerPool:
    def __init__(
        self, python: str, setup: Setup, reaper: Reaper, width: int, budget: Budget
    ) -> None:
        self.setup = setup
        self.width = width
        self.started = 0
        self._python = python
        self._reaper = reaper
        self._budget = budget
        # Its threads last until `close`: the kernel kills a worker when its starting thread ends.
        self._executor = ThreadPoolExecutor(width)
        self._workers: dict[Key, Worker] = {}  # least recently used first
        self._spare: set[Worker] = set()
        self._channels: list[Channel] = []
        self._sizes: dict[frozenset[str], float] = {}
        self._closed = False

    @property
    def folder(self) -> str | None:
        return self._reaper.folder

    def stopped(self) -> bool:
        return self._closed or self._budget.left < 0

    def _start(self, recipe: Recipe, donor: Worker | None) -> Worker:
        if donor:
            donor.recipe = recipe
            donor.follow_recipe()
            if not donor.killed:
                return donor
        for _ in range(_START_TRIES):
            if self.stopped():
                raise OutOfTime
            variables = user_variables(recipe.env) | {MARK: self._reaper.folder}
            channel = Channel(self._python, variables, self._reaper, self.stopped)
            self._channels.append(channel)
            _log.info("worker %d starts: %s", channel.pid, recipe)
            worker = Worker(channel, recipe, self.setup)
            worker.follow_recipe()
            if not worker.killed:
                break
        return worker

    def _expected_size(self, recipe: Recipe) -> float:
        libraries = frozenset(recipe.libraries)
        known = self._sizes.get(libraries)
        return known or sum(self._sizes.get(frozenset([name]), _USUAL_SIZE) for name in libraries)

    def _make_room(self, needed: float, keep: Sequence[Key], starting: int) -> bool:
        live = [key for key, worker in self._workers.items() if worker.channel.alive]
        idle = [key for key in live if key not in keep]
        excess = len(live) + starting - _MOST_WORKERS
        while idle and (excess >= 0 or free_memory() < needed + _RESERVE):
            self._workers.pop(idle.pop(0)).channel.kill()
            excess -= 1
        return free_memory() >= needed + _RESERVE

    def _take_donor(self, recipe: Recipe, keep: Sequence[Key]) -> Worker | None:
        """Take out a spare worker that has taken the recipe's first steps already."""
        for key, worker in self._workers.items():
            if (
                worker in self._spare
                and key not in keep
                and worker.channel.alive
                and recipe.continues(key[0])
            ):
                self._spare.remove(worker)
                return self._workers.pop(key)
        return None

    def _admit(self, key: Key, future: Future[Worker]) -> Worker:
        worker = self._workers[key] = future.result()
        with tolerated("memory limit"):
            memory = psutil.Process(worker.channel.pid).memory_info()
            self._sizes[frozenset(key[0].libraries)] = memory.rss - getattr(memory, "shared", 0)
        return worker

    def workers(self, keys: Sequence[Key], together: bool = True) -> list[Worker]:
        """Return a frozen or a failed worker for each key, starting those that are missing.

        Without `together`, early ones may be ended to make room for the rest.
        """
        found: dict[Key, Worker] = {}
        for key in dict.fromkeys(keys):
            worker = self._workers.pop(key, None)
            if worker and (worker.channel.alive or (worker.failure and not worker.killed)):
                found[key] = self._workers[key] = worker
            elif worker:
                worker.channel.kill()
        waiting = [key for key in dict.fromkeys(keys) if key not in found]
        waiting.sort(key=lambda key: -self.setup.seconds(key[0]))
        running: dict[Future[Worker], Key] = {}
        while waiting or running:
            needed = sum(self._expected_size(key[0]) for key in [*running.values(), *waiting[:1]])
            if waiting and len(running) < self.width:
                has_room = self._make_room(needed, keys if together else [], len(running))
                if has_room or not (running or (together and found)):
                    key = waiting.pop(0)
                    with room_for_a_thread():
                        donor = self._take_donor(key[0], keys)
                        running[self._executor.submit(self._start, key[0], donor)] = key
                    continue
                if not running:
                    raise OutOfMemory
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                found[key] = self._admit(key, future)
        return [found[key] for key in keys]

    def working(self, keys: Sequence[Key]) -> list[Worker]:
        workers = self.workers(keys)
        for worker in workers:
            if worker.failure:
                raise WorkerFailed(worker.failure, worker.killed)
        return workers

    def worker(self, recipe: Recipe, replica: int = 0) -> Worker:
        return self.workers([(recipe, replica)])[0]

    def spare(self, recipe: Recipe, replicas: Iterable[int] = (0,)) -> None:
        """Let these workers go on to a recipe that starts with their own, which saves a start."""
        for replica in replicas:
            if worker := self._workers.get((recipe, replica)):
                self._spare.add(worker)

    def end(self, recipe: Recipe, but: int | None = None) -> None:
        """End a recipe's replicas, so that workers which are needed again keep their places."""
        keys = [key for key in self._workers if key[0] == recipe and key[1] != but]
        ended = [self._workers.pop(key) for key in keys]
        self.side_by_side(Channel.kill, [worker.channel for worker in ended])

    def side_by_side(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply an untimed action to all the items at once. It must not start workers."""
        return list(self._executor.map(action, items))

    def close(self) -> None:
        self._closed = True
        self._executor.shutdown(cancel_futures=True)
        self.started = len(self._channels)
        for channel in self._channels:  # all at once, since a large process takes a while to die
            if channel.alive:
                channel.start_killing()
        for channel in self._channels:
            channel.kill()
