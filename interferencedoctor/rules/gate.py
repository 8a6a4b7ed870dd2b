"""Decides what a CI gate lets through.

That is findings that are ignored or that a baseline had, and perhaps "could not tell".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from msgspec.structs import replace

from ..engine.thresholds import SLOWER
from ..model.findings import Finding
from ..model.report import Report, at_least


def clearly_worse(now: Finding, then: Finding) -> bool:
    """Return whether a finding is worse than it was in the baseline.

    Noise must not fail a gate: a slowdown has to grow by the threshold, and leave the old interval.
    """
    if not at_least(then.severity, now.severity):
        return True
    new, old = now.slowdown, then.slowdown
    if not new or not old:
        return False
    return new.ratio >= SLOWER * old.ratio and new.low > old.high


def _matches(finding: Finding, pattern: str) -> bool:
    return finding.id == pattern or fnmatchcase(finding.id, pattern)


@dataclass(frozen=True)
class Gate:
    ignore: Sequence[str] = ()
    baseline: Report | None = None
    allow_inconclusive: bool = False

    def apply(self, report: Report) -> Report:
        """Return the report with the findings that this gate accepts marked.

        A gate with no rules keeps what a saved report had accepted. Any other judges afresh.
        """
        report = replace(report, allow_inconclusive=self.allow_inconclusive)
        if not self.ignore and self.baseline is None:
            return report
        findings = [replace(finding, accepted=self._reason(finding)) for finding in report.findings]
        return replace(report, findings=findings, stale=self._stale(report))

    def unmatched(self, report: Report) -> list[str]:
        """Return the patterns to ignore that match no finding."""
        return [
            pattern
            for pattern in self.ignore
            if not any(_matches(finding, pattern) for finding in report.findings)
        ]

    def _stale(self, report: Report) -> list[str]:
        """Return the ids of the baseline's findings that are gone."""
        found = {finding.id for finding in report.findings if finding.severity != "note"}
        known = self.baseline.findings if self.baseline else []
        return [old.id for old in known if old.severity != "note" and old.id not in found]

    def _reason(self, finding: Finding) -> str | None:
        """Return why the finding is accepted, or None if it is not."""
        if any(_matches(finding, pattern) for pattern in self.ignore):
            return "ignored"
        known = self.baseline.findings if self.baseline else []
        if any(old.id == finding.id and not clearly_worse(finding, old) for old in known):
            return "in the baseline"
        return None
