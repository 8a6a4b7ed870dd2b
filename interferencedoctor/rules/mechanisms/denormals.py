"""Arithmetic on subnormal numbers takes the time, on a CPU that is slow at it."""

from collections.abc import Iterator

from ...interventions import RunFirst
from ...interventions.variants import marked
from ...model.code import by_function, time_in
from ...model.watch import Watch
from .. import native
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect, timed_at
from ..thresholds import MOSTLY, PAYS_FOR_SUBNORMALS, WORTH_SEARCHING

NAME = "denormals"

# Threads inherit the mode, so this reaches every pool that starts later.
_FLUSH = """import ctypes
libm = ctypes.CDLL("libm.so.6")
float_mode = (ctypes.c_uint32 * 8)()
libm.fegetenv(float_mode)
float_mode[7] |= 0x8040  # on x86-64: flush subnormal results and operands to zero
libm.fesetenv(float_mode)"""
_CHANGES_NUMBERS = (
    "this changes tiny numbers: those below 1.2e-38 in float32, or 2.2e-308 in float64, become 0"
)


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    """One such number in a window raises the flag, so only a cure shows that they take the time."""
    record, watch = evidence.record, evidence.record.watch or Watch()
    work = native.doing(watch, "work")
    flagged = [code for code in work if code.subnormal >= MOSTLY]
    cost = record.host.subnormal_cost
    if cost < PAYS_FOR_SUBNORMALS or time_in(flagged) < WORTH_SEARCHING:
        return
    library = next((code.library for code in flagged if code.library), None)
    if not library:
        return
    title, site = record.environment.title(library), native.line_of(watch, library)
    lines = [
        f"The CPU's flag for subnormal operands was raised in {by_function(flagged)[0][0]}",
        f"This CPU takes {cost:g} times as long to multiply such a number",
    ]
    finding = suspect(
        NAME,
        library,
        "time",
        f"{title} has met subnormal numbers, which this CPU is slow at",
        lines,
        culprit=library,
        site=site,
    )
    general = (RunFirst(code=_FLUSH, label="flush subnormal numbers to zero"),)
    cures = [*Knobs(record, [library]).own(NAME), general]
    yield Suspicion(
        timed_at(finding, site),
        [marked(cure, note=_CHANGES_NUMBERS) for cure in cures],
        proved_title=f"{title} spends its time on subnormal numbers, which this CPU is slow at",
    )


MECHANISM = Mechanism(name=NAME, suspicions=suspicions)
