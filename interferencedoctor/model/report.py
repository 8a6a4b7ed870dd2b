"""The record of an examination, and the report: that record with its diagnosis."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from .base import SEVERITIES, Gap, Interval, Location, Severity
from .costs import Line, Program
from .evidence import Change, Experiment, Failure, Thread
from .profile import Profile
from .scenario import Fix, Scenario
from .setting import Environment, FileClash, Host

SCHEMA_VERSION = 1
FailOn = Literal["error", "warning", "never"]
Outcome = Literal["found", "clear", "inconclusive"]


class Measurement(Struct, frozen=True, kw_only=True):
    """One row of a finding. The samples are a spread of the raw ones, for plots."""

    victim: str | None
    workload: str
    before_ms: float | None
    after_ms: float | None
    slowdown: Interval | None
    basis: str = ""
    location: Location | None = None
    before_samples: list[float] = []
    after_samples: list[float] = []


class Finding(Struct, kw_only=True):
    id: str
    mechanism: str
    severity: Severity
    culprit: str | None
    victims: list[str] = []
    slowdown: Interval | None = None
    location: Location | None = None
    fixes: list[Fix] = []
    title: str = ""
    trigger: str = ""
    measurements: list[Measurement] = []
    evidence: list[str] = []
    advice: list[str] = []
    suspects: list[str] = []
    stack: list[str] = []
    scenario: Scenario | None = None
    accepted: str | None = None  # why it does not count at the gate: ignored, or in the baseline

    def __post_init__(self) -> None:
        self.evidence = list(dict.fromkeys(self.evidence))


class Cure(Struct, frozen=True, kw_only=True):
    """The smallest set of fixes, and what came of trying them together."""

    fixes: list[Fix]
    status: Literal["verified", "partial", "untested"]
    cures: list[str]  # ids of findings
    remains: list[str] = []


class Record(Struct, kw_only=True):
    """All that was seen. Diagnosis is a pure function of it."""

    command: Literal["scan", "run", "attach", "read-profile"] = "scan"
    tool_version: str = ""
    created: str = ""
    seconds: float = 0
    seed: int = 0
    quick: bool = False
    workers: int | None = None
    processes_started: int = 0
    host: Host = field(default_factory=Host)
    environment: Environment = field(default_factory=Environment)
    program: Program | None = None
    profile: Profile | None = None
    ruled_out: list[str] = []
    skipped: list[Gap] = []
    cure: Cure | None = None
    trials: dict[str, list[Fix]] = {}  # by finding id
    changes: list[Change] = []
    failures: list[Failure] = []
    clashes: list[FileClash] = []
    threads: list[Thread] = []
    lines: list[Line] = []
    experiments: list[Experiment] = []


class Report(Record, kw_only=True):
    schema_version: int
    verdict: Outcome
    findings: list[Finding]
    redacted: bool = False

    def failing(self, fail_on: FailOn = "error") -> list[Finding]:
        if fail_on == "never":
            return []
        return [finding for finding in self.findings if not finding.accepted and at_least(finding.severity, fail_on)]

    def blocking(self, fail_on: FailOn = "error") -> list[Gap]:
        """The gaps that stand between this report and a pass."""
        return [gap for gap in self.skipped if at_least(gap.could_hide, "error" if fail_on == "never" else fail_on)]

    def exit_code(self, fail_on: FailOn = "error") -> int:
        return 1 if self.failing(fail_on) else 3 if self.blocking(fail_on) else 0


def at_least(severity: Severity, level: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(level)
