"""What each library does alone, and the recipes that follow from that."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..model.observations import Change
from ..model.scenario import Recipe, Scenario, Step, Workload
from ..rules.thresholds import BURNING
from ..subjects.targets import Target

SLOW_START = 1  # seconds


@dataclass
class Survey:
    """One library, alone in a process."""

    target: Target
    steps: tuple[Step, ...]
    seconds: float = 0
    # Unlike `seconds`, this is free of a cold disk cache and of the workers started beside it.
    cpu_seconds: float = 0
    objects: list[str] = field(default_factory=list)
    changes: list[tuple[Step, Change]] = field(default_factory=list)
    restless: bool = False
    # From a few calls of its first workload.
    call_ms: float = 0
    helpers: int = 0  # threads besides the caller that it keeps
    burn_after_call: float = 0
    working: int = 0  # threads at work in the calls, or spinning after them
    pool_owners: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def work(self) -> Workload | None:
        return self.target.probe.first_work if Step("use", self.name) in self.steps else None

    @property
    def decodings(self) -> list[Workload]:
        """Its workloads that decode a video or an image."""
        return [(self.name, workload) for workload in self.target.probe.media.values()]

    @property
    def spins(self) -> bool:
        return self.burn_after_call >= BURNING

    @property
    def slow_to_start(self) -> bool:
        return self.cpu_seconds > SLOW_START

    @property
    def pin(self) -> Step | None:
        return next((step for step, change in self.changes if change.kind == "mask"), None)

    @property
    def alone(self) -> Recipe:
        """The library's own recipe, without a query that would make it its own culprit."""
        harmful_query = self.pin and self.pin.kind == "query"
        return Recipe(self.steps[:-1] if harmful_query else self.steps)

    def steps_through(self, last: Step) -> tuple[Step, ...]:
        return self.steps[: self.steps.index(last) + 1]


def recipe_together(
    members: Sequence[tuple[Step, ...]], pinners: Container[str], again: bool = True
) -> Recipe:
    """Return a recipe in which each library takes all its steps in turn.

    A pin is undone, so that it hides nothing; it is tried by itself. With `again`, each library
    works once more when all are loaded.
    """
    steps: list[Step] = []
    for own in members:
        steps += own
        if own[0].library in pinners:
            steps.append(Step("restore"))
    if again:
        steps += [step for own in members[:-1] for step in own if step.kind == "use"]
    return Recipe(tuple(steps))


class Surveys(dict[str, Survey]):
    """The libraries that work alone, by name."""

    def __init__(self, named: bool = True, quick: bool = False) -> None:
        self.named, self.quick = named, quick
        self.groups: list[list[str]] = []  # orders in which several work in one process
        self.clashes: list[list[str]] = []  # orders in which they do not

    def culprits(self) -> list[Survey]:
        """Return the surveys, a bare runtime after whatever loads it, for `covered` to fold in."""
        return sorted(
            self.values(), key=lambda survey: (survey.target.is_runtime, -len(survey.objects))
        )

    def timed(self) -> list[Survey]:
        """Return the surveys with a workload.

        A runtime that nobody named is timed through a library that runs on it.
        """
        working = [survey for survey in self.culprits() if survey.work]
        pooled = [survey.name for survey in working if survey.helpers]
        return [survey for survey in working if self.named or not self.covered(survey.name, pooled)]

    def accusable(
        self, blamed: Callable[[str], list[str]], pattern: str = "quota"
    ) -> Iterator[str]:
        """Yield the libraries that may be blamed.

        It is lazy, so that a runtime is spared once a library that loads it has been blamed.
        """
        for survey in self.timed():
            if not survey.target.borrowed and not self.covered(survey.name, blamed(pattern)):
                yield survey.name

    def spinning(self, names: Callable[[], Iterable[str]]) -> Iterator[str]:
        return (name for name in names() if self[name].spins)

    def victims_of(self, culprit: str = "") -> list[str]:
        """Return the victims, the most telling first: parallel, real, cheap and varied."""

        def preference(survey: Survey) -> tuple[bool, bool, bool, int, float]:
            workloads = len(survey.target.probe.workloads)
            return (
                not survey.helpers,
                survey.slow_to_start,
                survey.target.is_runtime,
                -workloads,
                survey.cpu_seconds,
            )

        names = [survey.name for survey in sorted(self.timed(), key=preference)]
        if not culprit:
            return names
        return [name for name in names if name != culprit and not self.loads(culprit, name)]

    def loads(self, name: str, runtime: str) -> bool:
        target = self[runtime].target
        return target.is_runtime and name in self and target.path in self[name].objects

    def covered(self, name: str, blamed: Iterable[str]) -> bool:
        """Whether a library that is blamed already loads this runtime: one cause is one finding."""
        return any(other != name and self.loads(other, name) for other in blamed)

    def clash(self, *names: str) -> bool:
        return any(len(order) > 1 and set(order) <= set(names) for order in self.clashes)

    def calm_groups(self) -> list[list[str]]:
        """Return the groups without the libraries that never rest, which would slow everyone."""
        calm = ([name for name in order if not self[name].restless] for order in self.groups)
        return [order for order in calm if len(order) > 1]

    def together(self, order: Sequence[str], again: bool = True) -> Recipe:
        """Return the recipe that loads these libraries in this order.

        A quick scan restores the mask after everyone, so that it need not wait to learn who pins.
        """
        pinners = [name for name in order if self[name].pin or (self.quick and len(order) > 1)]
        return recipe_together([self[name].steps for name in order], pinners, again)

    def lasting(self, treatment: Recipe, work: Workload, culprit: str = "") -> Scenario:
        """Return the scenario that times `work` in `treatment` against the victim alone.

        Where the treatment undoes the victim's own pin, so does the control, or others would get
        the blame.
        """
        victim = self[work[0]]
        undone = victim.pin in victim.alone.steps and Step("restore") in treatment.steps
        return Scenario(
            kind="lasting",
            treatment=treatment,
            control=self.together([victim.name]) if undone else victim.alone,
            work=work,
            culprit_work=self[culprit].work if Step("use", culprit) in treatment.steps else None,
        )

    def works_of(self, name: str) -> list[Workload]:
        return [(name, workload) for workload in self[name].target.probe.workloads]
