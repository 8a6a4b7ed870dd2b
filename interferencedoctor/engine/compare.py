"""The one comparison. The engine runs what it asks for, and the rules read its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from ..interventions import Variant
from ..model.trial import Trial, TrialPhase
from . import by_failure, by_runs, by_state, by_turns, guards
from .arms import Arms
from .comparison import Comparison
from .question import Question


def _by_objective(arms: Arms, is_screen: bool) -> Comparison:
    question, metric = arms.question, arms.question.objective.metric
    if metric == "failure":
        return by_failure.screen(arms) if is_screen else by_failure.confirm(arms)
    if broken := guards.new_failure(arms) or guards.other_work(arms):
        return broken
    if metric == "state":
        return by_state.compare(arms)
    if metric != "calls":
        return by_runs.screen(arms) if is_screen else by_runs.confirm(arms)
    if question.healthy is not None:
        return by_turns.confirm_fix(arms, question.healthy)
    return by_turns.screen_harm(arms) if is_screen else by_turns.confirm_harm(arms)


def compare(
    question: Question, trials: Sequence[Trial], variant: Variant, phase: TrialPhase = "confirm"
) -> Comparison:
    """Compare a variant with the question's control, on whichever of these trials bear on it.

    In the phase `search` the verdict is only a lead, from as few trials as will give one.
    """
    arms = Arms(question, trials, variant)
    comparison = guards.broken_code(arms) or _by_objective(arms, is_screen=phase == "search")
    return comparison if arms.treatment else replace(comparison, is_tried=False, reason="")
