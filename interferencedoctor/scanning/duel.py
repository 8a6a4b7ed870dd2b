"""Times several arms in turns, in seeded random order, with everyone else frozen."""

from __future__ import annotations

import os
import random
import time
from dataclasses import dataclass, field

import msgspec

from ..host.cgroup import Quota
from ..host.machine import idle_seconds
from ..host.threads import ThreadSample, process_cpu, read_threads
from ..measure.worker import Worker, ask_all, settle
from ..model.evidence import Block


@dataclass
class Arm:
    """Workers that run one task at once, and what they did in their turns."""

    workers: list[Worker]
    work: tuple[str, str]
    between: tuple[str, str] | None = None
    pause: float = 0
    callers: int = 1
    blocks: list[Block] = field(default_factory=list)
    seconds: float = 0
    threads: list[tuple[Worker, ThreadSample]] = field(default_factory=list)
    throttled: list[float] = field(default_factory=list)

    def take_turn(self, seconds: float) -> None:
        start = time.perf_counter()
        task = {"work": self.work, "between": self.between, "pause": self.pause, "callers": self.callers}
        parts = msgspec.convert(ask_all(self.workers, "time", seconds=seconds, **task), list[Block])
        self.seconds += time.perf_counter() - start
        calls = [ms for part in parts for ms in part.calls]
        self.blocks.append(Block(calls, parts[0].between, max(part.waiting for part in parts)))


@dataclass(frozen=True)
class Table:
    """Where duels are held."""

    cpus: frozenset[int]
    quota: Quota | None
    random: random.Random

    def _turn(self, arm: Arm, seconds: float) -> None:
        """Under a quota each turn starts with a full allowance, so that no arm pays for the one before."""
        if not self.quota:
            arm.take_turn(seconds)
            return
        time.sleep(min(self.quota.period, seconds * len(self.cpus) / self.quota.cpus))
        periods = self.quota.periods()
        arm.take_turn(seconds)
        arm.throttled.append(self.quota.throttled_since(periods))

    def duel(self, arms: list[Arm], rounds: int, seconds: float | list[float]) -> float:
        """Adds `rounds` blocks to each arm, of `seconds` for all or for each. Gives the CPUs' worth of foreign load."""
        turns = list(zip(arms, seconds if isinstance(seconds, list) else [seconds] * len(arms)))
        settle({worker: (arm.work, arm.between, arm.callers) for arm in arms for worker in arm.workers})
        before = {worker: read_threads(worker.channel.pid) for arm in arms for worker in arm.workers}
        pids = [os.getpid(), *(worker.channel.pid for worker in before)]
        start, idle, used = time.perf_counter(), idle_seconds(self.cpus), sum(map(process_cpu, pids))
        for _ in range(rounds):
            for turn in self.random.sample(turns, len(turns)):
                self._turn(*turn)
        elapsed = time.perf_counter() - start
        ours = idle_seconds(self.cpus) - idle + sum(map(process_cpu, pids)) - used
        for arm in arms:
            samples = ((worker, each) for worker in arm.workers for each in read_threads(worker.channel.pid).values())
            arm.threads = [(worker, each.since(before[worker].get(each.tid))) for worker, each in samples]
        return round(max(0.0, len(self.cpus) - ours / elapsed), 2)
