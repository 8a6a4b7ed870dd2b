"""The interface to timings. The code that decides what to measure knows only this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ...model.observations import Thread
from ...model.scenario import Recipe, Scenario, Workload
from ...model.timing import Block, Conditions

Key = tuple[Recipe, int]  # replicas of a recipe are independent processes
_APART = 100  # added to a control's replica, so that it never shares a process with the treatment


@dataclass(frozen=True)
class Arm:
    """The turns of one side of a comparison, and what its threads did in them."""

    blocks: list[Block]
    conditions: Conditions = Conditions()
    threads: list[Thread] = field(default_factory=list)


@dataclass(frozen=True)
class Sample:
    """Arms that were timed in turns: the control, the treatment, and any further treatments."""

    arms: list[Arm]
    foreign: float = 0  # CPUs' worth of other load meanwhile


class Sampler(Protocol):
    def sample(
        self,
        scenario: Scenario,
        replica: int,
        further: Sequence[Recipe] = (),
        length: float = 1,
        brief: bool = False,
    ) -> "Sample":
        """Time the arms in turns.

        `length` multiplies the usual time. `brief` says that it is one of many for a crowd.
        """

    def alone(self, recipe: Recipe, work: Workload, seconds: float) -> Arm:
        """Time one turn, with nothing to compare it with."""

    def idle_burn(self, recipe: Recipe, replica: int, after: Workload | None) -> dict[int, float]:
        """Return the share of a CPU that each idle thread wants, `after` a call or at rest."""

    def latest_threads(self, key: Key) -> list[Thread]:
        """Return what a worker's threads did in its latest turns."""

    def start(self, keys: Sequence[Key]) -> list[bool]:
        """Start processes side by side, ahead of their turns, and tell which of them work."""

    def start_seconds(self, recipe: Recipe) -> float: ...

    def spare(self, recipe: Recipe, replicas: Iterable[int] = (0,)) -> None:
        """These processes are not needed as they are, and may go on to a longer recipe."""

    def end(self, recipe: Recipe, but: int | None = None) -> None: ...


def arm_keys(scenario: Scenario, replica: int, further: Sequence[Recipe] = ()) -> list[list[Key]]:
    """Return the processes of each arm, the control first.

    A crowd's replicas overlap: its luck lies in the scheduler, which starts afresh.
    """
    assert scenario.control
    replicas = [replica]
    if scenario.kind == "workers":
        replicas = [(replica + index) % (scenario.callers + 1) for index in range(scenario.callers)]
    offset = _APART if scenario.control == scenario.treatment else 0
    controls = replicas[:1] if scenario.serial else replicas
    arms = [[(scenario.control, number + offset) for number in controls]]
    for recipe in (scenario.treatment, *further):
        arms.append([(recipe, number) for number in replicas])
    return arms
