"""What `run` and `tune` are asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...model.tuning import Yardstick


@dataclass(frozen=True)
class RunOptions:
    command: list[
        str
    ]  # a script, a notebook or a command, with its arguments; or ["-m", module, ...]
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
    def yardstick(self) -> Yardstick:
        return Yardstick(bool(self.load), self.metric, self.higher_is_better)

    @property
    def has_yardstick(self) -> bool:
        """A program that is stopped by the clock always takes the same time."""
        return bool(self.load or self.metric or not self.duration)

    @property
    def words(self) -> list[str]:
        """As the user would type them, as far as they decide what is run and whether it fails."""
        valued = {"--python": self.python, "--load": self.load, "--check": self.check}
        valued["--duration"] = f"{self.duration:g}" if self.duration else None
        return [word for name, value in valued.items() if value for word in (name, value)]
