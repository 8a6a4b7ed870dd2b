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
    cpu_seconds: float = (
        0  # unlike `seconds`, free of a cold disk cache and of the workers started beside it
    )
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
        """Without a query that would make the library its own culprit."""
        harmful_query = self.pin and self.pin.kind == "query"
        return Recipe(self.steps[:-1] if harmful_query else self.steps)

    def steps_through(self, last: Step) -> tuple[Step, ...]:
        return self.steps[: self.steps.index(last) + 1]


def company_recipe(
    members: Sequence[tuple[Step, ...]], pinners: Container[str], again: bool = True
) -> Recipe:
    """Each library takes all its steps. A pin is undone, so that it hides nothing; it is tried by itself.

    With `again`, each works once more when all are loaded.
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
        """A bare runtime comes after whatever loads it, so that `covered` can fold it in."""
        return sorted(self.values(), key=lambda each: (each.target.is_runtime, -len(each.objects)))

    def timed(self) -> list[Survey]:
        """Those with a workload. A runtime that nobody named is timed through a library that runs on it."""
        working = [each for each in self.culprits() if each.work]
        pooled = [each.name for each in working if each.helpers]
        return [each for each in working if self.named or not self.covered(each.name, pooled)]

    def accusable(
        self, blamed: Callable[[str], list[str]], pattern: str = "quota"
    ) -> Iterator[str]:
        """Lazily, so that a runtime is spared once a library that loads it has been blamed."""
        for survey in self.timed():
            if not survey.target.borrowed and not self.covered(survey.name, blamed(pattern)):
                yield survey.name

    def spinning(self, names: Callable[[], Iterable[str]]) -> Iterator[str]:
        return (name for name in names() if self[name].spins)

    def victims_of(self, culprit: str = "") -> list[str]:
        """First come the most telling to lead a finding: parallel, real, cheap and varied."""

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
        """A library that never rests would slow everyone; it is tried by itself."""
        calm = ([name for name in order if not self[name].restless] for order in self.groups)
        return [order for order in calm if len(order) > 1]

    def in_company(self, order: Sequence[str], again: bool = True) -> Recipe:
        """A quick scan restores the mask after everyone, so that it need not wait to learn who pins."""
        pinners = [name for name in order if self[name].pin or (self.quick and len(order) > 1)]
        return company_recipe([self[name].steps for name in order], pinners, again)

    def lasting(self, treatment: Recipe, work: Workload, culprit: str = "") -> Scenario:
        """Where the victim's own pin is undone in the treatment, so it is in the control, or others get the blame."""
        victim = self[work[0]]
        undone = victim.pin in victim.alone.steps and Step("restore") in treatment.steps
        return Scenario(
            kind="lasting",
            treatment=treatment,
            control=self.in_company([victim.name]) if undone else victim.alone,
            work=work,
            culprit_work=self[culprit].work if Step("use", culprit) in treatment.steps else None,
        )

    def works_of(self, name: str) -> list[Workload]:
        return [(name, workload) for workload in self[name].target.probe.workloads]
