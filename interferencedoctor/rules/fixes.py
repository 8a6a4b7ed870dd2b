"""A finding's fixes with what came of trying them, and the cure that they make together."""

from typing import Literal

from msgspec.structs import replace

from ..engine import stats
from ..engine.arms import trials_with
from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..engine.question import Question
from ..interventions import (
    AliasLibrary,
    ChangeNumber,
    ChangePackage,
    EditList,
    RepeatAfterFork,
    SetArgument,
    SetOption,
    Setup,
    SetVariable,
    ShellCommand,
    Variant,
)
from ..interventions.package import pip_command
from ..interventions.variants import (
    describe,
    has_code,
    is_guessed,
    is_usual,
    joined,
    key_of,
    setup_of,
    unique,
)
from ..model.findings import NOTICEABLE_COST, Cure, Finding, Fix
from ..model.record import Record
from . import failure_cures, suspicions
from .diagnosis import Diagnosis
from .experiments import HEALTHY
from .fix_questions import combination_question, fix_question
from .mechanisms import MECHANISMS

Tried = tuple[Variant, Comparison]
_BEST_FIRST = ("verified", "partial", "inconclusive", "untested", "ineffective", "harmful")
_EDITS = ChangeNumber, RepeatAfterFork, SetArgument, SetOption
_SUGGESTED = 2  # by a scan that did not get to try any


def _with_packages(fix: Fix, setup: Setup) -> Fix:
    pins = []
    for name, version in setup.packages.items():
        if version:
            pins.append(setup.builds.get(name) or f"{name}=={version}")
    removed = [*setup.replaced, *(name for name, version in setup.packages.items() if not version)]
    comments = [f"# and uninstall {name}" for name in removed]
    # pip would keep another build of the same version.
    command = pip_command([pin.partition("  #")[0] for pin in pins], [*removed, *setup.builds])
    return replace(fix, pins=pins + comments, command=command)


def fix_of(variant: Variant, comparison: Comparison | None = None) -> Fix:
    """Return a variant as the user makes it."""
    setup = setup_of(variant)
    anchor, then = next(iter(setup.anchored), (None, ""))
    spelled_out = SetVariable, EditList, AliasLibrary, ShellCommand, ChangePackage
    labelled = tuple(one for one in variant if not isinstance(one, spelled_out))
    edits = [one.describe() for one in variant if isinstance(one, _EDITS)]
    notes = dict.fromkeys([*edits, *(one.note for one in variant if one.note)])
    links = [one.command for one in variant if isinstance(one, AliasLibrary)]
    fix = Fix(
        env=setup.env,
        first=setup.first,
        then=then,
        after_step=anchor.step if anchor else "",
        after_library=anchor.library if anchor else None,
        after_line=anchor.line if anchor else None,
        command=" && ".join(links) or setup.command,
        postponed=setup.postponed,
        dropped=setup.dropped,
        edits=edits,
        label=describe(labelled) if labelled else "",
        note="; ".join(notes),
        usual=is_usual(variant),
    )
    if setup.packages:
        fix = _with_packages(fix, setup)
    if not comparison:
        return fix
    calls = [ms for pair in comparison.pairs for ms in stats.samples(pair.control)]
    return replace(
        fix,
        status=comparison.status,
        result=comparison.reason,
        slowdown=comparison.remaining,
        cost=comparison.culprit_cost,
        samples=[] if comparison.runs else stats.spread(calls),
        runs=comparison.runs,
    )


def is_costly(comparison: Comparison) -> bool:
    return (comparison.culprit_cost or 1) >= NOTICEABLE_COST


def tried(diagnosis: Diagnosis, finding: Finding) -> list[Tried]:
    """Return the variants by status, and then by their cost to the culprit."""

    def rank(result: Tried) -> tuple[int, float]:
        comparison = result[1]
        cost = comparison.culprit_cost if is_costly(comparison) else None
        return _BEST_FIRST.index(comparison.status), cost or 0

    record = diagnosis.record
    if finding.wastes:
        return sorted(suspicions.results(record, diagnosis.suspicions[finding.id]), key=rank)
    question = fix_question(record, finding)
    variants = [trial.interventions for trial in record.trials_for(finding.id)]
    for candidate in diagnosis.candidates(finding) if record.watch else ():
        trials = trials_with(record.trials, question.subject, candidate)
        if any(trial.is_watched for trial in trials):  # it was tried for another finding
            variants.append(candidate)
    variants = [variant for variant in unique(variants) if variant and variant != HEALTHY]
    results = [(variant, compare(question, record.trials, variant)) for variant in variants]
    return sorted(results, key=rank)


def _untried(diagnosis: Diagnosis, finding: Finding, results: list[Tried]) -> list[Variant]:
    """Offer code beside a cure that is a variable, or the reverse; or else all that are left."""
    record = diagnosis.record
    keys = {key_of(variant) for variant, _ in results}
    left = [variant for variant in diagnosis.candidates(finding) if key_of(variant) not in keys]
    cures = [variant for variant, comparison in results if comparison.is_cure]
    if finding.wastes:
        return [variant for variant in left if not cures or setup_of(variant).command]
    if not cures:
        was_cut_short = any(miss.cause == "budget" for miss in record.coverage.missed)
        return left if was_cut_short or record.coverage.stopped else []
    if len(cures) > 1 or not finding.measurements or tries_alternatives(record):
        return []
    others = [variant for variant in left if has_code(variant) != has_code(cures[0])]
    usual = [variant for variant in left if is_usual(variant) and record.watch]
    return [variant for variant in others if not is_usual(variant)][:1] + usual


def tries_alternatives(record: Record) -> bool:
    """A worker's turns are cheap beside a run of the program, so only a thorough scan does."""
    return record.command == "scan" and record.thorough


def _parts_for(finding: Finding, cure: Variant, comparison: Comparison) -> list[Fix]:
    """Of a cure for several faults, return the part for this one."""
    parts = failure_cures.parts(cure)
    own = [part for part in parts if part[0].owner and part[0].owner == finding.culprit]
    if len(parts) == 1 or not own:
        return [fix_of(cure, comparison)]
    return [_as_part(part, cure, comparison) for part in own]


def _as_part(part: Variant, cure: Variant, comparison: Comparison) -> Fix:
    fix = fix_of(part, comparison)
    if others := tuple(intervention for intervention in cure if intervention not in part):
        return replace(fix, result=f"together with {describe(others)}: {fix.result}")
    return fix


def _untried_commands(diagnosis: Diagnosis, finding: Finding) -> list[Variant]:
    """Return the advice on packages that no trial could follow, as when there is no index."""
    ran: set[str] = set()
    for trial in diagnosis.record.trials:
        if not trial.failure or trial.failure.phase != "code":
            ran.update(setup_of(trial.interventions).packages)
    commands = []
    for variant in diagnosis.candidates(finding):
        packages = {one.package for one in variant if isinstance(one, ChangePackage)}
        if setup_of(variant).command and not packages & ran:
            commands.append(variant)
    return commands


def _of_failure(record: Record, finding: Finding) -> list[Fix]:
    """Return the cures, what worked but is not proved, and what only gets the program further."""
    cures = failure_cures.cures(record)
    variants = [*cures, *failure_cures.confirming(record)]
    if not cures:
        variants += failure_cures.progress(record)
    fixes = []
    for variant in unique(variants):
        comparison = failure_cures.compared(record, variant)
        if comparison.verdict != "same":
            fixes += _parts_for(finding, variant, comparison)
    return fixes


def _is_worth_naming(variant: Variant, comparison: Comparison) -> bool:
    """A guess is named only if it helps, and a version only if it could be installed."""
    if is_guessed(variant):
        return comparison.verdict == "better"
    return not (comparison.could_not_apply and setup_of(variant).packages)


def fixes(diagnosis: Diagnosis, finding: Finding) -> list[Fix]:
    """Return them best first."""
    record = diagnosis.record
    if finding.fails and failure_cures.tried(record):
        advice = [] if failure_cures.cures(record) else _untried_commands(diagnosis, finding)
        return [*_of_failure(record, finding), *map(fix_of, advice)]
    if finding.severity == "note" and not finding.wastes:
        return []
    results = [] if diagnosis.is_unmeasured(finding) else tried(diagnosis, finding)
    untried = _untried(diagnosis, finding, results) if results else diagnosis.candidates(finding)
    if record.command == "scan" and not results:
        untried = [variant for variant in untried if not is_usual(variant)][:_SUGGESTED]
    shown = [result for result in results if _is_worth_naming(*result)]
    offered = [fix_of(*result) for result in shown] + [fix_of(variant) for variant in untried]
    offered.sort(key=lambda fix: _BEST_FIRST.index(fix.status))
    return [replace(fix, budget=MECHANISMS[finding.mechanism].budget) for fix in offered]


def to_combine(diagnosis: Diagnosis) -> list[Finding]:
    """A budget for several workers would slow a lone process, so a scan needs --workers for it."""
    record = diagnosis.record
    if record.command != "scan" or (record.workers and not record.has_more_workers_than_tried):
        return diagnosis.faults
    return [finding for finding in diagnosis.faults if finding.mechanism != "oversubscription"]


def combined(diagnosis: Diagnosis, finding: Finding) -> tuple[Question, Variant]:
    """Return the record's combination, and the question that it is tried by against a finding."""
    record = diagnosis.record
    together: Variant = ()
    for variant in record.combination:
        together = joined(together, variant)
    own = [trial.interventions for trial in record.trials_for(finding.id)]
    if key_of(together) in map(key_of, own):
        return fix_question(record, finding), together
    budgets = set()
    for fault in diagnosis.faults:
        if MECHANISMS[fault.mechanism].budget:
            budgets |= {key_of(trial.interventions) for trial in record.trials_for(fault.id)}
    limits = [
        one for variant in record.combination if key_of(variant) in budgets for one in variant
    ]
    return combination_question(record, finding, tuple(limits)), together


def _of_failures(record: Record, faults: list[Finding]) -> Cure | None:
    failing = [finding.id for finding in faults if finding.fails]
    cures = failure_cures.cures(record)
    if not failing or not cures:
        return None
    comparison = failure_cures.compared(record, cures[0])
    return Cure(
        fixes=[_as_part(part, cures[0], comparison) for part in failure_cures.parts(cures[0])],
        status="verified",
        cures=failing,
        remains=[finding.id for finding in faults if not finding.fails],
    )


def _status(
    comparisons: list[Comparison],
) -> Literal["verified", "partial", "inconclusive", "untested"]:
    statuses = {comparison.status for comparison in comparisons}
    if statuses == {"verified"}:
        return "verified"
    if statuses == {"untested"}:
        return "untested"
    return "inconclusive" if statuses <= {"inconclusive", "untested"} else "partial"


def cure(diagnosis: Diagnosis) -> Cure | None:
    """The findings must have their fixes."""
    record, faults = diagnosis.record, to_combine(diagnosis)
    if of_failures := _of_failures(record, faults):
        return of_failures
    verified: dict[object, Fix] = {}
    comparisons = {}
    for finding in faults:
        for fix in finding.fixes:
            if fix.status == "verified":
                verified.setdefault(fix.key, fix)
        if record.combination and any(fix.status == "verified" for fix in finding.fixes):
            question, together = combined(diagnosis, finding)
            comparisons[finding.id] = compare(question, record.trials, together)
    keys = [fix_of(variant).key for variant in record.combination]
    chosen = [verified[key] for key in keys if key in verified]
    if not chosen:
        return None
    cured = [id for id, comparison in comparisons.items() if comparison.is_cure]
    gains = [comparison.whole for comparison in comparisons.values() if comparison.whole]
    return Cure(
        fixes=chosen,
        status=_status(list(comparisons.values())),
        cures=cured,
        remains=[finding.id for finding in faults if finding.id not in cured],
        gain=max(gains, key=lambda gain: gain.pairs, default=None),
    )
