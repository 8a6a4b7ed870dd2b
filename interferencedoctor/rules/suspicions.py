"""Signs of waste that one run shows, and what whole runs with a cure make of them.

One run cannot tell what a program would cost with another allocator or kernel. So such a finding
is at most a warning until a cure is verified, and it goes if none gains anything.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..engine.by_turns import verdict_of
from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..engine.question import Effort, Question
from ..engine.stats import latencies
from ..engine.thresholds import LARGE_SAVING, NEGLIGIBLE
from ..interventions import Variant
from ..interventions.variants import describe, setup_of, unique
from ..model.base import Gap, Severity
from ..model.findings import Finding, Measurement
from ..model.metrics import Objective, Resource
from ..model.record import Record
from ..model.watch import Site
from ..words import count, listed, megabytes
from .knobs import is_in_force
from .questions import objective_of, program_question, watched_mode
from .wording import own_setting

_MOST_CURES = 4


@dataclass(frozen=True)
class Suspicion:
    finding: Finding  # as it stands while no cure is verified
    cures: list[Variant]
    proved_title: str = ""
    is_chosen: bool = False  # the user may have meant it, so it is never more than a warning


def suspect(
    mechanism: str,
    subject: str | None,
    wastes: Resource,
    title: str,
    evidence: list[str],
    *,
    culprit: str | None,
    site: Site | None,
    is_plain: bool = False,
) -> Finding:
    """Make a suspicion's finding. It is a warning if healthy programs do not show such signs."""
    return Finding(
        id=f"{mechanism}:{subject or 'unknown'}",
        mechanism=mechanism,
        severity="warning" if is_plain else "note",
        culprit=culprit,
        title=title,
        trigger=site.source if site else "",
        location=site.location if site else None,
        evidence=evidence,
        wastes=wastes,
    )


def timed_at(finding: Finding, site: Site | None) -> Finding:
    """Have cures judged by a repeated line's time, which the program's start-up does not dilute.

    That takes tracing, so it suits only waste in native code that tracing leaves as it is.
    """
    if not site or not site.is_repeated:
        return finding
    victim = Measurement(
        victim=site.library,
        workload=site.workload,
        before_ms=None,
        after_ms=None,
        slowdown=None,
        location=site.location,
    )
    return replace(finding, measurements=[victim])


def _overtakes_a_setting(record: Record, cure: Variant) -> bool:
    """Tell whether a cure imports a library before the user's code has set a variable for it.

    The library would miss that variable, and any gain by that would pass for the cure's.
    """
    imported = re.findall(r"(?m)^(?:import|from) (\w+)", setup_of(cure).first)
    reads = [name for module in imported for name in record.environment.library(module).reads]
    return any(own_setting(record, name) for name in reads)


def cures_of(record: Record, suspicion: Suspicion) -> list[Variant]:
    new = [one for one in unique(suspicion.cures) if not is_in_force(record, one)]
    return [one for one in new if not _overtakes_a_setting(record, one)][:_MOST_CURES]


def can_be_measured(record: Record, finding: Finding) -> bool:
    """To save something else at the same speed, runs without the observer must show the speed."""
    shows_speed = record.program and (record.program.objective or record.program.loop)
    return finding.wastes == "time" or bool(shows_speed)


def _objective(record: Record, finding: Finding) -> Objective:
    speed, wastes = objective_of(record), finding.wastes
    if wastes == "cpu" or wastes == "memory":
        return replace(speed, metric=wastes, least_effect=LARGE_SAVING)
    line = finding.measurements[0].location if finding.measurements else None
    if line and speed.metric == "seconds" and not (record.program and record.program.load):
        return Objective("line", location=line)
    if record.program and not record.program.objective:  # it is stopped by --duration
        return Objective("loop" if record.program.loop else "line")
    return replace(speed, least_effect=NEGLIGIBLE)


def question_of(record: Record, finding: Finding) -> Question:
    objective = _objective(record, finding)
    question = program_question(record, finding.id, objective)
    mode = watched_mode(record) if objective.metric == "line" else "unobserved"
    return dataclasses.replace(question, mode=mode, effort=Effort(gives_up_early=True))


def savings(comparison: Comparison) -> list[str]:
    """Say what a cure of CPU time or of memory saves."""
    if not (gain := comparison.whole):
        return []
    before, after = gain.before, gain.after
    if gain.metric == "memory":
        sizes = f"{megabytes(before.memory_mb)} as it is, and {megabytes(after.memory_mb)}"
        return [f"The program holds {sizes} with the fix, at the same speed"]
    if gain.metric == "cpu":
        return [f"The program uses {gain.ratio} the CPU time that it needs at the same speed"]
    return []


def measured(finding: Finding, comparison: Comparison, workload: str, runs: str) -> Finding:
    """Return a finding with the harm that its verified cure has shown."""
    if saved := savings(comparison):
        return replace(finding, evidence=[*saved, *finding.evidence])
    whole = Measurement(
        victim=None,
        workload=workload,
        before_ms=None,
        after_ms=None,
        slowdown=comparison.effect,
        basis=f"{count(len(comparison.pairs), 'pair')} of {runs}",
    )
    return replace(finding, slowdown=comparison.effect, measurements=[whole])


def severity_of(suspicion: Suspicion, proved: Finding) -> Severity:
    is_slower = proved.slowdown and verdict_of(proved.slowdown) == "slower"
    return "error" if is_slower and not suspicion.is_chosen else "warning"


def _proved(record: Record, suspicion: Suspicion, comparison: Comparison) -> Finding:
    finding = measured(suspicion.finding, comparison, "the program as it is", "runs")
    if _objective(record, suspicion.finding).location:
        (line,), (before_ms, after_ms) = suspicion.finding.measurements, latencies(comparison.pairs)
        line = replace(line, before_ms=before_ms, after_ms=after_ms, slowdown=comparison.effect)
        finding = replace(finding, measurements=[line])
    title = suspicion.proved_title or finding.title
    return replace(finding, severity=severity_of(suspicion, finding), title=title)


def results(record: Record, suspicion: Suspicion) -> list[tuple[Variant, Comparison]]:
    """Return the cures that were tried. `tune` tries no rule's claim."""
    if record.command != "run" or not can_be_measured(record, suspicion.finding):
        return []
    question = question_of(record, suspicion.finding)
    compared = [(one, compare(question, record.trials, one)) for one in cures_of(record, suspicion)]
    return [(variant, comparison) for variant, comparison in compared if comparison.is_tried]


def _is_refuted(record: Record, suspicion: Suspicion) -> bool:
    tried = results(record, suspicion)
    is_all = len(tried) == len([one for one in cures_of(record, suspicion) if can_be_tried(one)])
    return bool(tried) and is_all and all(one.verdict in ("same", "worse") for _, one in tried)


def can_be_tried(variant: Variant) -> bool:
    return not setup_of(variant).command


def settled(record: Record, suspicion: Suspicion) -> Finding | None:
    """Return the finding as its trials leave it. Plain signs that no cure removes stay a note."""
    for _, comparison in results(record, suspicion):
        if comparison.is_cure:
            return _proved(record, suspicion, comparison)
    finding = suspicion.finding
    if not _is_refuted(record, suspicion):
        return replace(finding)
    return replace(finding, severity="note") if finding.severity == "warning" else None


def gaps(record: Record, suspicion: Suspicion) -> Iterator[Gap]:
    tried = results(record, suspicion)
    if any(comparison.is_cure for _, comparison in tried):
        return
    for variant, comparison in tried:
        if comparison.status in ("inconclusive", "partial") and not comparison.could_not_apply:
            check = f"whether the program gains by {describe(variant)}"
            yield Gap(check, f"could not tell: {comparison.reason}", "warning")


def ruled_out(record: Record, suspicions: Sequence[Suspicion]) -> list[str]:
    sentences = []
    for suspicion in suspicions:
        if _is_refuted(record, suspicion):
            tried = listed([describe(variant) for variant, _ in results(record, suspicion)])
            sentences.append(f"{suspicion.finding.title}; but these gained nothing: {tried}")
    return sentences
