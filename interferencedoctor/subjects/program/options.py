"""What `run`, `tune` and `bisect` are asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...interventions import SetArgument, SetVariable, Variant
from ...interventions.set_argument import mark_of, with_arguments
from ...model.metrics import Objective, Resource


@dataclass(frozen=True)
class RunOptions:
    command: list[str]  # a script, a notebook or a command with its arguments; or -m and a module
    python: str | None = None
    verify: bool = False
    duration: float | None = None
    hang_after: float = 10.0
    ends_hangs: bool = True  # false for a plain `run` without --hang-after
    in_place: bool = False  # trials may write to the real files
    stdout_to_stderr: bool = False
    own: Sequence[str] = ()
    probes: Sequence[Path] = ()
    load: str | None = None
    check: str | None = None
    metric: str | None = None
    higher_is_better: bool = False
    budget: float | None = None  # null: the default, with a short search on a long job
    minimises: Resource = "time"
    vary: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by mark or variable
    cuts_long_jobs: bool = False
    wants_scripts: bool = False  # then the search for steps may take all the budget that is left

    def _is_marked(self, name: str) -> bool:
        return any(mark_of(name) in word for word in self.command)

    @property
    def first_values(self) -> dict[str, str]:
        """What the command's marks stand for in the program as it is."""
        return {name: values[0] for name, values in self.vary.items() if self._is_marked(name)}

    @property
    def first_command(self) -> list[str]:
        return with_arguments(self.command, self.first_values)

    @property
    def varied(self) -> list[Variant]:
        """The other values of --vary."""
        variants: list[Variant] = []
        for name, values in self.vary.items():
            if self._is_marked(name):
                variants += [(SetArgument(argument=name, value=value),) for value in values[1:]]
            else:
                variants += [(SetVariable(variable=name, value=value),) for value in values]
        return variants

    @property
    def objective(self) -> Objective | None:
        """Null for a program that is stopped by the clock, which always takes the same time."""
        if self.metric:
            return Objective("figure", self.higher_is_better, pattern=self.metric)
        return Objective("seconds") if self.load or not self.duration else None

    @property
    def words(self) -> list[str]:
        """The options as the user would type them, as far as they decide whether a run fails."""
        valued = {"--python": self.python, "--load": self.load, "--check": self.check}
        valued["--duration"] = f"{self.duration:g}" if self.duration else None
        return [word for name, value in valued.items() if value for word in (name, value)]
