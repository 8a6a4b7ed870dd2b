"""Compares trials by whether a library's change to the process is still there."""

from ..model.trial import PROGRAM
from . import clock
from .arms import Arms
from .comparison import Comparison


def compare(arms: Arms) -> Comparison:
    question = arms.question
    if not any(trial.is_watched for trial in arms.treatment):
        return Comparison("unknown", next_round=arms.treatment_alone(question.mode))
    if arms.fault_remains:
        return Comparison("same", "the library's change is still there", fault_remains=True)
    undone = Comparison("better", "the library's change no longer lasts")
    return clock.guarded(arms, undone) if question.subject == PROGRAM else undone
