"""What the reruns of a failing program prove. A change is a cure only if luck cannot explain its runs."""

import math
from dataclasses import dataclass

from msgspec.structs import asdict

from ..model.findings import Fix, Status
from ..model.record import Record
from ..model.triage import Idea, Retry
from ..words import count
from .thresholds import FRESH_RUNS, LUCK, MOST_FRESH_RUNS, REPEATS

_BEST_FIRST = ("start", "state", "order", "rehearsal", "absence", "setting")


@dataclass(frozen=True)
class Standing:
    status: Status
    result: str
    settled: bool = True


def runs_of(record: Record, idea: Idea | None) -> list[Retry]:
    return [retry for retry in record.retries if retry.idea == idea]


def tried(record: Record) -> list[Idea]:
    ideas = {retry.idea.remedy.key: retry.idea for retry in record.retries if retry.idea}
    return list(ideas.values())


def is_erratic(record: Record) -> bool:
    """The program has gone well as it is, or has gone both ways under one change."""
    mixed = (len({not retry.fate for retry in runs_of(record, idea)}) > 1 for idea in tried(record))
    return any(mixed) or not all(retry.fate for retry in runs_of(record, None))


def standing(record: Record, idea: Idea) -> Standing:
    """For an erratic failure, by Fisher's exact test: the chance that all the failures fell among the plain runs."""
    runs, plain = runs_of(record, idea), runs_of(record, None)
    if fate := next((retry.fate for retry in runs if retry.fate), None):
        gist = fate.message.partition("\n")[0][:200]
        if fate.phase == "code":
            return Standing("untested", f"its code fails here ({gist})")
        return Standing("ineffective", gist)
    fresh, failed = (
        sum(retry.confirming for retry in runs),
        sum(bool(retry.fate) for retry in plain),
    )
    if is_erratic(record):
        proved = math.comb(len(plain), failed) <= LUCK * math.comb(len(plain) + fresh, failed)
    else:
        proved = fresh >= FRESH_RUNS and failed > FRESH_RUNS
    seen = f"no failure in {count(fresh or len(runs), 'run')}, against {failed} in {len(plain)} without it"
    if proved:
        return Standing("verified", seen)
    return Standing("untested", f"{seen}, which may be luck", settled=fresh >= MOST_FRESH_RUNS)


def cures(record: Record) -> list[Idea]:
    """Those that go to the cause come first. An order that no other library has a part in comes last."""
    found = [idea for idea in tried(record) if standing(record, idea).status == "verified"]
    return sorted(
        found, key=lambda idea: (_is_only_early(record, idea), _BEST_FIRST.index(idea.kind))
    )


def rivals(record: Record, idea: Idea) -> list[str]:
    """For an order that cures: the fewest libraries that bring the failure back by being loaded before it."""
    failing = [
        retry.idea.libraries[:-1]
        for retry in record.retries
        if retry.idea
        and retry.idea.kind == "order"
        and retry.idea.libraries[-1] == idea.libraries[-1]
        if retry.fate and not retry.fate.message.startswith("ModuleNotFoundError")
    ]
    return min(filter(None, failing), key=len, default=[])


def _is_only_early(record: Record, idea: Idea) -> bool:
    return idea.kind == "order" and not rivals(record, idea)


def moves_failure(retry: Retry, called: str | None) -> bool:
    """With the failing library first, another fails instead: one that the program still imports by itself."""
    is_first = retry.idea and retry.idea.kind == "order" and retry.idea.libraries == [called]
    return bool(is_first and retry.fate and retry.called != called and retry.called in retry.used)


def moved(record: Record, called: str | None) -> Retry | None:
    runs = [retry for retry in record.retries if moves_failure(retry, called)]
    return runs[0] if len(runs) >= REPEATS and not is_erratic(record) else None


def fixes(record: Record) -> list[Fix]:
    """The cures, and what worked but is not proved."""
    hopeful = [
        idea for idea in tried(record) if any(each.confirming for each in runs_of(record, idea))
    ]
    proved = cures(record)
    graded = [
        (idea, standing(record, idea))
        for idea in [*proved, *(each for each in hopeful if each not in proved)]
    ]
    kept = [(idea, grade) for idea, grade in graded if grade.status != "ineffective"]
    return [
        Fix(**asdict(idea.remedy), status=grade.status, result=grade.result) for idea, grade in kept
    ]


def no_help(record: Record) -> list[str]:
    failed = [idea for idea in tried(record) if standing(record, idea).status == "ineffective"]
    return [idea.remedy.name for idea in failed]
