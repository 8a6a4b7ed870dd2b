"""How to make a fault happen again, and what to change so that it does not."""

from typing import Literal

from msgspec import Struct

from .base import Location

Pattern = Literal["lasting", "alternating", "workers", "threads", "quota"]
USAGE_PATTERNS = ("alternating", "workers", "threads")
MOST_CALLERS = 8  # in a scan's crowd, however many workers the user has
Workload = tuple[str, str]  # a library, and one of its workloads


class Remedy(Struct, frozen=True, kw_only=True):
    """A change to try. In `env`, null means unset."""

    env: dict[str, str | None] = {}
    first: str = ""  # code that runs before the program's own
    then: str = ""  # code that runs right after the culprit's step
    after_step: str = ""
    after_library: str | None = None
    after_line: Location | None = None
    command: str | None = None  # a shell command, for what neither variables nor code can do
    # Changes for the user to make by hand, which `note` describes.
    postponed: list[str] = []  # packages to import only when they are first used
    dropped: list[str] = []  # arguments to take off the command
    pins: list[str] = []  # lines for a requirements file
    label: str = ""  # the code in a few words, where its last line does not say
    note: str = ""
    usual: bool = False  # commonly advised, so tried and shown even when another works
    budget: bool = (
        False  # it limits threads by design, so it binds the controls of other trials too
    )

    @property
    def has_code(self) -> bool:
        return bool(self.first or self.then)

    @property
    def is_only_variables(self) -> bool:
        return not (self.has_code or self.command or self.postponed or self.dropped)

    @property
    def hazard(self) -> str:
        """How it could break a program that works, and that it was not tried on."""
        if "set_start_method" in self.first:
            return "spawning breaks a program with no `__main__` guard, or whose tasks cannot be pickled"
        if "PYTHON_GIL" in self.env:
            return "the library may not be safe without the GIL, and a usual Python will not start with that variable"
        return ""

    @property
    def name(self) -> str:
        """In a few words, where nobody should paste it."""
        variables = " ".join(
            f"unset {key}" if value is None else f"{key}={value}" for key, value in self.env.items()
        )
        code = [text.strip() for text in f"{self.first}\n{self.then}".splitlines() if text.strip()]
        # The last call does the work; those before it prepare.
        calls = [text for text in code if not text.startswith(("import ", "from ", "#"))][-1:]
        return (
            "; ".join(
                filter(None, [variables, self.label or "; ".join(calls or code), self.command])
            )
            or self.note
        )

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same change, whatever came of it."""
        by_hand = *self.postponed, *self.dropped
        return (
            tuple(sorted(self.env.items())),
            self.first,
            self.then,
            self.after_step,
            self.command,
            *by_hand,
        )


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

    def fixed(self, *remedies: Remedy) -> "Recipe":
        steps, env = list(self.steps), dict(self.env)
        for remedy in reversed(remedies):
            own = [
                index for index, step in enumerate(steps) if step.library == remedy.after_library
            ]
            if remedy.then and own:
                steps.insert(own[-1] + 1, Step("code", code=remedy.then))
            if remedy.first:
                steps.insert(0, Step("code", code=remedy.first))
            env.update(remedy.env)
        return Recipe(tuple(steps), tuple(sorted(env.items())))

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.env]
        steps = [f"{step.kind} {step.module or step.library}".strip() for step in self.steps]
        return ", ".join(variables + steps)


class Scenario(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A timing of `work` in `treatment` against `control`; or, for the other kinds, a look at `treatment`."""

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
