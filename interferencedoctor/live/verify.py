"""`run --verify`: tries each candidate fix on the program itself, in turns with plain runs."""

from __future__ import annotations

import random
from typing import Literal

from msgspec.structs import replace

from ..diagnose import findings
from ..measure import stats
from ..mechanisms import explaining
from ..model.evidence import Experiment
from ..model.report import Cure, Finding, Record
from ..progress import Progress
from ..remedies import ranked
from ..words import count
from .bench import Bench, Trial
from .candidate import Candidate

_MOST_CANDIDATES = 8


def _try(candidates: list[Candidate], bench: Bench, order: random.Random, progress: Progress) -> None:
    """One plain run in each round serves all candidates. A failure or a change of state needs none."""
    undecided, number = candidates, 0
    while undecided:
        number += 1
        progress.status(f"round {number} for {candidates[0].finding.id}: {count(len(undecided), 'candidate')}")
        arms: list[Candidate | None] = [*undecided, *([None] if candidates[0].finding.measurements else [])]
        order.shuffle(arms)
        trials = {id(arm): bench.run([(arm.fix, arm.finding)] if arm else []) for arm in arms}
        for candidate in undecided:
            candidate.rounds.append((trials.get(id(None), candidate.first), trials[id(candidate)]))
        cured = any(each.tried().status == "verified" for each in candidates)
        for candidate in undecided:
            candidate.is_final = cured
        undecided = [candidate for candidate in undecided if candidate.outcome() is None]


def _measured(experiment: Experiment, best: Candidate) -> Experiment:
    """The cured runs show what the line would cost without the fault."""
    lines = {experiment.victim_location} if experiment.victim_location and best.lines else None
    slowdown, times = stats.interval_over(best.ratios(lines)), best.milliseconds(experiment.victim_location)
    if not times or not lines:
        return replace(experiment, verdict="slower", slowdown=slowdown, after_ms=None, workload="the program's loop")
    return replace(experiment, verdict="slower", slowdown=slowdown, before_ms=times[1], after_ms=times[0])


def _conclude(record: Record, finding: Finding, candidates: list[Candidate]) -> None:
    """A cause whose removal gains nothing did no harm."""
    statuses = [(each, each.tried().status) for each in candidates if each.gain]
    best = next((each for each, status in statuses if status == "verified"), None)
    no_gain = [
        each for each, status in statuses if each.removes_cause and not each.fix.usual and status == "ineffective"
    ]
    harmless = no_gain and not any(status in ("verified", "partial") for _, status in statuses)
    if not best and not harmless:
        return
    for index, experiment in enumerate(record.experiments):
        if experiment.verdict != "clear" and (explaining(experiment), experiment.culprit) == (
            finding.mechanism,
            finding.culprit,
        ):
            record.experiments[index] = _measured(experiment, best) if best else replace(experiment, verdict="clear")
    if harmless:
        record.ruled_out.append(f"{finding.title}; but removing the cause leaves the program {no_gain[0].gain} as fast")
        del record.trials[finding.id]


def _cure(record: Record, bench: Bench, progress: Progress) -> Cure | None:
    serious = [each for each in findings(record) if each.severity != "note"]
    curable = [each for each in serious if each.fixes and each.fixes[0].status == "verified"]
    chosen = list({each.fixes[0].key: (each.fixes[0], each) for each in curable}.values())
    cured = [each.id for each in curable]
    if len(chosen) > 1:
        progress.status("trying the fixes together")
        together = bench.run(chosen)
        cured = [id for id in cured if together.succeeded and together.found.get(id, "note") == "note"]
    status: Literal["verified", "partial"] = "verified" if len(cured) == len(curable) else "partial"
    remains = [each.id for each in serious if each.id not in cured]
    return Cure(fixes=[fix for fix, _ in chosen], status=status, cures=cured, remains=remains) if chosen else None


def verify(record: Record, bench: Bench, progress: Progress) -> None:
    """Fills in the record as it goes, so that Ctrl-C keeps what has been tried."""
    record.seed = random.randrange(1 << 31)
    first, order = Trial.of(bench.story, record), random.Random(record.seed)
    for finding in findings(record):
        runnable = [fix for fix in record.trials.get(finding.id, []) if fix.env or fix.code][:_MOST_CANDIDATES]
        candidates = [Candidate(finding, fix, first) for fix in runnable]
        try:
            _try(candidates, bench, order, progress)
        finally:
            if candidates:
                untried = [fix for fix in record.trials[finding.id] if fix not in runnable]
                record.trials[finding.id] = ranked([*(each.tried() for each in candidates), *untried])
        _conclude(record, finding, candidates)
    record.cure = _cure(record, bench, progress)
