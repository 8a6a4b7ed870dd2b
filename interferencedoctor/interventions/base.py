"""What every kind of intervention offers, and the setup that it applies itself to."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from msgspec import Struct

from ..model.base import Location
from ..model.scenario import Recipe, Step

# What it says about a failure if an intervention cures it, from the most telling to the least.
Cause = Literal[
    "start", "state", "loading", "order", "first-call", "absence", "variable", "package", "setting"
]


@dataclass(frozen=True)
class Anchor:
    """A step of the subject: a line of a program, or the last step of a library in a worker."""

    step: str
    library: str | None
    line: Location | None


@dataclass
class Snippet:
    """Code around one step. With an anchor, the step stays where it is and `after` follows it."""

    anchor: Anchor | None = None
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    step: str = ""  # without an anchor: the step, which moves to the top of the program

    @property
    def first(self) -> str:
        parts = [*dict.fromkeys(self.before), self.step]
        if not self.anchor:
            parts += self.after
        return "\n".join(part for part in parts if part)

    @property
    def then(self) -> str:
        return "\n".join(self.after) if self.anchor else ""


@dataclass(frozen=True)
class Edit:
    """A change to a line of the user's, which only a trial's private copy of the file gets."""

    line: Location
    description: str
    rewrite: Callable[[str], str]  # of the file's source; it raises ValueError if it cannot


@dataclass
class Setup:
    """How a trial differs from the subject as it is."""

    env: dict[str, str | None] = field(default_factory=dict)  # null unsets
    snippets: dict[Hashable, Snippet] = field(default_factory=dict)
    postponed: list[str] = field(default_factory=list)  # packages, until they are first used
    dropped: list[str] = field(default_factory=list)  # arguments of the command
    arguments: dict[str, str] = field(default_factory=dict)  # by option or mark, other values
    edits: list[Edit] = field(default_factory=list)
    packages: dict[str, str | None] = field(default_factory=dict)  # versions; null uninstalls
    builds: dict[str, str] = field(default_factory=dict)  # requirements, for some of those
    links: dict[str, str] = field(default_factory=dict)  # in folders that `env` names, to files
    replaced: list[str] = field(default_factory=list)  # packages to remove before any is installed
    command: str | None = None  # for the user to run; no trial can

    def run_first(self, code: str) -> None:
        self.snippets[code] = Snippet(step=code)

    @property
    def first(self) -> str:
        """The code that runs before the program's own."""
        codes = [snippet.first for snippet in self.snippets.values()]
        return "\n".join(code for code in codes if code)

    @property
    def anchored(self) -> list[tuple[Anchor, str]]:
        """The code that runs right after a step, with that step."""
        snippets = self.snippets.values()
        return [(snippet.anchor, snippet.then) for snippet in snippets if snippet.anchor]

    def applied_to(self, recipe: Recipe) -> Recipe:
        """Return the recipe of a scan's worker with these variables and this code."""
        steps = list(recipe.steps)
        for anchor, code in self.anchored:
            own = [index for index, step in enumerate(steps) if step.library == anchor.library]
            if own:
                steps.insert(own[-1] + 1, Step("code", code=code))
        if self.first:
            steps.insert(0, Step("code", code=self.first))
        env = dict(recipe.env) | self.env
        return Recipe(tuple(steps), tuple(sorted(env.items())))


class BaseIntervention(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    cause: ClassVar[Cause] = "setting"
    may_skip_work: ClassVar[bool] = False  # a program may answer it by leaving work undone

    owner: str | None = None  # the library whose setting or change it is
    knob: str = ""  # interventions with the same knob are alternatives
    note: str = ""  # for the user
    usual: bool = False  # it is commonly advised, so it is named even when another works
    guessed: bool = False  # nothing documents it, so it is named only if it helps

    def apply(self, setup: Setup) -> None:
        raise NotImplementedError

    def describe(self) -> str:
        """Name the change in a few words."""
        raise NotImplementedError

    @property
    def key(self) -> Hashable:
        """Equal for the same change, whoever proposed it."""
        raise NotImplementedError

    @property
    def libraries(self) -> list[str]:
        """The libraries that it implicates if it cures a failure."""
        return [self.owner] if self.owner else []

    def conflicts_with(self, other: "BaseIntervention") -> bool:
        return bool(self.knob) and self.knob == other.knob and self.key != other.key


def last_call(code: str) -> str:
    """Return the line that does the work of some code. The lines before it only prepare."""
    lines = [line.strip() for line in code.splitlines() if line.strip()]
    calls = [line for line in lines if not line.startswith(("import ", "from ", "#"))]
    return "; ".join(calls[-1:] or lines)
