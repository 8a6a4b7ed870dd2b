"""One package's version, and no other difference, decides whether the program is well. Only `bisect` can show that."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.bisection import Bisection, Mix, Move
from ...model.findings import Cure, Finding, Fix, Measurement
from ...model.record import Record
from ...words import count, listed
from .. import bisection as mixes
from .. import gains, wording
from ..mechanism import Mechanism

NAME = "package-version"


def _moves(bisection: Bisection, names: list[str]) -> list[Move]:
    return [move for name in names for move in bisection.moves if move.name == name]


def _spelled(bisection: Bisection, names: list[str]) -> str:
    return listed(list(map(str, _moves(bisection, names))))


def _pin(record: Record, bisection: Bisection, moves: list[Move], mix: Mix | None) -> Fix:
    pins = [f"{move.name}=={move.good}" for move in moves if move.good]
    removed = [move.name for move in moves if not move.good]
    commands = [f"pip install {shlex.join(pins)}"] if pins else []
    commands += [f"pip uninstall -y {shlex.join(removed)}"] if removed else []
    fix = Fix(
        pins=pins + [f"# and uninstall {name}" for name in removed], command=" && ".join(commands)
    )
    if not mix or not mixes.is_proved(record, bisection, mix, "good"):
        is_bad = mix and mixes.verdict(record, bisection, mix) == "bad"
        return replace(fix, status="ineffective" if is_bad else "untested")
    ratio = mixes.speedup(record, mix)
    result = f"{ratio} as fast" if ratio else f"no failure in {count(len(mix.failures), 'run')}"
    return replace(fix, status="verified", result=f"{result}, with all else as on the bad side")


def _fixes(record: Record, bisection: Bisection) -> Iterator[Fix]:
    """The last good release comes first: it gives up least."""
    if bisection.releases:
        release = bisection.guilty[0], bisection.releases[mixes.boundary(record, bisection)[0]]
        newest = mixes.pinned_mix(bisection, release)
        if mixes.is_proved(record, bisection, newest, "good"):
            yield _pin(record, bisection, [Move(*release, None)], newest)
    yield _pin(record, bisection, _moves(bisection, bisection.pinned), mixes.pinned_mix(bisection))


def _evidence(record: Record, bisection: Bisection) -> Iterator[str]:
    trials = [mix for mix in bisection.mixes if not mix.release]
    skipped = sum(mixes.verdict(record, bisection, mix) == "skipped" for mix in trials)
    effort = count(len(trials), "trial") + (f", {skipped} skipped" if skipped else "")
    yield f"Of {count(len(bisection.moves), 'change')}, this alone turns the good side bad; found in {effort}"
    if bisection.companions:
        yield f"These must move with it: {_spelled(bisection, bisection.companions)}"
    if others := [
        name for name in bisection.pinned if name not in bisection.guilty + bisection.companions
    ]:
        yield f"For the bad side to be well, these must go back too: {_spelled(bisection, others)}"
    if bisection.releases:
        good, bad = mixes.boundary(record, bisection)
        between = bisection.releases[good + 1 : bad]
        doubt = f", unless it is {listed(between)}, which gave no answer" if between else ""
        first_bad, last_good = bisection.releases[bad], bisection.releases[good]
        yield f"The first bad release is {first_bad}{doubt}; the last good one is {last_good}"


def _finding(record: Record, bisection: Bisection, diagnosis: list[Finding]) -> Finding:
    guilty = _moves(bisection, bisection.guilty)
    harm = "break" if bisection.symptom == "failure" else "slow"
    verb = f"{harm}s" if len(guilty) == 1 else f"together {harm}"
    finding = Finding(
        id=wording.finding_id(NAME, guilty[0].name),
        mechanism=NAME,
        severity="error",
        culprit=guilty[0].name,
        title=f"{_spelled(bisection, bisection.guilty)} {verb} the program",
        evidence=list(_evidence(record, bisection)),
        fixes=list(_fixes(record, bisection)),
        fails=bisection.symptom == "failure",
    )
    if ratio := mixes.speedup(record, bisection.mixes[1]):
        basis = f"{count(len(bisection.mixes[1].pairs), 'pair')} of runs"
        workload = "the bad side against the good"
        finding.slowdown = ratio
        finding.measurements = [
            Measurement(
                victim=None,
                workload=workload,
                before_ms=None,
                after_ms=None,
                slowdown=ratio,
                basis=basis,
            )
        ]
    telling = [
        each
        for each in diagnosis
        if each.fails or each.severity != "note" or each.mechanism == "hot-spot"
    ]
    for cause in telling[:1]:
        finding.evidence += [f"On the bad side: {cause.title}", *cause.evidence[:3]]
        finding.location, finding.trigger, finding.stack = (
            cause.location,
            cause.trigger,
            cause.stack,
        )
        finding.victims = cause.victims or cause.suspects[:1]
        finding.fixes += [fix for fix in cause.fixes if fix.status == "verified"]
    return finding


def conclude(record: Record, diagnosis: list[Finding]) -> tuple[list[Finding], Cure | None]:
    """One finding, which takes in what `run --verify` makes of the bad side."""
    bisection = record.bisection
    if not bisection or not mixes.is_found(record, bisection):
        return [], None
    finding = _finding(record, bisection, diagnosis)
    if finding.fixes[0].status != "verified":
        return [finding], None
    pinned = (
        mixes.pinned_mix(bisection)
        if len(finding.fixes) == 1 or not finding.fixes[1].pins
        else None
    )
    gain = gains.gain(record, pinned.pairs) if pinned else None
    return [finding], Cure(
        fixes=finding.fixes[:1], status="verified", cures=[finding.id], gain=gain
    )


MECHANISM = Mechanism(name=NAME, findings=lambda evidence: ())
