"""The threads of a native library queue for the GIL."""

from collections.abc import Iterator

from ...interventions import RunFirst
from ...model.code import Code, time_in
from ...model.record import Record
from ...model.watch import CALLERS, Watch
from ...words import count, file_name
from .. import native, wording
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect
from ..thresholds import HOLDS_MUCH, WORTH_SEARCHING

NAME = "gil"

_LEAST_SIGHTINGS = 3
_HAND_OVER_SOONER = "import sys\nsys.setswitchinterval(0.0002)"


def _holder(record: Record, watch: Watch, waiting: Code) -> str:
    """Say who runs the interpreter meanwhile."""
    work = [code for code in native.doing(watch, "work") if code.pid == waiting.pid]
    in_python = [code for code in work if "python" in file_name(code.object).partition(".")[0]]
    pools = {code.pool for code in in_python} or {CALLERS}
    holder = max(pools, key=lambda pool: time_in(c for c in in_python if c.pool == pool))
    if holder == waiting.pool:
        return "They hold it in turns themselves, to call back into Python"
    if holder == CALLERS:
        return "The program's own Python threads hold it"
    return f"The threads of {record.environment.title(watch.pool(holder).owner)} hold it"


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    for waiting in native.doing(watch, "gil"):
        pool = watch.pool(waiting.pool)
        awake = time_in(code for code in watch.code if code.pool == waiting.pool)
        is_much = waiting.seconds >= max(HOLDS_MUCH * awake, WORTH_SEARCHING)
        if not pool.owner or not is_much or waiting.samples < _LEAST_SIGHTINGS:
            continue
        lines = [
            f"The {count(pool.size, 'thread')} of its pool waited for the GIL for about "
            f"{waiting.seconds / awake:.0%} of the time that they had work",
            _holder(record, watch, waiting),
        ]
        site = native.costliest_line(site for site in watch.sites if site.pid == waiting.pid)
        title = f"{wording.culprit_title(record, pool.owner)}'s threads queue for the GIL"
        finding = suspect(NAME, pool.owner, "time", title, lines, culprit=pool.owner, site=site)
        finding.advice = ["Give its threads work that needs no Python, or use processes."]
        knobs = Knobs(record, [pool.owner])
        cures = [*knobs.own_limits(1)][:2] + [(RunFirst(code=_HAND_OVER_SOONER),)]
        yield Suspicion(finding, cures)


MECHANISM = Mechanism(name=NAME, suspicions=suspicions)
