"""Compares trials by whether they fail. A change is a cure only if luck cannot explain its runs."""

import math

from ..interventions.variants import Key, key_of
from ..model.failure import Failure
from ..model.trial import PROGRAM, Mode, Trial
from ..words import count
from . import guards
from .arms import Arms, in_mode
from .comparison import Comparison
from .question import Question, Round
from .thresholds import (
    FRESH_CONTROLS,
    FRESH_CONTROLS_OF_LOADER,
    FRESH_RUNS,
    FRESH_RUNS_OF_LOADER,
    LUCK,
    MOST_FRESH_RUNS,
)


def fails(question: Question, trial: Trial) -> bool:
    return bool(trial.failure or (question.shows_fault and question.shows_fault(trial)))


def _proving_mode(question: Question) -> Mode:
    return "unobserved" if question.subject == PROGRAM else question.mode


def is_erratic(question: Question, trials: list[Trial]) -> bool:
    """Tell whether the subject has gone well as it is, or has gone both ways under one change."""
    outcomes: dict[Key, set[bool]] = {key_of(question.control): {True}}
    for trial in trials:
        if trial.mode in (question.mode, _proving_mode(question)):
            outcomes.setdefault(key_of(trial.interventions), set()).add(fails(question, trial))
    return any(len(seen) > 1 for seen in outcomes.values())


def _is_the_same_failure(arms: Arms, trial: Trial, failure: Failure) -> bool:
    wanted = arms.question.failure
    if not wanted:
        return True
    failed_tests = [control.work.tests_failed for control in arms.control]
    if 0 < trial.work.tests_failed < min(failed_tests, default=0):
        return False
    return failure.is_same_as(wanted)


def _of_failing(arms: Arms, failed: list[Trial]) -> Comparison:
    """Another failure may be progress, but only if it comes every time."""
    failure = failed[0].failure
    if not failure:
        return Comparison("same", "it still fails", fault_remains=True)
    is_steady = len(failed) == len(arms.treatment)
    for trial in failed:
        if not is_steady or not trial.failure or _is_the_same_failure(arms, trial, trial.failure):
            return Comparison("same", failure.first_line, failure=failure, fault_remains=True)
    reason = f"the program then fails in another way: {failure.first_line}"
    return Comparison("different failure", reason, failure=failure)


def screen(arms: Arms) -> Comparison:
    question = arms.question
    failed = [trial for trial in arms.treatment if fails(question, trial)]
    if failed:
        comparison = _of_failing(arms, failed)
    else:
        comparison = guards.new_failure(arms) or guards.other_work(arms) or Comparison("better")
    is_mixed = 0 < len(failed) < len(arms.treatment)
    if len(arms.treatment) < question.effort.repeats and not is_mixed:
        return Comparison("unknown", next_round=arms.treatment_alone(question.mode))
    return comparison


def _chance_of_luck(controls: int, failures: int, treated: int) -> float:
    """Fisher's exact test: the chance that all the failures fell among the controls."""
    return math.comb(controls, failures) / math.comb(controls + treated, failures)


def _runs_needed(arms: Arms) -> tuple[int, int]:
    """Return the fresh runs with the cure, and the failing ones without it, that prove it."""
    failure = arms.question.failure
    changes_files = all(one.cause in ("loading", "package") for one in arms.variant)
    if failure and failure.load and failure.kind == "error" and changes_files:
        return FRESH_RUNS_OF_LOADER, FRESH_CONTROLS_OF_LOADER
    return FRESH_RUNS, FRESH_CONTROLS


def confirm(arms: Arms) -> Comparison:
    """The first rounds have no control, so that a cure which was luck is dropped cheaply."""
    question, mode = arms.question, _proving_mode(arms.question)
    if arms.treatment and (screened := screen(arms)).verdict not in ("better", "unknown"):
        return screened
    fresh = [trial for trial in in_mode(arms.treatment, mode) if trial.phase == "confirm"]
    rounds = {trial.round for trial in fresh}
    controls = [trial for trial in arms.control if trial.round in rounds]
    failures = sum(fails(question, trial) for trial in controls)
    least_runs, least_controls = _runs_needed(arms)
    if is_erratic(question, arms.everything):
        is_proved = _chance_of_luck(len(controls), failures, len(fresh)) <= LUCK
    else:
        is_proved = len(fresh) >= least_runs and failures >= least_controls
    runs = count(len(fresh or arms.treatment), "run")
    seen = f"no failure in {runs}, against {failures} in {len(controls)} without it"
    if is_proved:
        return Comparison("better", seen)
    doubt = f"{seen}, which may be luck" if controls else f"no failure in {runs}, which may be luck"
    if len(fresh) >= MOST_FRESH_RUNS:
        return Comparison("unknown", doubt)
    if len(fresh) < least_runs - least_controls:
        return Comparison("unknown", doubt, arms.treatment_alone(mode))
    both = Round((question.control, arms.variant), mode, (arms.next_replica,))
    return Comparison("unknown", doubt, both)
