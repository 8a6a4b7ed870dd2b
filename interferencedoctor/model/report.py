"""The report: a record with its diagnosis."""

from typing import Any, Literal

from .base import SEVERITIES, Gap, Severity
from .findings import Cure, Experiment, ExplainedFailure, Finding
from .record import Examination, Record

SCHEMA_VERSION = 2
FailOn = Literal["error", "warning", "never"]
Outcome = Literal["found", "clear", "inconclusive"]


class Report(Examination, kw_only=True):
    schema_version: int
    verdict: Outcome
    findings: list[Finding]
    redacted: bool = False
    ruled_out: list[str] = []
    skipped: list[Gap] = []
    cure: Cure | None = None
    failures: list[ExplainedFailure] = []
    experiments: list[Experiment] = []  # these hold the record's timings
    converted: bool = False  # an earlier release judged it, on less than today's rules ask for
    # What the gate adds.
    allow_inconclusive: bool = False
    stale: list[str] = []  # the ids of the baseline's errors and warnings that were not found again

    @property
    def record(self) -> Record:
        timings = [timed.timing for timed in self.experiments if timed.stage != "observed"]
        return Record(timings=timings, **common_fields(self))

    def failing(self, fail_on: FailOn = "error") -> list[Finding]:
        if fail_on == "never":
            return []
        return [
            finding
            for finding in self.findings
            if not finding.accepted and at_least(finding.severity, fail_on)
        ]

    def blocking(self, fail_on: FailOn = "error") -> list[Gap]:
        """The gaps that stand between this report and a pass."""
        level = "error" if fail_on == "never" else fail_on
        return [gap for gap in self.skipped if at_least(gap.could_hide, level)]

    def exit_code(self, fail_on: FailOn = "error") -> int:
        if self.failing(fail_on):
            return 1
        return 3 if self.blocking(fail_on) and not self.allow_inconclusive else 0


def common_fields(examination: Examination) -> dict[str, Any]:
    return {name: getattr(examination, name) for name in Examination.__struct_fields__}


def at_least(severity: Severity, level: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(level)
