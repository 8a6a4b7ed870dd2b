"""Tells from their trials whether some steps show their finding's fault."""

from ..engine.compare import compare
from ..engine.comparison import Comparison
from ..engine.question import Effort, Question
from ..engine.thresholds import NEGLIGIBLE, REPEATS, SLOWER
from ..model.metrics import Objective
from ..model.record import Examination
from ..model.steps import Steps
from ..model.trial import TrialPhase
from .experiments import HEALTHY

PURPOSE = "steps"
TIME_A_CALL = r"ms a call: (\S+)"  # what steps of the kind `timing` print
_MOST_SCREENS = 3


def question_of(record: Examination, steps: Steps, phase: TrialPhase = "search") -> Question:
    """The control is the steps as they are, and the treatment is their healthy arm."""
    objective = Objective("failure")
    if steps.kind != "failure":
        # A screen asks for the root of the least effect.
        least_effect = SLOWER**2 if phase_of(record) == "search" else NEGLIGIBLE
        objective = Objective("seconds", least_effect=least_effect)
        if steps.kind == "timing":
            objective = Objective("figure", least_effect=least_effect, pattern=TIME_A_CALL)
    # A confirmation gets the usual number of pairs, since the times of several workers scatter.
    most_rounds = _MOST_SCREENS if phase == "search" else Effort.most_rounds
    return Question(
        subject=steps.subject,
        purpose=PURPOSE,
        objective=objective,
        effort=Effort(most_rounds=most_rounds, gives_up_early=True),
        cpus=record.host.cpus,
        failure=steps.failure,
        is_best_of_many=steps.kind == "whole",
        steps=steps,
    )


def phase_of(record: Examination) -> TrialPhase:
    """A scan's steps repeat what its workers have confirmed, so a screen will do for them."""
    return "search" if record.command == "scan" else "confirm"


def has_failed(steps: Steps, as_they_are: Comparison) -> bool:
    """Tell whether steps failed as they should. Any other exception is a mistake in them."""
    failure = as_they_are.failure
    if as_they_are.verdict != "same" or not failure:
        return False
    is_assertion = failure.message.startswith("AssertionError")
    return bool(steps.failure) or failure.kind != "error" or is_assertion


def shows_fault(record: Examination, steps: Steps) -> bool:
    if steps.kind != "failure":
        phase = phase_of(record)
        question = question_of(record, steps, phase)
        return compare(question, record.trials, HEALTHY, phase).verdict == "better"
    question = question_of(record, steps)
    own = [trial for trial in record.trials if trial.subject == steps.subject]
    failed = [trial for trial in own if trial.failure and not trial.interventions]
    if len(failed) < REPEATS or not has_failed(steps, compare(question, own, (), "search")):
        return False
    return not steps.healthy or compare(question, own, HEALTHY, "search").verdict == "better"


def shown_steps(record: Examination, finding_id: str) -> Steps | None:
    """Return the steps that were run for a finding, and showed its fault."""
    own = [steps for steps in record.steps if steps.id == finding_id]
    return next((steps for steps in own if shows_fault(record, steps)), None)
