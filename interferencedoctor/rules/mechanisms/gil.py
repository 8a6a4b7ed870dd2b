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

NAME = "gil"

_LEAST_SIGHTINGS = 3
_QUEUEING = 0.05  # of the time; a thread that has just been woken for the GIL shows as running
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


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for waits in native.doing(watch, "gil"):
        pool = watch.pool(waits.pool)
        share = waits.seconds / time_in(code for code in watch.code if code.pool == waits.pool)
        if not pool.owner or share < _QUEUEING or waits.samples < _LEAST_SIGHTINGS:
            continue
        site = native.costliest_line(site for site in watch.sites if site.pid == pool.pid)
        title = f"{record.environment.title(pool.owner)}'s threads queue for the GIL"
        lines = [
            f"They sleep in its queue for about {share:.0%} of the time in which they have work",
            _holder(record, watch, waits.pool),
        ]
        finding = suspect(NAME, pool.owner, "time", title, lines, culprit=pool.owner, site=site)
        finding.advice = ["Give its threads work that needs no Python, or use processes."]
        limits = list(Knobs(record, [pool.owner]).own_limits(1))[:_MOST_LIMITS]
        yield Suspicion(finding, [*limits, (RunFirst(code=_HAND_OVER_SOONER),)])


MECHANISM = Mechanism(name=NAME, suspicions=suspicions)
