"""A program's failure that no rule explains: what was seen, what was tried, and what to do next."""

import shlex
from collections.abc import Iterator

from ..model.costs import Program
from ..model.findings import ExplainedFailure, Finding
from ..model.record import Record
from ..model.watch import Watch
from ..words import count, listed
from . import copies, devices, retries, undoing, wording
from .endings import first_ending

NAME = "unexplained"
_MOST_LEADS = 3
_MOST_TRIED = 12


def _all_was_tried(record: Record) -> bool:
    is_whole = "triage" in record.coverage.done and not any(
        miss.check == "triage" for miss in record.coverage.missed
    )
    return is_whole and not retries.is_erratic(record) and not record.clashes


def _is_only_last_seen(record: Record) -> bool:
    ending = first_ending(record.watch or Watch())
    return bool(ending and ending.kind == "crash" and ending.estimated)


def _may_be_the_programs_own(record: Record) -> bool:
    """Not if its place is a guess, if tracing made a difference, or while a library's change is still a suspect."""
    if _is_only_last_seen(record) or (record.program and record.program.untraceable):
        return False
    return _all_was_tried(record) or not wording.changes_by_owner(record, *undoing.KINDS)


def _title(record: Record, failure: ExplainedFailure, suspects: list[str]) -> str:
    library = record.environment.title(failure.library)
    if failure.context == "alone":
        return f"Importing {library} {failure.summary} even with nothing else loaded"
    if failure.kind == "spin" and not failure.certain:
        where = f"one call of {library}" if failure.library else "a loop of its own"
        return f"The program was still in {where} when it was stopped"
    who = (
        "A child process"
        if failure.message.startswith("Process") and not failure.stack
        else "The program"
    )
    verb = "fails its check" if failure.kind == "wrong" else failure.summary
    if not failure.library and not (failure.location and _may_be_the_programs_own(record)):
        return f"{who} {verb}; the cause is not known"
    if not suspects:
        return f"The program {verb} in its own code"
    where = (
        f"inside {library}"
        if failure.library
        else f"at a line that uses {record.environment.title(suspects[0])}"
    )
    why = (
        "no other library was found to have a part"
        if _all_was_tried(record)
        else "the cause is not known"
    )
    return f"The program {verb} {where}; {why}"


def _leads(
    record: Record, watch: Watch, failure: ExplainedFailure, suspects: list[str]
) -> Iterator[str]:
    title = record.environment.title
    if failure.location and _is_only_last_seen(record):
        yield f"it was last seen at {failure.location}. That is an estimate, since a crash leaves no stack"
    if record.program and record.program.untraceable:
        yield "it went otherwise in a trial with its lines traced and with handlers for crashes installed"
    for clash in record.clashes:
        yield f"{listed(clash.packages)} have overwritten each other's files"
    for holding in (
        devices.holdings(record)[:_MOST_LEADS] if any(map(devices.ran_out, watch.failures)) else ()
    ):
        yield f"{title(holding.step.owner)} held {holding}"
    if not _may_be_the_programs_own(record) or (
        not _all_was_tried(record) and (suspects or not failure.location)
    ):
        yield from copies.evidence(
            record, [each.name for each in record.environment.libraries], failure.stack
        )
        for owner, changes in list(wording.changes_by_owner(record, *undoing.KINDS).items())[
            :_MOST_LEADS
        ]:
            subjects = list(dict.fromkeys(map(undoing.subject_of, changes)))
            yield f"{wording.culprit_title(record, owner)} had changed {listed(subjects, 4)}"
        for pool in [pool for pool in watch.pools if not pool.at_import][:1]:
            if any(
                each.forked and each.parent == pool.pid and each.started > pool.started
                for each in watch.processes
            ):
                yield f"{title(pool.owner)} had started its threads before a fork, and a child does not inherit them"


def _tried(record: Record) -> Iterator[str]:
    plain = retries.runs_of(record, None)
    failed = sum(bool(retry.fate) for retry in plain)
    if failed < len(plain):
        yield f"Run again as it is, it failed {count(failed, 'time')} in {len(plain)}"
    if no_help := retries.no_help(record):
        more = [f"and {len(no_help) - _MOST_TRIED} more"] * (len(no_help) > _MOST_TRIED)
        yield f"It still fails with each of these: {'; '.join(no_help[:_MOST_TRIED] + more)}"


def _advice(record: Record, failure: ExplainedFailure, suspects: list[str]) -> Iterator[str]:
    program = record.program or Program(command=[])
    command = shlex.join(program.command)
    if record.command == "attach":
        yield "Start it with `interference-doctor run --verify`, which tries what might cure it."
    elif record.clashes:
        yield "Mend the files that were overwritten, and then run it again."
    elif (
        not record.retries
        and (record.environment.libraries or _is_only_last_seen(record))
        and record.command == "run"
    ):
        verify = (
            f"`interference-doctor run --verify {shlex.join(program.options + program.command)}`"
        )
        yield f"To settle whether a library has a part in it, run {verify}"
    elif not _may_be_the_programs_own(record):
        yield "Start with the leads above."
    elif failure.location and not suspects:
        yield "This is a bug of the program's own: start at that line."
    elif failure.location and failure.context != "alone" and _all_was_tried(record):
        yield "Look for a bug of the program's own in the arguments of that line, and then in that library."
    if suspects and record.command == "run" and (record.retries or failure.context == "alone"):
        yield f"If it worked before an upgrade: `interference-doctor bisect --good OLD --bad NEW {command}`"


def lead(record: Record, failure: ExplainedFailure) -> Finding:
    """A bad argument crashes an innocent library, so this is a note. A hang in native code is a fault of someone's."""
    watch = record.watch or Watch()
    ending = first_ending(watch)
    suspects = ending.libraries if ending else []
    is_stuck = failure.stack and failure.library and (failure.kind == "hang" or failure.certain)
    leads = [f"Lead: {text}" for text in _leads(record, watch, failure, suspects)]
    return Finding(
        id=f"{NAME}:program",
        mechanism=NAME,
        severity="error" if is_stuck else "note",
        culprit=None,
        title=_title(record, failure, suspects),
        trigger=failure.step if failure.location else "",
        location=failure.location,
        evidence=[failure.message, *failure.evidence, *leads, *_tried(record)],
        advice=list(_advice(record, failure, suspects)),
        suspects=suspects,
        stack=failure.stack,
        fails=True,
    )


def cured(record: Record, failure: ExplainedFailure) -> Finding:
    """A setting cures it, and no rule says why. Its library is named only if the failure was inside that."""
    culprit = next(iter(failure.libraries), None)
    where = f" inside {record.environment.title(failure.library)}" if failure.library else ""
    return Finding(
        id=f"{NAME}:{culprit or 'program'}",
        mechanism=NAME,
        severity="error",
        culprit=culprit,
        title=f"The program {failure.summary}{where}, but not with this: {retries.cures(record)[0].remedy.name}",
        trigger=failure.step if failure.location else "",
        location=failure.location,
        evidence=[failure.message, *failure.evidence],
        stack=failure.stack,
        fails=True,
    )
