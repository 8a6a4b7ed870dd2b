"""How the runs of a program ended, and which failure is the program's."""

from ..engine.arms import in_mode, trials_with
from ..engine.thresholds import RECURRENCES
from ..exit_codes import killer
from ..interventions import ChangePackage
from ..model.failure import Failure
from ..model.observations import Change
from ..model.record import Record
from ..model.trial import PROGRAM, Mode, Trial
from ..model.watch import Watch

_STOPS = {
    "budget": "stopped when --budget ran out",
    "duration": "stopped by --duration",
    "hang": "stopped because it hung",
    "interrupt": "interrupted",
    "loop": "stopped in its steady loop",
    "overrun": "did not end",
    "outrun": "was stopped once it had lost",
    "served": "stopped after --load",
    "vanished": "ended while watched",
}
_HARMFUL_CHANGES = ("mask", "escape", "float", "gil")


def how_it_ended(watch: Watch) -> str:
    if watch.stopped:
        return _STOPS[watch.stopped]
    if watch.exit_code is None:
        return "still running"
    if name := killer(watch.exit_code):
        return f"was killed by {name}"
    return f"exited with code {watch.exit_code}"


def trouble_of(watch: Watch) -> str:
    """Say why a run does not count as a good one, if it does not."""
    if watch.succeeded:
        return ""
    if watch.load_code:
        return f"the client of --load exited with code {watch.load_code}"
    if watch.check_code:
        return f"--check exited with code {watch.check_code}"
    if watch.unserved:
        return f"the program {how_it_ended(watch)} before the client of --load was done"
    if watch.exit_code == 0:
        return "a thread or a child process of the program failed"
    return f"the program {how_it_ended(watch)}"


def failure_of(watch: Watch) -> Failure | None:
    """Return the first failure of a run. One that left no trace gets the words of its exit."""
    if watch.failures:
        return watch.failures[0]
    if watch.succeeded or watch.stopped in ("interrupt", "outrun", "budget"):
        return None
    message = trouble_of(watch)
    if watch.stopped == "overrun":
        return Failure(kind="hang", message=message)
    if killer(watch.exit_code or 0):
        return Failure(kind="crash", message=message)
    return Failure(kind="wrong" if watch.check_code else "error", message=message)


def runs_as_it_is(record: Record, mode: Mode | None = None) -> list[Trial]:
    trials = trials_with(record.trials, PROGRAM, ())
    return in_mode(trials, mode) if mode else trials


def is_untraceable(record: Record) -> bool:
    return bool(record.program and record.program.untraceable)


def _speaks_for_the_program(record: Record, trial: Trial, failure: Failure) -> bool:
    """A crash always does, unless it comes with an intervention every time that one is made."""
    if not trial.interventions:
        is_set_aside = trial.mode == "traced" and is_untraceable(record)
        return failure.kind == "crash" or not is_set_aside
    if any(isinstance(intervention, ChangePackage) for intervention in trial.interventions):
        return False
    alike = trials_with(record.trials, PROGRAM, trial.interventions)
    is_steady = len(alike) > 1 and all(other.failure for other in alike)
    return failure.kind == "crash" and not is_steady


def program_failure(record: Record) -> Failure | None:
    """Return that of the run in the record; or, if that went well, that of any trial."""
    if record.watch and (failure := failure_of(record.watch)):
        return failure
    for trial in record.trials:
        failure = trial.failure
        if trial.subject == PROGRAM and failure and _speaks_for_the_program(record, trial, failure):
            return failure
    return None


def fails_only_when_observed(record: Record) -> bool:
    unobserved = runs_as_it_is(record, "unobserved")
    if len(unobserved) < RECURRENCES or any(trial.failure for trial in unobserved):
        return False
    watched = [trial for trial in runs_as_it_is(record) if trial.is_watched]
    return bool(watched) and all(trial.failure for trial in watched)


def _kind_of(failure: Failure | None) -> tuple[str, str] | None:
    """A traced run knows more of its failure, so only the kind and the exception can agree."""
    if not failure:
        return None
    if failure.kind == "error":
        return "error", failure.message.partition(":")[0]
    return "hang" if failure.kind == "spin" else failure.kind, ""


def shows_the_same(record: Record, traced: Watch, traced_changes: list[Change]) -> bool:
    """Tell whether a traced trial shows the program as its first run did.

    Tracing may break a program, cure it, or hide its fault.
    """
    first = {change.kind for change in record.changes if change.kind in _HARMFUL_CHANGES}
    ends_alike = _kind_of(failure_of(record.watch or Watch())) == _kind_of(failure_of(traced))
    return ends_alike and first <= {change.kind for change in traced_changes}
