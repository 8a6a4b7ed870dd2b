"""The threads of a native library queue for the GIL."""

from collections.abc import Iterator

from ...interventions import RunFirst
from ...model.code import Code, time_in
from ...model.record import Record
from ...model.watch import CALLERS, Watch
from ...words import count
from .. import load, native
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect
from ..thresholds import HOLDS_MUCH, WORTH_SEARCHING

NAME = "gil"

_LEAST_SIGHTINGS = 3
_MANY_SLEEPS = 100  # a second; threads that share the GIL hand it over 200 times at the least
_MOST_LIMITS = 2
_HAND_OVER_SOONER = "import sys\nsys.setswitchinterval(0.0002)"


def _in_interpreter(watch: Watch, pid: int, number: int) -> float:
    """Return the seconds that the threads of a pool ran Python's own code for."""
    own = [code for code in native.doing(watch, "work") if (code.pid, code.pool) == (pid, number)]
    return time_in(code for code in own if code.is_interpreter)


def _is_much(seconds: float, code: list[Code]) -> bool:
    return seconds >= max(HOLDS_MUCH * time_in(code), WORTH_SEARCHING)


def _signs(watch: Watch, number: int) -> Iterator[str]:
    """Waits are seen only at the watcher's looks, which miss those of quick hand-overs."""
    pool, own = watch.pool(number), [code for code in watch.code if code.pool == number]
    waits = [code for code in own if code.activity == "gil"]
    if _is_much(time_in(waits), own) and sum(code.samples for code in waits) >= _LEAST_SIGHTINGS:
        share = time_in(waits) / time_in(own)
        yield f"They wait for the GIL for about {share:.0%} of the time in which they have work"
    windows = [one for one in watch.windows if any(group.pool == number for group in one.loads)]
    sleeps = sum(group.sleeps for one in windows for group in one.loads if group.pool == number)
    rate = sleeps / (load.seconds(windows) or 1)
    in_python = _in_interpreter(watch, pool.pid, number)
    if pool.size > 1 and _is_much(in_python, own) and rate >= _MANY_SLEEPS:
        yield (
            f"Its {count(pool.size, 'thread')} spend {in_python / time_in(own):.0%} of their time "
            f"in the interpreter, and go to sleep {rate:,.0f} times a second"
        )


def _holder(record: Record, watch: Watch, number: int) -> str:
    """Say who runs the interpreter meanwhile."""
    pid = watch.pool(number).pid
    pools = [CALLERS, *range(len(watch.pools))]
    holder = max(pools, key=lambda pool: _in_interpreter(watch, pid, pool))
    if holder == number:
        return "They hold the GIL in turns themselves, to call back into Python"
    if holder == CALLERS:
        return "The program's own Python threads hold the GIL"
    return f"The threads of {record.environment.title(watch.pool(holder).owner)} hold the GIL"


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for number, pool in enumerate(watch.pools):
        signs = list(_signs(watch, number))
        if not pool.owner or not signs:
            continue
        site = native.costliest_line(site for site in watch.sites if site.pid == pool.pid)
        title = f"{record.environment.title(pool.owner)}'s threads queue for the GIL"
        lines = [*signs, _holder(record, watch, number)]
        finding = suspect(NAME, pool.owner, "time", title, lines, culprit=pool.owner, site=site)
        finding.advice = ["Give its threads work that needs no Python, or use processes."]
        limits = list(Knobs(record, [pool.owner]).own_limits(1))[:_MOST_LIMITS]
        yield Suspicion(finding, [*limits, (RunFirst(code=_HAND_OVER_SOONER),)])


MECHANISM = Mechanism(name=NAME, suspicions=suspicions)
