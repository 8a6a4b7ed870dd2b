"""What a treatment must leave as it is, whatever it gains: no new failure, and the same work."""

import re
from collections.abc import Sequence

from ..model.failure import Failure
from ..model.trial import Trial
from ..words import count, listed
from .arms import Arms
from .comparison import Comparison
from .thresholds import REPEATS

# A failing run leaves these behind, and a cured one rightly does not.
_DEBRIS = re.compile(r"(^|[\W_])(err(or)?s?|crash\w*|dump|te?mp|lock|part(ial)?|log|pid)([\W_]|$)")


def broken_code(arms: Arms) -> Comparison | None:
    """A fix whose own code raises has told nothing about the fault."""
    for trial in arms.treatment:
        failure = trial.failure
        if failure and (failure.phase, failure.kind) == ("code", "error"):
            reason = f"it cannot be applied here ({failure.first_line})"
            return Comparison("unknown", reason, failure=failure)
    return None


def _failures_of(trial: Trial) -> list[Failure]:
    return [trial.failure, *trial.side_failures] if trial.failure else trial.side_failures


def _new_failure_of(trial: Trial, arms: Arms) -> Failure | None:
    known = [failure for control in arms.control for failure in _failures_of(control)]
    if arms.question.failure:
        known.append(arms.question.failure)
    for failure in _failures_of(trial):
        if not any(failure.signature == other.signature for other in known):
            return failure
    return None


def new_failure(arms: Arms) -> Comparison | None:
    """A crash is repeated first, since the program may crash now and then with any setting."""
    failures = [_new_failure_of(trial, arms) for trial in arms.treatment]
    failure = next(filter(None, failures), None)
    if not failure:
        return None
    if failure.kind == "crash" and not all(failures):
        crashes = sum(map(bool, failures))
        reason = f"it crashed in {crashes} of {len(failures)} runs: {failure.first_line}"
        return Comparison("unknown", reason, failure=failure)
    again = None
    if failure.kind == "crash" and len(failures) <= REPEATS and not arms.question.scenario:
        again = arms.treatment_alone(arms.treatment[-1].mode)
    return Comparison("worse", failure.first_line, again, failure=failure)


def _file_patterns(trial: Trial) -> dict[str, str]:
    """Return the files by their names without numbers, which may be dates or counts of steps."""
    return {re.sub(r"\d+", "#", path): path for path in trial.work.files}


def _unwritten_files(controls: Sequence[Trial], trial: Trial) -> list[str]:
    """Return those that every control wrote, and that the trial did not."""
    expected = _file_patterns(controls[0])
    for control in controls[1:]:
        written = _file_patterns(control)
        expected = {pattern: path for pattern, path in expected.items() if pattern in written}
    written = _file_patterns(trial)
    paths = [path for pattern, path in expected.items() if pattern not in written]
    if any(control.failure for control in controls):
        return [path for path in paths if not _DEBRIS.search(path.lower())]
    return paths


def _work_left_undone(controls: Sequence[Trial], trial: Trial, ends_by_itself: bool) -> str:
    work, usual = trial.work, [control.work for control in controls]
    if work.missed_line:
        return "the program no longer reaches the line that failed"
    if work.children_failed > max(other.children_failed for other in usual):
        return "a child process fails"
    if paths := _unwritten_files(controls, trial):
        return f"the program no longer writes {listed(paths, 3)}"
    if not ends_by_itself:
        return ""
    # A run that crashed, or whose output went to the user, has counted no tests.
    counted = [other for other in usual if other.tests_passed + other.tests_failed]
    skipped = work.tests_skipped - max((other.tests_skipped for other in counted), default=0)
    if skipped > 0 and (counted or not work.tests_passed):
        return f"it skips {count(skipped, 'test')}"
    if work.tests_passed < min((other.tests_passed for other in counted), default=0):
        return "fewer tests pass"
    if counted and work.tests_failed > max(other.tests_failed for other in counted):
        return "more tests fail"
    if not work.children_passed and min(other.children_passed for other in usual):
        return "the program no longer runs its child processes"
    return ""


def other_work(arms: Arms) -> Comparison | None:
    """A skipped test, a child that dies and an output that is never written cure nothing."""
    controls = [trial for trial in arms.control if not trial.cut_short]
    for trial in arms.treatment:
        if not controls or trial.cut_short:
            continue
        if undone := _work_left_undone(controls, trial, arms.question.ends_by_itself):
            return Comparison("worse", undone)
    return None
