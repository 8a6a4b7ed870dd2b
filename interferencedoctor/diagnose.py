"""From a record to a report. Pure, so a recording can be replayed anywhere."""

from __future__ import annotations

import msgspec

from .measure.stats import THRESHOLD
from .mechanisms import MECHANISMS, explaining
from .model.base import SEVERITIES
from .model.evidence import Experiment
from .model.report import SCHEMA_VERSION, Finding, Record, Report


def _harmed(experiment: Experiment) -> bool:
    """Slower; or perhaps slower where the state speaks for itself, which the mechanism may report as a warning."""
    if experiment.stage == "screen":  # a lone pair names a further victim only with room to spare
        return bool(experiment.slowdown and experiment.slowdown.low >= THRESHOLD)
    evident = experiment.stage == "observed" or experiment.pattern in ("lasting", "quota")
    return experiment.verdict == "slower" or (experiment.verdict == "inconclusive" and evident)


def _is(finding: Finding, flag: str) -> bool:
    return bool(getattr(MECHANISMS[finding.mechanism], flag, False))


def _rank(finding: Finding) -> tuple[int, bool, float]:
    """By severity, then harm. An error without a ratio is a crash or a wrong number: worse than any slowdown."""
    unmeasured = float("inf") if finding.severity == "error" else 0.0
    harm = finding.slowdown.ratio if finding.slowdown else unmeasured
    look_alike = _is(finding, "LOOK_ALIKE")
    return SEVERITIES.index(finding.severity), look_alike, _is(finding, "LAST_RESORT") if look_alike else -harm


def findings(record: Record) -> list[Finding]:
    slowed = [(explaining(each), each) for each in record.experiments if _harmed(each)]
    found: dict[str, Finding] = {}
    for name, mechanism in MECHANISMS.items():
        for finding in mechanism.diagnose(record, [each for cause, each in slowed if cause == name]):
            finding.fixes = record.trials.get(finding.id, finding.fixes)
            found.setdefault(finding.id, finding)
    ranked = sorted(found.values(), key=_rank)
    specific = [each for each in ranked if not _is(each, "LAST_RESORT")]
    if record.command == "run" and any(each.severity != "note" or _is(each, "LOOK_ALIKE") for each in specific):
        return specific
    return ranked


def diagnose(record: Record) -> Report:
    fields = {name: getattr(record, name) for name in Record.__struct_fields__}
    report = Report(schema_version=SCHEMA_VERSION, verdict="clear", findings=findings(record), **fields)
    if report.failing("warning"):
        return msgspec.structs.replace(report, verdict="found")
    return msgspec.structs.replace(report, verdict="inconclusive") if report.blocking() else report
