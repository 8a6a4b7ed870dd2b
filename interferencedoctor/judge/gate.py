"""Which findings a gate lets through: those that are ignored, and those that a baseline already had."""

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

    def apply(self, report: Report) -> Report:
        """A gate with no rules keeps what a saved report had accepted; any other judges it afresh."""
        if not self.ignore and self.baseline is None:
            return report
        return replace(report, findings=[replace(each, accepted=self._reason(each)) for each in report.findings])

    def unmatched(self, report: Report) -> list[str]:
        return [pattern for pattern in self.ignore if not any(_matches(each, pattern) for each in report.findings)]

    def _reason(self, finding: Finding) -> str | None:
        if any(_matches(finding, pattern) for pattern in self.ignore):
            return "ignored"
        known = self.baseline.findings if self.baseline else []
        if any(old.id == finding.id and not clearly_worse(finding, old) for old in known):
            return "in the baseline"
        return None
