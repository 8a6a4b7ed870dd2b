"""What a gate lets through: findings that are ignored or that a baseline had, and perhaps "could not tell"."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from msgspec.structs import replace

from ..model.findings import Finding
from ..model.report import Report, at_least
from .thresholds import SLOWER


def clearly_worse(now: Finding, then: Finding) -> bool:
    """Noise must not fail a gate: a slowdown has to grow by the threshold, and leave the old interval."""
    if not at_least(then.severity, now.severity):
        return True
    new, old = now.slowdown, then.slowdown
    return bool(new and old and new.ratio >= SLOWER * old.ratio and new.low > old.high)


def _matches(finding: Finding, pattern: str) -> bool:
    return finding.id == pattern or fnmatchcase(finding.id, pattern)


@dataclass(frozen=True)
class Gate:
    ignore: Sequence[str] = ()
    baseline: Report | None = None
    allow_inconclusive: bool = False

    def apply(self, report: Report) -> Report:
        """A gate with no rules keeps the findings that a saved report had accepted; any other judges them afresh."""
        report = replace(report, allow_inconclusive=self.allow_inconclusive)
        if not self.ignore and self.baseline is None:
            return report
        findings = [replace(each, accepted=self._reason(each)) for each in report.findings]
        return replace(report, findings=findings, stale=self._stale(report))

    def unmatched(self, report: Report) -> list[str]:
        return [
            pattern
            for pattern in self.ignore
            if not any(_matches(each, pattern) for each in report.findings)
        ]

    def _stale(self, report: Report) -> list[str]:
        found = {finding.id for finding in report.findings if finding.severity != "note"}
        known = self.baseline.findings if self.baseline else []
        return [old.id for old in known if old.severity != "note" and old.id not in found]

    def _reason(self, finding: Finding) -> str | None:
        if any(_matches(finding, pattern) for pattern in self.ignore):
            return "ignored"
        known = self.baseline.findings if self.baseline else []
        if any(old.id == finding.id and not clearly_worse(finding, old) for old in known):
            return "in the baseline"
        return None
