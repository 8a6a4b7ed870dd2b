"""A program's failure that no rule explains: what was seen, what was tried, and what to do next."""

import re
import shlex
from collections.abc import Iterator

from ..interventions import ClearVariable
from ..interventions.variants import describe, is_guessed
from ..model.costs import Program
from ..model.failure import Failure
from ..model.findings import ExplainedFailure, Finding
from ..model.record import Record
from ..model.trial import PROGRAM
from ..model.watch import Watch
from ..words import count, listed
from . import copies, devices, failure_cures, system_packages, undoing, wording
from .messages import matches
from .outcomes import fails_only_when_observed, is_untraceable, program_failure, runs_as_it_is

NAME = "unexplained"
_MOST_LEADS = 3
_MOST_MESSAGES = 2
_MOST_TRIED = 12
_OF_LOADING = re.compile(
    r"ImportError|ModuleNotFoundError|undefined symbol|shared object|DLL load failed|static TLS"
)


def _all_was_tried(record: Record) -> bool:
    missed = any(miss.check == "triage" for miss in record.coverage.missed)
    is_whole = "triage" in record.coverage.done and not missed
    return is_whole and not failure_cures.comes_and_goes(record) and not record.clashes


def _is_in_a_child(watch: Watch, failure: Failure) -> bool:
    pids = {process.pid for process in watch.processes}
    names_a_child = re.search("CalledProcessError|BrokenProcessPool|Worker", failure.message)
    return bool(names_a_child) or watch.process(failure.pid).parent in pids


def _may_be_the_programs_own(record: Record, failure: Failure) -> bool:
    """It must come at a plain line of the program's, in a run where no library changed state."""
    watch = record.watch or Watch()
    if not failure.exact_location or failure not in watch.failures:
        return False
    if failure.step.startswith(("import ", "from ")) or _OF_LOADING.search(failure.message):
        return False
    if _is_in_a_child(watch, failure) or len(watch.failures) > 1 or record.clashes:
        return False
    if is_untraceable(record) or failure_cures.comes_and_goes(record):
        return False
    return not wording.changes_by_owner(record, *undoing.KINDS, "count", "escape")


def _is_the_programs_own(record: Record, failure: Failure) -> bool:
    """Only an exception is. A crash may come of memory that a library has damaged."""
    return failure.kind == "error" and _may_be_the_programs_own(record, failure)


def _title(record: Record, failure: Failure, explained: ExplainedFailure) -> str:
    library = record.environment.title(explained.library)
    verb = "fails its check" if failure.kind == "wrong" else explained.summary
    if fails_only_when_observed(record):
        return f"The program {verb} while the doctor watches it, and not by itself"
    if explained.context == "alone":
        return f"Importing {library} {explained.summary} even with nothing else loaded"
    if failure.kind == "spin" and not failure.certain:
        where = f"one call of {library}" if explained.library else "a loop of its own"
        return f"The program was still in {where} when it was stopped"
    if _is_the_programs_own(record, failure) and not failure.libraries:
        return f"The program {verb} in its own code"
    who = "The program"
    if failure.in_thread:
        who = "A thread of the program"
    elif failure.in_child and not failure.stack:
        who = "A child process"
    if explained.library:
        verb += f" inside {library}"
    elif failure.libraries and failure.exact_location:
        verb += f" at a line that uses {record.environment.title(failure.libraries[0])}"
    if failure_cures.comes_and_goes(record) or (record.watch and record.watch.succeeded):
        verb += _how_often(record)
    if _all_was_tried(record) and failure_cures.tried(record):
        return f"{who} {verb}; nothing that was tried cures it"
    return f"{who} {verb}; the cause is not known"


def _how_often(record: Record) -> str:
    """Count the runs as it is; or all, if only a run with some setting has failed."""
    trials = runs_as_it_is(record)
    if not any(trial.failure for trial in trials):
        trials = [trial for trial in record.trials if trial.subject == PROGRAM]
    failed = sum(bool(trial.failure) for trial in trials)
    return f" in {failed} of {len(trials)} runs" if 0 < failed < len(trials) else ""


def _of_observer(record: Record) -> Iterator[str]:
    watched = [trial for trial in runs_as_it_is(record) if trial.is_watched]
    unobserved = runs_as_it_is(record, "unobserved")
    fails_alone = unobserved and all(trial.failure for trial in unobserved)
    if watched and fails_alone and not any(trial.failure for trial in watched):
        yield "it failed only without the doctor's observer inside, so where it fails is not known"
    if is_untraceable(record):
        yield "it went otherwise in a trial with its lines traced and crash handlers installed"


def _of_state(record: Record, watch: Watch, failure: Failure) -> Iterator[str]:
    names = [library.name for library in record.environment.libraries]
    yield from copies.evidence(record, names, failure.stack)
    changes_of = wording.changes_by_owner(record, *undoing.KINDS)
    for owner, changes in list(changes_of.items())[:_MOST_LEADS]:
        subjects = list(dict.fromkeys(map(undoing.subject_of, changes)))
        yield f"{wording.culprit_title(record, owner)} had changed {listed(subjects, 4)}"
    pool = next((pool for pool in watch.pools if not pool.at_import), None)
    children = [process for process in watch.processes if process.forked]
    if pool and any(
        child.parent == pool.pid and child.started > pool.started for child in children
    ):
        owner = record.environment.title(pool.owner)
        yield f"{owner} had started its threads before a fork, and a child does not inherit them"


def _leads(record: Record, watch: Watch, failure: Failure) -> Iterator[str]:
    if failure.location and failure.estimated:
        where = failure.location
        yield f"it was last seen at {where}. That is an estimate, since a crash leaves no stack"
    for match in matches(f"{failure.message}\n{watch.said}")[:_MOST_MESSAGES]:
        yield f"{match.meaning} See `interference-doctor explain {match.mechanism}`"
    for error in record.unfound[:_MOST_LEADS]:
        advice = system_packages.advice([error.name])
        yield f"{error.needer} could not be loaded, since {error.name} is missing. {advice}"
    yield from _of_observer(record)
    for clash in record.clashes:
        yield f"{listed(clash.packages)} have overwritten each other's files"
    if devices.may_have_run_out(failure):
        if not devices.ran_out(failure):
            yield "A full GPU gives this error too. See `interference-doctor explain device-memory`"
        for holding in devices.holdings(record)[:_MOST_LEADS]:
            yield f"{record.environment.title(holding.step.owner)} held {holding}"
    if failure.libraries or not _is_the_programs_own(record, failure):
        yield from _of_state(record, watch, failure)


def _minimal_environment(record: Record) -> list[str]:
    """Name the most variables that the program was run without, and failed as before."""
    counts = []
    for variant in failure_cures.tried(record):
        if failure_cures.compared(record, variant, "search").verdict == "same":
            counts.append(sum(isinstance(one, ClearVariable) for one in variant))
    most = max(counts, default=0)
    return [f"without {most} of your variables"] if most else []


def _tried(record: Record) -> Iterator[str]:
    unobserved = runs_as_it_is(record, "unobserved")
    failed = sum(bool(trial.failure) for trial in unobserved)
    if failed < len(unobserved):
        how_often = f"{count(failed, 'time')} in {len(unobserved)}"
        yield f"Run again as it is, with no observer, it failed {how_often}"
    no_help = []
    for variant in failure_cures.tried(record):
        if is_guessed(variant):
            continue
        comparison = failure_cures.compared(record, variant, "search")
        if comparison.could_not_apply:
            yield f"Not tried, since {comparison.reason}: {describe(variant)}"
        elif comparison.verdict == "worse":
            yield f"No cure, since {comparison.reason}: {describe(variant)}"
        elif comparison.verdict != "better":
            no_help.append(describe(variant))
    no_help += _minimal_environment(record)
    if len(no_help) > _MOST_TRIED:
        no_help[_MOST_TRIED:] = [f"and {len(no_help) - _MOST_TRIED} more"]
    if no_help:
        yield f"It still fails with each of these: {'; '.join(no_help)}"


def _advice(record: Record, failure: Failure, explained: ExplainedFailure) -> Iterator[str]:
    program = record.program or Program(command=[])
    was_verified = bool(runs_as_it_is(record))
    may_be_native = record.environment.libraries or failure.estimated
    if record.command == "attach":
        yield "Start it with `interference-doctor run --verify`, which tries what might cure it."
    elif fails_only_when_observed(record):
        yield "This is a fault of the doctor's, unless it fails now and then. Please report it."
    elif record.clashes:
        yield "Mend the files that were overwritten, and then run it again."
    elif record.command == "run" and may_be_native and not was_verified:
        words = shlex.join(program.options + program.command)
        verify = f"`interference-doctor run --verify {words}`"
        yield f"To settle whether a library has a part in it, run {verify}"
    elif _is_the_programs_own(record, failure) and not failure.libraries:
        yield "No library is on that line or changed anything, so start at that line."
    elif failure.libraries and _all_was_tried(record) and _may_be_the_programs_own(record, failure):
        yield "Look for a bug of the program's own in that line's arguments, then in the library."
    elif failure.exact_location and explained.context != "alone":
        yield "Start at that line, and with any leads above."
    is_settled = was_verified or explained.context == "alone"
    if failure.libraries and record.command == "run" and is_settled:
        command = shlex.join(program.command)
        bisect = f"interference-doctor bisect --good OLD --bad NEW {command}"
        yield f"If it worked before an upgrade: `{bisect}`"


def lead(record: Record, explained: ExplainedFailure) -> Finding:
    """A bad argument crashes an innocent library, so this is a note. A native hang is a fault."""
    watch = record.watch or Watch()
    failure = program_failure(record)
    assert failure
    is_stuck = explained.stack and explained.library and (failure.kind == "hang" or failure.certain)
    leads = [f"Lead: {text}" for text in _leads(record, watch, failure)]
    return Finding(
        id=f"{NAME}:program",
        mechanism=NAME,
        severity="error" if is_stuck and not fails_only_when_observed(record) else "note",
        culprit=None,
        title=_title(record, failure, explained),
        trigger=explained.step if explained.location else "",
        location=explained.location,
        evidence=[explained.message, *explained.evidence, *leads, *_tried(record)],
        advice=list(_advice(record, failure, explained)),
        suspects=failure.libraries,
        stack=explained.stack,
        fails=True,
    )


def cured(record: Record, explained: ExplainedFailure) -> Finding:
    """A setting cures it, and no rule says why. Its library is named only if it failed in that."""
    culprit = next(iter(explained.libraries), None)
    where = f" inside {record.environment.title(explained.library)}" if explained.library else ""
    cure = describe(failure_cures.cures(record)[0])
    leads = [f"Lead: {text}" for text in _of_observer(record)]
    return Finding(
        id=f"{NAME}:{culprit or 'program'}",
        mechanism=NAME,
        severity="error",
        culprit=culprit,
        title=f"The program {explained.summary}{where}, and this change cures it: {cure}",
        trigger=explained.step if explained.location else "",
        location=explained.location,
        evidence=[explained.message, *wording.facts_of(explained), *leads],
        stack=explained.stack,
        fails=True,
    )
