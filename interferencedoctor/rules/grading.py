"""What came of trying a remedy. Each status has one meaning, whatever the command and the fault.

verified     The fault is gone. If it was a slowdown, the victim gains and the work as a whole is no slower.
partial      The victim is shown to gain, but the fault is not shown to be gone, or not without cost.
ineffective  The fault is still there and the victim gains little; or removing it is shown to gain nothing.
harmful      The remedy brings a failure of its own, or makes the work as a whole slower.
untested     The trial does not tell: it was not made, the remedy's code raised, or the timing is in doubt.
"""

from dataclasses import dataclass
from dataclasses import replace as revised

from msgspec.structs import replace

from ..engine import stats
from ..model.base import Interval
from ..model.findings import Finding, Status
from ..model.record import Record, Round, Trial
from ..model.timing import Block, Pair
from ..model.watch import Watch
from ..words import count
from .diagnosis import Diagnosis
from .endings import trouble_of
from .mechanisms import MECHANISMS
from .ratios import is_blurred, verdict_of
from .thresholds import NEGLIGIBLE, REPEATS, SLOWER, WELL_WITHIN


@dataclass(frozen=True)
class Grade:
    status: Status
    result: str = ""
    settled: bool = True  # more rounds would not change it
    harm: Interval | None = None  # the victim with the remedy, over the victim without the culprit
    gain: Interval | None = None  # the victim without the remedy, over the victim with it
    harmless: bool = False  # the cause is gone, and that is shown to gain nothing


def is_failure(finding: Finding) -> bool:
    return MECHANISMS[finding.mechanism].breaks and not finding.measurements


def is_crowd(finding: Finding) -> bool:
    return bool(finding.scenario and finding.scenario.is_crowd)


def _badness(watch: Watch) -> int:
    if watch.succeeded:
        return 0
    return (
        2
        if watch.stopped == "overrun" or any(each.kind != "error" for each in watch.failures)
        else 1
    )


def _new_failure(record: Record, finding: Finding, round: Round) -> str:
    if round.watch and record.watch and _badness(round.watch) > _badness(record.watch):
        return trouble_of(round.watch)
    if not round.fate:
        return ""
    forks = finding.scenario and finding.scenario.kind == "fork"
    expected = round.fate.phase == "fork" if forks else is_failure(finding)
    return "" if expected else f"{round.fate.step}: {round.fate.message}".strip(": ")[:300]


def _fault_remains(record: Record, finding: Finding, round: Round) -> bool:
    """In a program, the same rule is applied to the run with the remedy."""
    if not round.watch:
        return bool(round.fate or round.changes)
    seen = replace(
        record, changes=round.changes, watch=round.watch, attempts=[], retries=[], lines=[]
    )
    alike = [each for each in Diagnosis(seen).faults if each.mechanism == finding.mechanism]
    return any(each.id == finding.id or MECHANISMS[each.mechanism].budget for each in alike)


def _of_untimed(record: Record, finding: Finding, rounds: list[Round]) -> Grade:
    remains = any(_fault_remains(record, finding, round) for round in rounds)
    if not is_failure(finding):
        return (
            Grade("ineffective", "it still changes")
            if remains
            else Grade("verified", "the setting stays as it was")
        )
    if remains:
        return Grade("ineffective", "it still fails")
    if len(rounds) < REPEATS:
        return Grade("untested", "it worked once, which may be luck", settled=False)
    return Grade("verified", f"no failure in {count(len(rounds), 'run')}")


def _plus(blocks: list[Block], other: list[Block]) -> list[Block]:
    extra = stats.latency(other)
    return [Block([ms + extra for ms in block.calls]) for block in blocks]


def _whole(round: Round) -> Pair:
    """All the work without the remedy, and with it."""
    if round.whole:
        return round.whole
    if not round.culprit:
        return Pair(round.treatment, round.fixed)
    return Pair(
        _plus(round.treatment, round.culprit.control), _plus(round.fixed, round.culprit.treatment)
    )


def _status(gone: bool, remains: bool, gain: Interval, whole: Interval) -> Status:
    if verdict_of(whole) == "slower":
        return "harmful"
    gains = gain.ratio >= NEGLIGIBLE and gain.low > 1
    costs_nothing = whole.ratio <= NEGLIGIBLE and verdict_of(whole) == "clear"
    if gone and gains and costs_nothing:
        return "verified"
    if verdict_of(gain) == "slower":
        return "partial"
    if (remains and gain.ratio < SLOWER) or (gone and verdict_of(gain) == "clear" and not gains):
        return "ineffective"
    return "untested"


def _of_turns(record: Record, finding: Finding, rounds: list[Round]) -> Grade:
    """A scan's: the fault is gone if the victim is as quick as it is without the culprit."""
    crowd = is_crowd(finding)
    pairs = [Pair(round.control, round.fixed, round.foreign, round.demand) for round in rounds]
    harm = stats.estimate(pairs, crowd)
    if any(is_blurred(pair, record.host.cpus) for pair in pairs):
        return Grade("untested", "other processes kept the CPUs too busy to tell", harm=harm)
    gone, remains = verdict_of(harm) == "clear", verdict_of(harm) == "slower"
    hopeless = remains or (len(rounds) > 1 and harm.ratio > WELL_WITHIN)
    if not all(
        round.treatment for round in rounds
    ):  # a combination, whose parts have shown their gain
        status: Status = "verified" if gone else "ineffective" if remains else "untested"
        return Grade(status, str(harm), gone or hopeless, harm)
    gain = stats.estimate([Pair(round.fixed, round.treatment) for round in rounds], crowd)
    whole = stats.estimate(list(map(_whole, rounds)), crowd)
    status = _status(gone, remains, gain, whole)
    if (
        status == "ineffective" and gone
    ):  # the confirmation found harm, and the arm beside this one shows none
        status = "untested"
    results = {
        "verified": f"{gain} as fast"
        if MECHANISMS[finding.mechanism].budget
        else f"back to {harm}",
        "harmful": f"{harm.ratio:.2f}x, and the work as a whole takes {whole.ratio:.1f}x as long",
        "untested": f"could not tell: {gain} as fast",
    }
    settled = status in ("verified", "harmful") or hopeless
    return Grade(status, results.get(status, f"still {harm}"), settled, harm, gain)


def _has_timed_hits(round: Round) -> bool:
    sites = round.watch.sites if round.watch else []
    return not sites or not max(sites, key=lambda site: (not site.imports, site.total)).sampled


def _of_runs(record: Record, finding: Finding, rounds: list[Round]) -> Grade:
    """A program's. Its runs cannot take turns, so one pair of them never shows a gain."""
    remains = 2 * sum(_fault_remains(record, finding, round) for round in rounds) >= len(rounds)
    pairs = [Pair(round.fixed, round.treatment) for round in rounds]
    if len(rounds) < min(stats.LOOKS):
        if remains and max(map(stats.ratio, pairs)) < SLOWER:
            return Grade("ineffective", "the cause remains, and it is no faster")
        return Grade("untested", "too few runs to tell", settled=False)
    gain, whole = stats.estimate(pairs), stats.estimate(list(map(_whole, rounds)))
    status = _status(not remains, remains, gain, whole)
    if status == "ineffective" and not remains and not any(map(_has_timed_hits, rounds)):
        status = (
            "untested"  # a loop that ends by the clock takes as long however quick its hits are
        )
    measured = f"{gain} as fast over {count(len(rounds), 'pair')} of runs"
    results = {
        "harmful": f"the program as a whole is {whole} slower",
        "untested": f"could not tell: {measured}",
    }
    settled = status != "untested" and (status != "partial" or remains)
    harmless = status == "ineffective" and not remains
    return Grade(status, results.get(status, measured), settled, gain=gain, harmless=harmless)


def _pairs(round: Round, of_program: bool) -> list[Pair]:
    victim = Pair(round.treatment if of_program else round.control, round.fixed)
    return [victim, *filter(None, [round.culprit, round.whole])]


def grade(record: Record, finding: Finding, trial: Trial) -> Grade:
    rounds = trial.rounds
    if not rounds:
        return Grade("untested", settled=False)
    for round in rounds:
        if round.fate and (round.fate.phase, round.fate.kind) == ("code", "error"):
            return Grade("untested", f"its code fails here ({round.fate.message[:300]})")
        if failure := _new_failure(record, finding, round):
            return Grade("harmful", failure)
    if not finding.measurements and not record.watch and any(round.control for round in rounds):
        return Grade("untested", "no harm was measured for it to undo")
    if not finding.measurements:
        return _of_untimed(record, finding, rounds)
    if not all(
        stats.is_whole(pair) for round in rounds for pair in _pairs(round, bool(record.watch))
    ):
        return Grade("untested", "a run has no timings of the work that suffers")
    timed = (_of_runs if record.watch else _of_turns)(record, finding, rounds)
    return (
        revised(timed, settled=True)
        if len(rounds) >= max(stats.looks(is_crowd(finding)))
        else timed
    )
