"""A line only waits for work that an earlier line queued."""

import re
from collections.abc import Iterator

from ...model.costs import Line
from ...model.findings import Finding
from ...model.profile import Profile
from ...model.record import Record
from ...model.watch import Hit, Pool
from ...words import duration, listed
from ..costs import MOST_SHOWN, note, quoted, share, working_lines
from ..mechanism import Evidence, Mechanism
from ..sides import waiting_ms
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
_ADVICE = [
    "Wait for the result right after the line that queues it when you time it. Optimise that line, not the read."
]
_READS = re.compile(
    r"item|tolist|(as)?numpy|cpu|get|device_get|(as)?array|float|int|bool|print|.*(sync|ready|host).*"
)
_CHEAP = re.compile(r"append|detach|to|argmax|argmin|max|min|sum|mean|round|squeeze|flatten")


def only_reads(source: str) -> bool:
    """Whether a statement fetches a result and does little else. A thread that waits for a GPU spins, as if at work."""
    calls = [name for name in re.findall(r"(\w+)\(", source) if not _CHEAP.fullmatch(name)]
    return all(map(_READS.fullmatch, calls)) and bool(
        calls or re.search(r"""\.to\(["']cpu""", source)
    )


def awaited_library(pools: list[Pool], libraries: list[str], hit: Hit) -> str | None:
    """The library whose queued work a hit only waited for: its threads were at it before the hit began."""
    queued = [share for share in hit.shares if share.queued and share.pool < len(pools)]
    own = [share for share in queued if pools[share.pool].owner in libraries]
    asleep = hit.running + hit.waiting <= CALLER_IDLE * hit.seconds
    is_delegated = hit.others >= BUSY * hit.seconds  # other Python threads are the callers
    if (
        not own
        or not asleep
        or is_delegated
        or sum(each.running for each in own) < BUSY * hit.seconds
    ):
        return None
    return pools[own[0].pool].owner


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    if record.profile:
        yield from _of_profile(record, record.profile)
    lines = working_lines(record)
    at = {line.location: line for line in lines}
    pairs: dict[str | None, list[tuple[Line, Line]]] = {}
    for line in lines:
        queuer = at.get(line.queued_by) if line.queued_by else None
        if line.sampled or (queuer and queuer.sampled):
            continue
        if (
            queuer
            and queuer is not line
            and (_only_waits(line, queuer) or _waits_for_gpu(line, queuer))
        ):
            pairs.setdefault(_library(record, line, queuer), []).append((line, queuer))
    for library, found in pairs.items():
        line, queuer = found[0]
        title = f"{line.location} only waits for work that {queuer.location} queued"
        details = [sentence for pair in found[:MOST_SHOWN] for sentence in _evidence(record, *pair)]
        yield note(record, NAME, title, details, _ADVICE, library=library, location=line.location)
    yield from (_lead(record, line) for line in lines if line.sampled and _may_only_wait(line))


def _may_only_wait(line: Line) -> bool:
    threads_work = line.caller_busy <= CALLER_IDLE and sum(line.helpers.values()) >= BUSY
    others_work = threads_work or (line.gpus_busy or 0) >= GPU_AT_WORK
    return others_work and only_reads(line.source) and line.total_ms >= WAIT_MS


def _lead(record: Record, line: Line) -> Finding:
    """Samples do not show when the work began, nor how soon the line that queued it returned."""
    title = (
        f"{line.location} may only wait for work that {line.queued_by or 'an earlier line'} queued"
    )
    seen = f"{quoted(line)} only fetches a result, and takes about {duration(line.total_ms)} in all"
    advice = ["`run --verify` times each call, which settles it.", *_ADVICE]
    library = max(line.helpers, key=line.helpers.__getitem__, default=line.library)
    return note(record, NAME, title, [seen], advice, library=library, location=line.location)


def _of_profile(record: Record, profile: Profile) -> Iterator[Finding]:
    waits = sorted((row for row in profile.rows if row.side == "wait"), key=lambda row: -row.ms)
    waited = waiting_ms(profile)
    if waited >= LEAST_GPU_WAIT_MS and waited > DOMINANT * (waited + profile.cpu_ms):
        title = f"{waits[0].name} only waits for work that earlier calls queued on the GPU"
        times = f"The GPU works for {duration(profile.gpu_ms)} and the CPU for {duration(profile.cpu_ms)}"
        advice = ["Optimise the rows on the GPU, not the call that waits."]
        yield note(record, NAME, title, [f"{times}; the CPU waits for {duration(waited)}"], advice)


def _waits_for_gpu(line: Line, queuer: Line) -> bool:
    is_long = line.total_ms >= WAIT_MS and line.median_ms >= max(
        LEAST_GPU_WAIT_MS, queuer.median_ms
    )
    return (line.gpus_busy or 0) >= GPU_AT_WORK and only_reads(line.source) and is_long


def _only_waits(line: Line, queuer: Line) -> bool:
    """In an ordinary parallel call the caller works too; in a sleep or a wait for I/O nobody does."""
    idle = line.caller_busy <= CALLER_IDLE and sum(line.helpers.values()) >= BUSY
    return (
        idle and line.total_ms >= WAIT_MS and _helper_ms(line) >= WORK_DEFERRED * _helper_ms(queuer)
    )


def _helper_ms(line: Line) -> float:
    """The work done during one hit. The queuing line may be slow itself, compiling, and still leave its work undone."""
    return line.median_ms * sum(line.helpers.values())


def _library(record: Record, line: Line, queuer: Line) -> str | None:
    """Whose threads did the work. The read itself often goes through another library, such as numpy."""
    known = {library.name for library in record.environment.libraries}
    busiest = (
        max(line.helpers, key=lambda name: line.helpers[name])
        if _only_waits(line, queuer)
        else line.library
    )
    return busiest if busiest in known else queuer.library or line.library


def _evidence(record: Record, line: Line, queuer: Line) -> list[str]:
    queues = (
        f"{quoted(queuer)} returns after {duration(queuer.median_ms)}, with its work still to do"
    )
    if not _only_waits(line, queuer):
        reads = f"{quoted(line)} only fetches a result, and takes {duration(line.median_ms)}"
        return [
            queues,
            reads,
            f"Meanwhile the GPU is at work for {share(min(line.gpus_busy or 0, 1), 1)} of the time",
        ]
    helpers = listed(
        [record.environment.title(name) for name, busy in line.helpers.items() if busy >= 0.05]
    )
    waited = line.median_ms * (1 - line.caller_busy)
    return [
        queues,
        f"{quoted(line)} takes {duration(line.median_ms)}, and runs for {share(line.caller_busy, 1)} of that",
        f"Meanwhile threads of {helpers} keep {sum(line.helpers.values()):.1f} CPUs busy",
        f"With the wait moved to where it belongs, {queuer.location} costs {duration(queuer.median_ms + waited)} "
        f"and {line.location} costs {duration(line.median_ms - waited)}",
    ]


MECHANISM = Mechanism(name=NAME, findings=findings)
