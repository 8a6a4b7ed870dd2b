"""How a scan's workers make a fault happen."""

from typing import Literal

from msgspec import Struct

Pattern = Literal["lasting", "alternating", "workers", "threads", "quota"]
USAGE_PATTERNS = ("alternating", "workers", "threads")
MOST_CALLERS = 8  # in a scan's crowd, however many workers the user has
Workload = tuple[str, str]  # a library, and one of its workloads


class Step(Struct, frozen=True, omit_defaults=True):
    kind: Literal["import", "use", "query", "code", "restore"]
    library: str = ""
    code: str = ""
    module: str = ""  # for the import of one of the library's submodules


class Recipe(Struct, frozen=True, omit_defaults=True):
    """What a fresh process is started with, and the steps that it takes."""

    steps: tuple[Step, ...]
    env: tuple[tuple[str, str | None], ...] = ()

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(step.library for step in self.steps if step.library))

    def continues(self, other: "Recipe") -> bool:
        return (
            self.env == other.env
            and self.steps[: len(other.steps)] == other.steps
            and self != other
        )

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.env]
        steps = [f"{step.kind} {step.module or step.library}".strip() for step in self.steps]
        return ", ".join(variables + steps)


class Scenario(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A timing of `work` in `treatment` against `control`, or only a look at `treatment`."""

    kind: Pattern | Literal["state", "failure", "fork"]
    treatment: Recipe
    control: Recipe | None = None
    work: Workload | None = None
    culprit_work: Workload | None = None
    callers: int = 1
    serial: bool = False  # the control makes all the callers' calls one after another
    watch: tuple[str, str] | None = None  # for `state`: the kind and subject of the change

    @property
    def is_crowd(self) -> bool:
        return self.kind == "workers"
