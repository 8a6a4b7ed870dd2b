"""Words a finding: what is slow and by how much, what did it, the evidence, and the cure."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from ....model.base import Interval
from ....model.findings import LOOK_ALIKES, Finding, Measurement
from ....model.report import Report
from ....words import count, duration, listed, unwrapped
from ..document import Card, Fact, Limits, first, verbatim
from ..text import joined
from . import fixes
from .frames import stack


def without_harmless(report: Report) -> Report:
    """Drop the routine notes that nearly every report has.

    Nearly every library sets a variable or a handler as it loads, and many bring their own OpenMP.
    """
    common = ("environment", "duplicate-runtime")
    kept = [
        finding
        for finding in report.findings
        if finding.mechanism not in common or not _routine(finding)
    ]
    return structs.replace(report, findings=kept)


def cards(report: Report, limits: Limits) -> list[Card]:
    """Return a card for each finding that there is room for.

    In brief, where a program's time went gets one line, and so do all that `tune` only noticed
    and the faint signs of waste beside a cure.
    """
    brief = limits.brief and report.command in ("run", "tune", "bisect")

    def in_full(rank: int, finding: Finding) -> bool:
        room = limits.in_full * (2 if finding.severity == "error" else 1)
        return rank <= room and (limits.roomy or not _routine(finding))

    def shown(rank: int, finding: Finding) -> Card:
        is_outdone = finding.wastes and report.cure
        is_aside = finding.severity == "note" and (
            finding.mechanism == "hot-spot" or report.command == "tune" or is_outdone
        )
        if brief and is_aside:
            return Card(rank, finding.severity, finding.title, finding.id, [], [], [])
        if in_full(rank, finding):
            return card(rank, finding, report, limits)
        return _brief(rank, finding, report, limits)

    return [
        shown(rank, finding) for rank, finding in enumerate(report.findings[: limits.findings], 1)
    ]


def left_out(report: Report, limits: Limits) -> str:
    hidden = len(report.findings) - limits.findings
    if hidden <= 0:
        return ""
    return f"{count(hidden, 'lower-ranked finding')} left out. The JSON report has all."


def card(rank: int, finding: Finding, report: Report, limits: Limits) -> Card:
    cause = {
        "Trigger": finding.trigger,
        "Location": str(finding.location or ""),
        "Suspects": listed(finding.suspects),
        "Accepted": finding.accepted,
    }
    timed = finding.slowdown or any(row.after_ms is not None for row in finding.measurements)
    effect = _facts("Measured" if timed else "Affected", _measurements(finding), limits.facts)
    effect += [Fact(label, text) for label, text in cause.items() if text]
    proof = _facts("Evidence", finding.evidence, 2 * limits.facts)
    if finding.stack:
        proof.append(
            Fact("Stack", "innermost first", "quiet", [stack(finding.stack, limits.frames)])
        )
    remedy = fixes.offered(finding.fixes, _culprit(finding, report), report, limits)
    remedy += fixes.failed(finding.fixes, limits)
    remedy += _facts("Advice", finding.advice, 2 * limits.facts)
    return Card(
        rank, finding.severity, finding.title or finding.id, finding.id, effect, proof, remedy
    )


def _brief(rank: int, finding: Finding, report: Report, limits: Limits) -> Card:
    whole = card(rank, finding, report, replace(limits, facts=1))
    if _routine(finding):
        return replace(
            whole,
            effect=[fact for fact in whole.effect if fact.label == "Accepted"],
            proof=[],
            remedy=[],
        )
    effect = [fact for fact in whole.effect if fact.label != "Trigger" and fact.tone != "quiet"]
    return replace(
        whole, effect=effect, proof=[] if effect else whole.proof[:1], remedy=whole.remedy[:1]
    )


def _routine(finding: Finding) -> bool:
    """Tell whether the finding is a harmless change of state.

    The other notes are look-alikes or crashes, and may be the whole answer.
    """
    return (
        finding.severity == "note"
        and finding.mechanism not in LOOK_ALIKES
        and not (finding.stack or finding.fails or finding.wastes)
    )


def _culprit(finding: Finding, report: Report) -> str:
    return report.environment.title(finding.culprit) if finding.culprit else "the culprit"


def _measurements(finding: Finding) -> list[str]:
    if finding.measurements:
        return [_measured(measurement) for measurement in finding.measurements]
    return [_ratio(finding.slowdown)] if finding.slowdown else []


def _measured(measurement: Measurement) -> str:
    times = " -> ".join(
        duration(ms) for ms in (measurement.before_ms, measurement.after_ms) if ms is not None
    )
    what = joined(measurement.workload or measurement.victim, measurement.location, by=" at ")
    ratio = _ratio(measurement.slowdown) if measurement.slowdown else ""
    figures = joined(what, joined(times, ratio), by=": ")
    return joined(figures, measurement.basis, by="; ")


def _ratio(slowdown: Interval) -> str:
    return str(slowdown).replace("x", "x slower") if slowdown.low > 1 else str(slowdown)


def _facts(label: str, texts: Sequence[str], most: int) -> list[Fact]:
    """Make a fact of each text.

    What follows a text's first line is a traceback or a command, and keeps its lines.
    """
    shown, rest = first(texts, most)
    facts = []
    for text in shown:
        head, _, tail = unwrapped(text.strip()).partition("\n")
        facts.append(Fact(label, head, code=[verbatim(tail.splitlines(), 20)] if tail else []))
    return [*facts, Fact(label, rest, "quiet")] if rest else facts
