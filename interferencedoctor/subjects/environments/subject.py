"""The user's program as the subject of trials that change its packages."""

from collections.abc import Iterator

from ...engine.budget import Budget
from ...engine.question import Question, Round
from ...errors import UsageError
from ...interventions.variants import setup_of
from ...model.trial import Trial
from ...progress import Progress
from ..program.program import Program
from ..program.subject import ProgramSubject
from ..program.trials import cannot_apply
from .mixes import Mixes
from .venv_builder import Refused


class EnvironmentsSubject(ProgramSubject):
    def __init__(self, program: Program, mixes: Mixes, budget: Budget, progress: Progress) -> None:
        super().__init__(program, budget, progress, shown=False)
        self._mixes = mixes

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        for variant in round.variants:
            target, versions = self._program.launch.target, setup_of(variant).packages
            try:
                target = self._mixes.build(versions) if versions else target
            except (Refused, UsageError) as refusal:  # the program may be one of the packages
                yield cannot_apply(variant, round.mode, str(refusal))
            else:
                yield self.trial(question, round, variant, target)
