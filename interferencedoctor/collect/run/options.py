"""What `run` is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    command: list[str]  # a script and its arguments, or ["-m", module, ...]
    python: str | None = None
    verify: bool = False
    duration: float | None = None
    hang_after: float = 10.0
    stdout_to_stderr: bool = False
