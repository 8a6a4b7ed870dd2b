"""Asks whether a culprit slows a victim: on one pair of workers, or on fresh pairs."""

import dataclasses

from ..engine.engine import Engine
from ..engine.question import Effort, Question
from ..engine.stats import MOST_PAIRS
from ..model.scenario import USAGE_PATTERNS
from ..rules.experiments import HEALTHY

# Times the usual number of turns. A crowd's stalls come in spells, so its turns are longer.
PATTERN_LENGTHS = {"workers": 2, "threads": 2, "quota": 1}
_GLANCE_LENGTHS = (0.4, 0.8)
_FIRST_LOOK_ONLY = 0


def glance(engine: Engine, question: Question) -> None:
    """Time one short pair, for one more victim of a known culprit."""
    effort = Effort(lengths=_GLANCE_LENGTHS)
    engine.screen(dataclasses.replace(question, effort=effort), HEALTHY)


def screen(engine: Engine, question: Question, replica: int, length: int, quiet: bool) -> None:
    """Time one pair. That can clear a culprit, or send it on to `confirm`."""
    further = (1,) if question.pattern in USAGE_PATTERNS else (1, 2)
    effort = Effort(lengths=(length, *further), first_replica=replica, waits_for_quiet=quiet)
    engine.screen(dataclasses.replace(question, effort=effort), HEALTHY)


def confirm(engine: Engine, question: Question, replica: int, length: int, briefly: bool) -> None:
    """Time processes that the screen did not use, whose luck had no part in the suspicion."""
    effort = Effort(
        lengths=(PATTERN_LENGTHS.get(question.pattern, length),),
        first_replica=replica,
        most_rounds=_FIRST_LOOK_ONLY if briefly else MOST_PAIRS,
        waits_for_quiet=True,
        is_brief=True,
    )
    engine.confirm(dataclasses.replace(question, effort=effort), [HEALTHY])
