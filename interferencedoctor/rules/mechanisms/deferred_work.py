"""A line only waits for work that an earlier line queued."""

from collections.abc import Iterator

from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Profile
from ...model.record import Record
from ...words import duration, listed
from ..costs import MOST_SHOWN, note, quoted, share, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import waiting_ms
from ..symptoms.waiting import only_reads
from ..thresholds import (
    BUSY,
    CALLER_IDLE,
    DOMINANT,
    GPU_AT_WORK,
    LEAST_GPU_WAIT_MS,
    WAIT_MS,
    WORK_DEFERRED,
)

NAME = "deferred-work"
_LEAST_HELP = 0.05  # of a CPU; a library whose threads did less is not named
_ADVICE = [
    "Wait for the result right after the line that queues it when you time it. "
    "Optimise that line, not the read."
]


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if record.profile:
        yield from _of_profile(record, record.profile)
    lines = working_lines(record)
    by_location = {line.location: line for line in lines}
    pairs: dict[str | None, list[tuple[Line, Line]]] = {}
    for line in lines:
        queuer = by_location.get(line.queued_by) if line.queued_by else None
        if not queuer or queuer is line or line.sampled or queuer.sampled:
            continue
        if _only_waits(line, queuer) or _waits_for_gpu(line, queuer):
            library = _library(record, line, queuer)
            pairs.setdefault(library, []).append((line, queuer))
    for library, found in pairs.items():
        line, queuer = found[0]
        title = f"{line.location} only waits for work that {queuer.location} queued"
        details = []
        for pair in found[:MOST_SHOWN]:
            details += _evidence(record, *pair)
        yield note(record, NAME, title, details, _ADVICE, library=library, location=line.location)
    for line in lines:
        if line.sampled and _may_only_wait(line):
            yield _lead(record, line)


def _only_helpers_work(line: Line) -> bool:
    """Return whether the caller was idle while a library's threads were busy.

    In an ordinary parallel call the caller works too; in a sleep or a wait for I/O nobody does.
    """
    return line.caller_busy <= CALLER_IDLE and sum(line.helpers.values()) >= BUSY


def _gpu_works(line: Line) -> bool:
    return (line.gpus_busy or 0) >= GPU_AT_WORK


def _may_only_wait(line: Line) -> bool:
    others_work = _only_helpers_work(line) or _gpu_works(line)
    return others_work and only_reads(line.source) and line.total_ms >= WAIT_MS


def _lead(record: Record, line: Line) -> Finding:
    """Make the note for a sampled line, which can only say that it may wait.

    Samples do not show when the work began, nor how soon the line that queued it returned.
    """
    queuer = line.queued_by or "an earlier line"
    title = f"{line.location} may only wait for work that {queuer} queued"
    seen = f"{quoted(line)} only fetches a result, and takes about {duration(line.total_ms)} in all"
    advice = ["`run --verify` times each call, which settles it.", *_ADVICE]
    library = max(line.helpers, key=lambda name: line.helpers[name], default=line.library)
    return note(record, NAME, title, [seen], advice, library=library, location=line.location)


def _of_profile(record: Record, profile: Profile) -> Iterator[Finding]:
    waits = sorted((row for row in profile.rows if row.side == "wait"), key=lambda row: -row.ms)
    waited = waiting_ms(profile)
    if waited >= LEAST_GPU_WAIT_MS and waited > DOMINANT * (waited + profile.cpu_ms):
        title = f"{waits[0].name} only waits for work that earlier calls queued on the GPU"
        times = f"The CPU works for {duration(profile.cpu_ms)} and waits for {duration(waited)}"
        if profile.gpu_ms:
            times += f"; the GPU works for {duration(profile.gpu_ms)}"
        advice = ["Optimise the rows on the GPU, not the call that waits."]
        yield note(record, NAME, title, [times], advice)


def _waits_for_gpu(line: Line, queuer: Line) -> bool:
    least_ms = max(LEAST_GPU_WAIT_MS, queuer.median_ms)
    is_long = line.total_ms >= WAIT_MS and line.median_ms >= least_ms
    return _gpu_works(line) and only_reads(line.source) and is_long


def _only_waits(line: Line, queuer: Line) -> bool:
    """Return whether a line only waits for threads that do the work of `queuer`."""
    is_deferred = _helper_ms(line) >= WORK_DEFERRED * _helper_ms(queuer)
    return _only_helpers_work(line) and line.total_ms >= WAIT_MS and is_deferred


def _helper_ms(line: Line) -> float:
    """Return the work that libraries' threads do during one hit.

    The line's own time would mislead: it may be slow, compiling, and still leave its work undone.
    """
    return line.median_ms * sum(line.helpers.values())


def _library(record: Record, line: Line, queuer: Line) -> str | None:
    """Return the library whose threads did the work.

    The read itself often goes through another library, such as numpy.
    """
    busiest = line.library
    if _only_waits(line, queuer):
        busiest = max(line.helpers, key=lambda name: line.helpers[name])
    if record.environment.is_native(busiest):
        return busiest
    return queuer.library or line.library


def _evidence(record: Record, line: Line, queuer: Line) -> list[str]:
    queues = (
        f"{quoted(queuer)} returns after {duration(queuer.median_ms)}, with its work still to do"
    )
    if not _only_waits(line, queuer):
        reads = f"{quoted(line)} only fetches a result, and takes {duration(line.median_ms)}"
        gpu_share = share(min(line.gpus_busy or 0, 1), 1)
        return [queues, reads, f"Meanwhile the GPU is at work for {gpu_share} of the time"]
    names = [name for name, busy in line.helpers.items() if busy >= _LEAST_HELP]
    helpers = listed([record.environment.title(name) for name in names])
    waited = line.median_ms * (1 - line.caller_busy)
    return [
        queues,
        f"{quoted(line)} takes {duration(line.median_ms)}, "
        f"and runs for {share(line.caller_busy, 1)} of that",
        f"Meanwhile threads of {helpers} keep {sum(line.helpers.values()):.1f} CPUs busy",
        "With the wait moved to where it belongs, "
        f"{queuer.location} costs {duration(queuer.median_ms + waited)} "
        f"and {line.location} costs {duration(line.median_ms - waited)}",
    ]


MECHANISM = Mechanism(name=NAME, findings=findings)
