"""The threads of a native library queue for the GIL."""

from collections.abc import Iterator

from ...interventions import RunFirst
from ...model.code import is_interpreter, time_in
from ...model.record import Record
from ...model.watch import CALLERS, Watch
from .. import native
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect
from ..thresholds import WORTH_SEARCHING

NAME = "gil"

_LEAST_SIGHTINGS = 3
_QUEUEING = 0.15  # of the time in which they have work
_RUNS_PYTHON = 0.01  # of their time; a pool that needs no GIL is never found in the interpreter
_MANY_SLEEPS = 1000  # in a second of CPU time
_MOST_LIMITS = 2
_HAND_OVER_SOONER = "import sys\nsys.setswitchinterval(0.0002)"


def _in_interpreter(watch: Watch, pid: int, number: int) -> float:
    """Return the seconds that the threads of a pool ran Python's own code for."""
    own = [code for code in native.doing(watch, "work") if (code.pid, code.pool) == (pid, number)]
    return time_in(code for code in own if is_interpreter(code.object))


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


def _signs(watch: Watch, number: int) -> Iterator[str]:
    """Yield the signs of long waits, and of hand-overs that are too quick to be caught asleep."""
    pool, own = watch.pool(number), [code for code in watch.code if code.pool == number]
    waits = [code for code in own if code.activity == "gil"]
    share = time_in(waits) / time_in(own)
    if share >= _QUEUEING and sum(code.samples for code in waits) >= _LEAST_SIGHTINGS:
        yield f"They sleep in its queue for about {share:.0%} of the time in which they have work"
    loads = [group for window in watch.windows for group in window.loads if group.pid == pool.pid]
    loads = [group for group in loads if group.pool in (number, CALLERS)]
    rate = sum(group.sleeps for group in loads) / (sum(group.running for group in loads) or 1)
    runs_python = _in_interpreter(watch, pool.pid, number) >= _RUNS_PYTHON * time_in(own)
    if pool.size > 1 and runs_python and rate >= _MANY_SLEEPS:
        yield f"They run Python code, and go to sleep {rate:,.0f} times in a second of work"


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for number, pool in enumerate(watch.pools):
        seconds = time_in(code for code in watch.code if code.pool == number)
        signs = list(_signs(watch, number)) if seconds >= WORTH_SEARCHING else []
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
