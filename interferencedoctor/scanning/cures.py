"""Tries each finding's candidate fixes, then the smallest set of them together."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from .. import remedies
from ..diagnose import findings
from ..measure import stats
from ..measure.channel import WorkerFailed
from ..model.base import Severity
from ..model.report import Cure, Finding
from ..model.scenario import Fix
from .bouts import quiet_bout
from .context import Scan
from .trials import HOPELESS, REPLICA, fault_is_gone, opening_bouts, prepare, settled_pairs, try_fix

_BUDGETS = ("quota", "oversubscription")


def _wanted(scan: Scan, finding: Finding) -> int:
    """A second cure gives a choice between a variable and code. Only the worst of the slowdowns is worth the time."""
    slowdowns = (
        each for each in findings(scan.record) if each.scenario and each.scenario.kind in ("lasting", "alternating")
    )
    return 2 if finding.id in [each.id for each in slowdowns][:1] else 1


def _cure(scan: Scan, finding: Finding) -> None:
    assert finding.scenario
    fixes, wanted = remedies.candidates(finding, scan.record, scan.probes), _wanted(scan, finding)
    scan.record.trials[finding.id] = fixes  # if time runs out, the rest stay as untested
    openings = opening_bouts(scan, finding.scenario, _likely_fixes(scan, finding))
    tried: list[Fix] = []
    for index, fix in enumerate(fixes):
        verified = [each for each in tried if each.status == "verified"]
        repeats = any(bool(each.code) == bool(fix.code) for each in verified)
        if (fix.usual and finding.scenario.control) or not (fix.usual or len(verified) >= wanted or repeats):
            fixed = finding.scenario.treatment.fixed(fix)
            tried.append(try_fix(scan, finding.scenario, fix, openings.get(fixed)))
            scan.lab.end(fixed)
        scan.record.trials[finding.id] = remedies.ranked(tried + fixes[index + 1 :])


def _likely_fixes(scan: Scan, finding: Finding) -> list[Fix]:
    """Those that are going to be tried in any case."""
    if not finding.scenario or finding.mechanism in _BUDGETS:
        return []
    fixes = remedies.candidates(finding, scan.record, scan.probes)
    return fixes[: _wanted(scan, finding)] + [fix for fix in fixes if fix.usual and finding.scenario.control]


def suggest_untried(scan: Scan) -> None:
    """For the findings that a quick or unfinished scan did not get to."""
    for finding in findings(scan.record):
        if finding.severity != "note" and finding.id not in scan.record.trials:
            fixes = remedies.candidates(finding, scan.record, scan.probes)
            scan.record.trials[finding.id] = [fix for fix in fixes if not fix.usual][:2]


def cure_each(scan: Scan, severity: Severity) -> None:
    pending = [
        each for each in findings(scan.record) if each.severity == severity and each.id not in scan.record.trials
    ]
    prepare(scan, [(each.scenario, [fix]) for each in pending if each.scenario for fix in _likely_fixes(scan, each)])
    for finding in pending:
        if finding.scenario:
            scan.attempt(f"trying fixes for {finding.id}", functools.partial(_cure, scan, finding), "note")


def _holds(scan: Scan, finding: Finding, chosen: list[Fix], budgets: list[Fix], briefly: bool = False) -> bool:
    """Each fix is proved already, so one pair that shows no relapse will do. A thread budget binds the control too."""
    scenario = finding.scenario
    assert scenario
    fixed = scenario.treatment.fixed(*chosen)
    if any(fix.status == "verified" and scenario.treatment.fixed(fix) == fixed for fix in finding.fixes):
        return True
    try:
        if not scenario.control:
            return fault_is_gone(scan, scenario, fixed)
        control = scenario.control if finding.mechanism in _BUDGETS else scenario.control.fixed(*budgets)
        scenario = replace(scenario, control=control, treatment=fixed)
        taken = quiet_bout(scan, scenario, REPLICA)
        for longer, enough in ((2, stats.NEGLIGIBLE), (4, stats.THRESHOLD)):
            if stats.estimate(taken.pairs).ratio > enough or stats.blurred(taken.pairs[0]):
                taken = taken.joined(quiet_bout(scan, scenario, REPLICA, longer=longer))
        interval = stats.estimate(taken.pairs)
        if not stats.blurred(taken.pairs[0]) and (interval.ratio < stats.THRESHOLD or interval.low > HOPELESS):
            return interval.ratio < stats.THRESHOLD
        if briefly:
            return False
        return stats.judge(stats.estimate(settled_pairs(scan, scenario, REPLICA + 1, []), scenario.is_crowd)) == "clear"
    except WorkerFailed as failed:
        if failed.killed:
            raise
        return False


def _best(finding: Finding) -> Fix | None:
    """Of the verified fixes, one that can be applied from outside the program if there is one."""
    return min((fix for fix in finding.fixes if fix.status == "verified"), key=lambda fix: bool(fix.then), default=None)


def _agree(fix: Fix, chosen: list[Fix]) -> bool:
    return all(other.env.get(name, value) == value for other in chosen for name, value in fix.env.items())


def _offers(scan: Scan, finding: Finding, chosen: list[Fix], budgets: list[Fix]) -> bool:
    """Whether the set holds one of the finding's other cures, or a thread budget that is among its untried ones."""
    statuses = {fix.key: fix.status for fix in finding.fixes}
    untried = {fix.key for fix in remedies.candidates(finding, scan.record, scan.probes)} - statuses.keys()
    return any(statuses.get(fix.key) == "verified" for fix in chosen) or any(fix.key in untried for fix in budgets)


def cure_together(scan: Scan) -> None:
    """A fix joins the set only if those before it leave its finding standing.

    A thread budget for several workers would slow a lone process, so it joins only when --workers asks for it.
    """
    relevant = [each for each in findings(scan.record) if each.severity != "note"]
    relevant = [each for each in relevant if each.mechanism != "oversubscription" or scan.options.workers]
    curable = sorted((each for each in relevant if _best(each)), key=lambda each: each.mechanism not in _BUDGETS)
    chosen: list[Fix] = []
    budgets: list[Fix] = []
    culprits: list[str | None] = []  # whose lesser faults may be effects of one that is fixed already
    for finding in curable:
        fix = _best(finding)
        assert fix
        if any(each.key == fix.key for each in chosen) or not _agree(fix, chosen):
            continue
        related = finding.culprit in culprits or _offers(scan, finding, chosen, budgets)
        if not (related and _holds(scan, finding, chosen, budgets, briefly=True)):
            chosen.append(fix)
            culprits += [finding.culprit] if finding.severity == "error" or finding.mechanism in _BUDGETS else []
            budgets += [fix] if finding.mechanism in _BUDGETS else []
    if not chosen:
        return
    scan.record.cure = Cure(fixes=chosen, status="untested", cures=[])
    prepare(scan, [(each.scenario, chosen) for each in curable if each.scenario and len(chosen) > 1])
    cured = [each.id for each in curable if _holds(scan, each, chosen, budgets)]
    scan.record.cure = Cure(
        fixes=chosen,
        status="verified" if len(cured) == len(curable) else "partial",
        cures=cured,
        remains=[each.id for each in relevant if each.id not in cured],
    )
