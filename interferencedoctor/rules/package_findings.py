"""The one finding of `bisect`: a package's version decides whether the program is well."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..interventions import Variant
from ..interventions.variants import unique
from ..model.findings import Cure, Finding, Fix, Measurement
from ..model.record import Record
from ..model.searches import Bisection
from ..words import count, listed
from . import bisection as mixes
from . import wording
from .fixes import fix_of
from .mechanisms.package_version import NAME
from .questions import PACKAGES


def _spelled(bisection: Bisection, names: list[str]) -> str:
    moves = {move.name: move for move in bisection.moves}
    return listed([str(moves[name]) for name in names])


def _pins(record: Record, bisection: Bisection) -> list[tuple[Variant, Comparison]]:
    """The last good release comes first, since it gives up least."""
    variants = [mixes.pinned_mix(bisection)]
    if bisection.releases:
        last_good = bisection.releases[mixes.boundary(record, bisection)[0]]
        variants = unique([mixes.pinned_mix(bisection, last_good), *variants])
    question = mixes.pin_question(record, bisection)
    pins = [(variant, compare(question, record.trials, variant)) for variant in variants]
    return pins if pins[0][1].is_cure else pins[-1:]


def _fix(pin: Variant, comparison: Comparison) -> Fix:
    fix = replace(fix_of(pin, comparison), samples=[])
    if comparison.is_cure:
        return replace(fix, result=f"{fix.result}, with all else as on the bad side")
    return fix


def _evidence(record: Record, bisection: Bisection) -> Iterator[str]:
    tried = unique([(), *(trial.interventions for trial in record.trials_for(PACKAGES))])
    verdicts = [mixes.verdict(record, bisection, variant) for variant in tried]
    effort = count(len(tried), "environment")
    if skipped := verdicts.count("skipped"):
        effort += f", {skipped} skipped"
    changes = count(len(bisection.moves), "change")
    yield f"Of {changes}, this alone turns the good side bad; found in {effort}"
    if bisection.companions:
        yield f"These must move with it: {_spelled(bisection, bisection.companions)}"
    moved = bisection.guilty + bisection.companions
    if others := [name for name in bisection.pinned if name not in moved]:
        yield f"For the bad side to be well, these must go back too: {_spelled(bisection, others)}"
    if bisection.releases:
        good, bad = mixes.boundary(record, bisection)
        first_bad = bisection.releases[bad]
        if between := bisection.releases[good + 1 : bad]:
            first_bad += f", unless it is {listed(between)}, which gave no answer"
        last_good = bisection.releases[good]
        yield f"The first bad release is {first_bad}; the last good one is {last_good}"


def _finding(record: Record, bisection: Bisection, fixes: list[Fix]) -> Finding:
    harm = "break" if bisection.symptom == "failure" else "slow"
    verb = f"{harm}s" if len(bisection.guilty) == 1 else f"together {harm}"
    finding = Finding(
        id=wording.finding_id(NAME, bisection.guilty[0]),
        mechanism=NAME,
        severity="error",
        culprit=bisection.guilty[0],
        title=f"{_spelled(bisection, bisection.guilty)} {verb} the program",
        evidence=list(_evidence(record, bisection)),
        fixes=fixes,
        fails=bisection.symptom == "failure",
    )
    sides = mixes.sides(record, bisection)
    if sides.effect:
        whole = Measurement(
            victim=None,
            workload="the bad side",
            before_ms=None,
            after_ms=None,
            slowdown=sides.effect,
            basis=f"{count(len(sides.pairs), 'pair')} of runs",
        )
        finding.slowdown, finding.measurements = sides.effect, [whole]
    return finding


def _take_in(finding: Finding, cause: Finding) -> None:
    finding.evidence += [f"On the bad side: {cause.title}", *cause.evidence[:3]]
    finding.location, finding.trigger, finding.stack = cause.location, cause.trigger, cause.stack
    finding.victims = cause.victims or cause.suspects[:1]
    finding.fixes += [fix for fix in cause.fixes if fix.status == "verified"]


def conclude(record: Record, of_bad_side: list[Finding]) -> tuple[list[Finding], Cure | None]:
    """Return one finding, which takes in what `run --verify` makes of the bad side."""
    bisection = record.bisection
    if not bisection or not mixes.is_found(record, bisection):
        return [], None
    pins = _pins(record, bisection)
    finding = _finding(record, bisection, [_fix(*pin) for pin in pins])
    for cause in of_bad_side:
        if cause.fails or cause.severity != "note" or cause.mechanism == "hot-spot":
            _take_in(finding, cause)
            break
    best = pins[0][1]
    if not best.is_cure:
        return [finding], None
    cure = Cure(fixes=finding.fixes[:1], status="verified", cures=[finding.id], gain=best.whole)
    return [finding], cure
