"""Samplers with no processes behind them, for tests and for studies of the method."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...model.findings import Experiment
from ...model.observations import Thread
from ...model.scenario import Recipe, Scenario, Workload
from ...model.timing import Block, Conditions
from ...words import cpu_list
from .sampler import Arm, Key, Sample, arm_keys


class _NoProcesses:
    def __init__(self) -> None:
        self.started: set[Key] = set()

    def start(self, keys: Sequence[Key]) -> list[bool]:
        self.started.update(keys)
        return [True] * len(keys)

    def start_seconds(self, recipe: Recipe) -> float:
        return 0

    def spare(self, recipe: Recipe, replicas: Iterable[int] = (0,)) -> None: ...

    def end(self, recipe: Recipe, but: int | None = None) -> None: ...

    def latest_threads(self, key: Key) -> list[Thread]:
        return []

    def idle_burn(self, recipe: Recipe, replica: int, after: Workload | None) -> dict[int, float]:
        return {}

    def alone(self, recipe: Recipe, work: Workload, seconds: float) -> Arm:
        return Arm([Block([1.0])], Conditions(working=1))


class ReplayedSampler(_NoProcesses):
    """Gives the pairs of a recorded timing again, one for each replica in the order of asking."""

    def __init__(self, timing: Experiment) -> None:
        super().__init__()
        self._timing = timing
        self._replicas: list[int] = []

    def sample(
        self,
        scenario: Scenario,
        replica: int,
        further: Sequence[Recipe] = (),
        length: float = 1,
        brief: bool = False,
    ) -> Sample:
        if replica not in self._replicas:
            self._replicas.append(replica)
        pair = self._timing.pairs[self._replicas.index(replica)]
        control = Arm(pair.control, self._timing.before or Conditions())
        return Sample([control, Arm(pair.treatment, self._timing.after)], pair.foreign)


@dataclass(frozen=True)
class Behaviour:
    """What a simulated library does to others, unless the variable `cured_by` is set."""

    pins: float = 1  # the share of the CPUs that its import leaves to the caller
    spin: float = 1  # how much slower a call is right after one of its own
    drag: float = 1  # how much slower every call is once it is imported
    cured_by: str = ""


@dataclass(frozen=True)
class Noise:
    luck: float = 0.025  # the spread of the log latency between processes
    jitter: float = 0.05  # the same between calls
    bursts: float = 0  # the share of blocks that meet a neighbour
    neighbour: float = 0  # the share of the CPUs that a steady neighbour holds


class SimulatedSampler(_NoProcesses):
    """A host of any size, on which every workload scales perfectly and takes 1 ms on all CPUs."""

    def __init__(
        self, cpus: int, libraries: Mapping[str, Behaviour], noise: Noise, seed: int
    ) -> None:
        super().__init__()
        self._cpus = cpus
        self._libraries = libraries
        self._noise = noise
        self._random = random.Random(seed)
        self._luck: dict[Key, float] = {}
        self.samples_taken = 0

    def sample(
        self,
        scenario: Scenario,
        replica: int,
        further: Sequence[Recipe] = (),
        length: float = 1,
        brief: bool = False,
    ) -> Sample:
        self.samples_taken += 1
        arms = []
        for index, keys in enumerate(arm_keys(scenario, replica, further)):
            self.start(keys)
            between = scenario.culprit_work if index and scenario.kind == "alternating" else None
            arms.append(self._arm(keys[0], between, round(6 * length)))
        return Sample(arms, self._cpus * (self._noise.neighbour + self._noise.bursts / 2))

    def alone(self, recipe: Recipe, work: Workload, seconds: float) -> Arm:
        return self._arm((recipe, 0), None, 1)

    def idle_burn(self, recipe: Recipe, replica: int, after: Workload | None) -> dict[int, float]:
        spins = after and self._behaviour(recipe, after[0]).spin > 1
        return dict.fromkeys(range(1, self._cpus), 1.0) if spins else {}

    def _behaviour(self, recipe: Recipe, library: str) -> Behaviour:
        behaviour = self._libraries.get(library, Behaviour())
        return Behaviour() if behaviour.cured_by in dict(recipe.env) else behaviour

    def _arm(self, key: Key, between: Workload | None, blocks: int) -> Arm:
        recipe, allowed = key[0], self._cpus
        ms = self._luck.setdefault(key, self._random.lognormvariate(0, self._noise.luck))
        for step in recipe.steps:
            if step.kind == "restore" or "sched_setaffinity" in step.code:
                allowed = self._cpus
            elif step.kind == "import":
                behaviour = self._behaviour(recipe, step.library)
                allowed = min(allowed, max(1, int(self._cpus * behaviour.pins)))
                ms *= behaviour.drag
        if between:
            ms *= self._behaviour(recipe, between[0]).spin
        # A neighbour prefers the CPUs that are left idle.
        running = min(allowed, self._cpus * (1 - self._noise.neighbour))
        mask = cpu_list(range(allowed))
        conditions = Conditions(
            mask=mask, reach=mask, threads=allowed, working=allowed, demand=allowed
        )
        return Arm(
            [self._block(ms * self._cpus / running, allowed - running) for _ in range(blocks)],
            conditions,
        )

    def _block(self, ms: float, waiting: float) -> Block:
        if self._random.random() < self._noise.bursts:
            ms *= self._random.uniform(1.3, 3)
            waiting += self._cpus / 3
        calls = [ms * self._random.lognormvariate(0, self._noise.jitter) for _ in range(4)]
        return Block(calls, [1.0] * len(calls), waiting)
