"""The real sampler: workers take turns in seeded random order, with everyone else frozen."""

import os
import random
import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from ...model.observations import Thread
from ...model.scenario import Recipe, Scenario, Workload
from ...model.timing import Block, Conditions
from ...platforms.cgroup import Quota
from ...platforms.machine import idle_seconds
from ...platforms.threads import ThreadSample, process_cpu, read_threads
from ...words import cpu_list
from .pool import WorkerPool
from .sampler import Arm, Key, Sample, arm_keys
from .worker import Worker, ask_all, settle

_PYTHON_PAUSE = 0.001  # seconds of plain Python between calls
_WORKING = 0.05  # of a CPU


@dataclass
class _Team:
    """Workers that run one task at once, and what they did in their turns."""

    workers: list[Worker]
    work: Workload
    turn_seconds: float
    between: Workload | None = None
    pause: float = 0
    callers: int = 1
    meets_quota: bool = False  # the quota's stalls are what is timed
    blocks: list[Block] = field(default_factory=list)
    seconds: float = 0
    throttled: list[float] = field(default_factory=list)

    def take_turn(self) -> None:
        self.blocks.append(self.work_for(self.turn_seconds))

    def work_for(self, seconds: float) -> Block:
        start = time.perf_counter()
        task = {
            "work": self.work,
            "between": self.between,
            "pause": self.pause,
            "callers": self.callers,
        }
        answers = ask_all(self.workers, "time", seconds=seconds, **task)
        self.seconds += time.perf_counter() - start
        parts = msgspec.convert(answers, list[Block])
        calls = [ms for part in parts for ms in part.calls]
        return Block(calls, parts[0].between, max(part.waiting for part in parts))

    def arm(self, before: dict[int, ThreadSample]) -> Arm:
        spent, rows = [], []
        for worker in self.workers:
            for thread in read_threads(worker.channel.pid).values():
                spent.append(thread.since(before.get(thread.tid)))
                rows.append(self._row(spent[-1], worker.pools.get(thread.tid, "a later step")))
        return Arm(self.blocks, self._conditions(spent), rows)

    def _row(self, thread: ThreadSample, pool: str) -> Thread:
        return Thread(
            process="",
            tid=thread.tid,
            name=thread.name,
            pool=pool,
            mask=cpu_list(thread.mask),
            busy=round(thread.cpu / self.seconds, 2),
            waiting=round(thread.wait / self.seconds, 2),
            forced_switches=thread.forced,
        )

    def _conditions(self, threads: list[ThreadSample]) -> Conditions:
        leader = self.workers[0]
        main = next(
            (thread for thread in threads if thread.tid == leader.channel.pid), ThreadSample(0)
        )
        working = [
            thread for thread in threads if thread.cpu + thread.wait > _WORKING * self.seconds
        ]
        waited = sum(thread.wait for thread in threads)
        wanted = sum(thread.cpu for thread in threads) + waited
        return Conditions(
            mask=cpu_list(main.mask),
            reach=cpu_list(cpu for thread in working for cpu in thread.mask),
            threads=leader.reported_threads(self.work[0]),
            working=len(working),
            demand=round(wanted / self.seconds, 2),
            waiting=round(waited / (wanted or 1), 2),
            forced_switches=round(sum(thread.forced for thread in threads) / self.seconds),
            callers=self.callers * len(self.workers),
            throttled=round(statistics.fmean(self.throttled or [0]), 2),
        )


def _as_timed(scenario: Scenario, block: Block, is_control: bool) -> Block:
    """Return a turn as the scenario counts it.

    Under a quota the whole loop is timed, since a stall may fall in either part. A serial control
    does the work of all the callers.
    """
    if scenario.kind == "quota":
        return Block([round(call + pause, 3) for call, pause in zip(block.calls, block.between)])
    if is_control and scenario.serial:
        return Block([ms * scenario.callers for ms in block.calls], waiting=block.waiting)
    return block


class RealSampler:
    def __init__(self, pool: WorkerPool, quota: Quota | None, seed: int) -> None:
        self._pool = pool
        self._cpus = pool.setup.given_cpus
        self._quota = quota
        self._random = random.Random(seed)
        self._threads: dict[Key, list[Thread]] = {}

    def sample(
        self,
        scenario: Scenario,
        replica: int,
        further: Sequence[Recipe] = (),
        length: float = 1,
        brief: bool = False,
    ) -> Sample:
        assert scenario.work
        rounds, control_seconds, seconds = self._schedule(scenario, length, brief)
        keys = arm_keys(scenario, replica, further)
        self._pool.working([key for arm in keys for key in arm])
        teams = [_Team(self._pool.workers(arm), scenario.work, seconds) for arm in keys]
        teams[0].turn_seconds = control_seconds
        for index, team in enumerate(teams):
            team.meets_quota = scenario.kind == "quota"
            if scenario.kind == "alternating" and index:
                team.between = scenario.culprit_work
            elif scenario.kind in ("alternating", "quota"):
                # The control's threads, too, have time to fall asleep.
                team.pause = _PYTHON_PAUSE
            elif scenario.kind == "threads" and (index or not scenario.serial):
                team.callers = scenario.callers
        sample = self._take_turns(teams, rounds)
        for arm, (key, *_) in zip(sample.arms, keys):
            self._threads[key] = arm.threads
            arm.blocks[:] = [
                _as_timed(scenario, block, arm is sample.arms[0]) for block in arm.blocks
            ]
        return sample

    def _schedule(self, scenario: Scenario, length: float, brief: bool) -> tuple[int, float, float]:
        """Return the number of rounds, and the seconds of a turn in the control and in the others.

        Where stalls are what the pattern is about, a turn must span them, so it is the turns that
        get longer.
        """
        if scenario.kind == "quota" and self._quota:
            seconds = 4 * length * self._quota.period
            return 1, seconds, seconds
        if scenario.kind in ("workers", "threads"):  # within its budget, the control does not stall
            rounds = 1 if brief and scenario.kind == "workers" else 2
            return rounds, 0.04, 0.04 * length
        if scenario.kind == "lasting":
            return round(6 * length), 0.005, 0.005
        return round(5 * length), 0.008, 0.008

    def _take_turns(self, teams: list[_Team], rounds: int) -> Sample:
        tasks = {
            worker: (team.work, team.between, team.callers)
            for team in teams
            for worker in team.workers
        }
        settle(tasks)
        pids = [worker.channel.pid for worker in tasks]
        before = {tid: thread for pid in pids for tid, thread in read_threads(pid).items()}
        start, accounted = time.perf_counter(), self._idle_and_ours(pids)
        for _ in range(rounds):
            for team in self._random.sample(teams, len(teams)):
                self._turn(team)
        elapsed = time.perf_counter() - start
        foreign = len(self._cpus) - (self._idle_and_ours(pids) - accounted) / elapsed
        return Sample([team.arm(before) for team in teams], round(max(0.0, foreign), 2))

    def _idle_and_ours(self, pids: list[int]) -> float:
        return idle_seconds(self._cpus) + sum(map(process_cpu, [os.getpid(), *pids]))

    def _turn(self, team: _Team) -> None:
        """Give a team one turn.

        Under a quota a turn starts with a full allowance, so that no arm pays for the one before.
        But that head start would hide part of the quota's own harm, so a team that is timed for
        it first works through a period that does not count.
        """
        if not self._quota:
            team.take_turn()
            return
        if team.meets_quota:
            team.work_for(self._quota.period)
        else:
            spent = team.turn_seconds * len(self._cpus)
            time.sleep(min(self._quota.period, spent / self._quota.cpus))
        periods = self._quota.periods()
        team.take_turn()
        team.throttled.append(self._quota.throttled_since(periods))

    def alone(self, recipe: Recipe, work: Workload, seconds: float) -> Arm:
        team = _Team(self._pool.working([(recipe, 0)]), work, seconds)
        return self._take_turns([team], 1).arms[0]

    def idle_burn(self, recipe: Recipe, replica: int, after: Workload | None) -> dict[int, float]:
        (worker,) = self._pool.working([(recipe, replica)])
        worker.settle(after)
        return worker.idle_burn(after)

    def latest_threads(self, key: Key) -> list[Thread]:
        return self._threads.get(key, [])

    def start(self, keys: Sequence[Key]) -> list[bool]:
        return [not worker.failure for worker in self._pool.workers(keys, together=False)]

    def start_seconds(self, recipe: Recipe) -> float:
        return self._pool.setup.seconds(recipe)

    def spare(self, recipe: Recipe, replicas: Iterable[int] = (0,)) -> None:
        self._pool.spare(recipe, replicas)

    def end(self, recipe: Recipe, but: int | None = None) -> None:
        self._pool.end(recipe, but)
