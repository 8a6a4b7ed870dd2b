"""How to make a fault happen again, and what to change so that it does not."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .base import Interval

Status = Literal["verified", "partial", "ineffective", "harmful", "untested"]
Pattern = Literal["lasting", "alternating", "workers", "threads", "quota"]
THEN = "# ... then, right after "


class Fix(Struct, frozen=True, kw_only=True):
    """Variables (null: unset) and Python code. Code runs first in the program, up to a `# ... then` line."""

    env: dict[str, str | None] = {}
    code: str | None = None
    status: Status = "untested"
    command: str | None = None  # a shell command, for what neither variables nor code can do
    after_library: str | None = None  # whose step the code below the `# ... then` line follows
    usual: bool = False  # commonly advised, so tried and shown even when another fix works
    note: str = ""
    result: str = ""
    slowdown: Interval | None = None  # the victim with the fix, over the unfixed control
    cost: float | None = None  # the culprit's own work with the fix, over without
    samples: list[float] = []  # milliseconds

    @property
    def first(self) -> str:
        return (self.code or "").partition(THEN)[0].strip()

    @property
    def then(self) -> str:
        return (self.code or "").partition(THEN)[2].partition("\n")[2]

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same remedy, whatever came of it."""
        return tuple(sorted(self.env.items())), self.code, self.command


class Step(Struct, frozen=True, omit_defaults=True):
    kind: Literal["import", "use", "query", "code", "restore"]
    library: str = ""
    code: str = ""


class Recipe(Struct, frozen=True, omit_defaults=True):
    """What a fresh process is started with, and the steps that it takes."""

    steps: tuple[Step, ...]
    env: tuple[tuple[str, str | None], ...] = ()

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(step.library for step in self.steps if step.library))

    def continues(self, other: Recipe) -> bool:
        return self.env == other.env and self.steps[: len(other.steps)] == other.steps and self != other

    def fixed(self, *fixes: Fix) -> Recipe:
        steps, env = list(self.steps), dict(self.env)
        for fix in reversed(fixes):
            own = [index for index, step in enumerate(steps) if step.library == fix.after_library]
            if fix.then and own:
                steps.insert(own[-1] + 1, Step("code", code=fix.then))
            if fix.first:
                steps.insert(0, Step("code", code=fix.first))
            env.update(fix.env)
        return Recipe(tuple(steps), tuple(sorted(env.items())))


class Scenario(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A timing of `work` in `treatment` against `control`; or, for the other kinds, a look at `treatment`."""

    kind: Pattern | Literal["state", "failure", "fork"]
    treatment: Recipe
    control: Recipe | None = None
    work: tuple[str, str] | None = None  # library and workload
    culprit_work: tuple[str, str] | None = None
    callers: int = 1
    serial: bool = False  # the control makes all the callers' calls one after another
    watch: tuple[str, str] | None = None  # for `state`: the kind and subject of the change

    @property
    def is_crowd(self) -> bool:
        return self.kind == "workers"
