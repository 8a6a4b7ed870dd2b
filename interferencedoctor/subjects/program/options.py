"""What `run`, `tune` and `bisect` are asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...model.metrics import Objective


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
    budget: float = 300.0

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
