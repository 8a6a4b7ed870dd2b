"""An allocator costs much time or memory, or a program fails with one and works without it."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.metrics import Metrics
from ...model.record import Record
from ...model.watch import Watch
from ...words import count, megabytes, stem
from .. import allocators, copies, native, swaps, wording
from ..mechanism import Evidence, Mechanism
from ..outcomes import runs_as_it_is
from ..suspicions import Suspicion, suspect
from ..thresholds import SUSTAINED

NAME = "allocator"
_WHY = "It replaces malloc and free. Memory from one allocator must not go back to another"

_PAGES_IN_MB = 256
# The share of a process's CPU time in the kernel, and its page faults over the pages that the
# program ever held at once. To load a library or an array touches each page only once.
_FAINT_STORM, _PLAIN_STORM = (0.2, 1.5), (0.6, 5)
_LEAST_FAULTS = 20_000
_FEW_PROCESSES = 3
_FIRST_RUNS = 3  # those that come before any fix is tried
_LEAST_ARENAS, _LEAST_IN_ARENAS, _IN_ARENAS = 2, 100, 0.4  # heaps, MB, and a share of the memory


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for failure in evidence.failures:
        allocator = swaps.allocator_among(failure.swaps)
        if failure.cause != "files" or not allocator:
            continue
        victim, culprit = wording.victim_title(record, failure), stem(allocator.path)
        title = f"{victim} {failure.summary} with the allocator {allocator.name} loaded"
        finding = wording.of_one_failure(NAME, record, failure, culprit, title)
        finding.evidence += [_WHY, *copies.evidence(record, finding.victims, failure.stack)]
        yield finding


def _reaches(used: Metrics, storm: tuple[float, float]) -> bool:
    if used.faults < _LEAST_FAULTS or used.kernel < SUSTAINED or not used.memory_mb:
        return False
    times_over = used.faults / (_PAGES_IN_MB * used.memory_mb)
    return used.kernel >= storm[0] * used.cpu and times_over >= storm[1]


def _used_by(watch: Watch, pid: int) -> Metrics:
    loads = [load for window in watch.windows for load in window.loads if load.pid == pid]
    return Metrics(
        cpu=sum(load.running for load in loads),
        kernel=sum(load.kernel for load in loads),
        faults=sum(load.faults for load in loads),
        memory_mb=watch.memory_mb,
    )


def _storm(record: Record, watch: Watch) -> Iterator[Suspicion]:
    """A storm depends on the heap's layout, which the observer alters, so any whole run counts.

    But many short processes have as many faults between them as a storm.
    """
    of_processes = [_used_by(watch, process.pid) for process in watch.processes]
    of_runs = [trial.metrics for trial in runs_as_it_is(record)[:_FIRST_RUNS]]
    if len({load.pid for window in watch.windows for load in window.loads}) > _FEW_PROCESSES:
        of_runs = []
    stormy = [used for used in [*of_processes, *of_runs] if _reaches(used, _FAINT_STORM)]
    if not stormy:
        return
    used, name = max(stormy, key=lambda used: used.faults), allocators.in_use(record).name
    lines = [
        f"{count(used.faults, 'page fault')}, in a program that never holds more than "
        f"{megabytes(used.memory_mb)}",
        f"{used.kernel / used.cpu:.0%} of the CPU time is spent in the kernel",
    ]
    finding = suspect(
        NAME,
        name,
        "time",
        f"{name} hands freed memory back to the kernel, and faults it in again and again",
        lines,
        culprit=name,
        site=native.line_of(watch, None) or native.costliest_line(watch.sites),
        is_plain=any(_reaches(used, _PLAIN_STORM) for used in of_processes),
    )
    yield Suspicion(finding, list(allocators.cures(record, "time")))


def _arenas(record: Record, watch: Watch) -> Iterator[Suspicion]:
    held = min(watch.arenas_mb, watch.memory_mb)
    if watch.arenas < _LEAST_ARENAS or held < max(_LEAST_IN_ARENAS, _IN_ARENAS * watch.memory_mb):
        return
    name = allocators.GLIBC.name
    lines = [
        f"The arenas of its threads grew to {megabytes(watch.arenas_mb)}, in a program that holds "
        f"{megabytes(watch.memory_mb)} at most",
        "Memory that is freed in one arena is of no use to the threads of another",
    ]
    title = f"{name} keeps a malloc arena for each thread, and these hold much of the memory"
    finding = suspect(NAME, "arenas", "memory", title, lines, culprit=name, site=None)
    yield Suspicion(finding, list(allocators.cures(record, "memory")))


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    record, watch = evidence.record, evidence.record.watch or Watch()
    yield from _storm(record, watch)
    yield from _arenas(record, watch)


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, suspicions=suspicions)
