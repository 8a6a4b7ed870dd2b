"""The user's program as the subject of trials that may change its packages."""

from collections.abc import Callable, Iterator

from ...engine.budget import Budget
from ...engine.question import Question, Round
from ...errors import UsageError
from ...interventions import Setup
from ...interventions.variants import setup_of
from ...model.trial import Trial
from ...progress import Progress
from ..program.program import Program
from ..program.subject import ProgramSubject
from ..program.target import Target
from ..program.trials import cannot_apply
from .uv import Refused


class EnvironmentsSubject(ProgramSubject):
    """`build` returns the program in an environment that has the packages of a setup."""

    def __init__(
        self,
        program: Program,
        build: Callable[[Setup], Target],
        budget: Budget,
        progress: Progress,
        shown: bool,
    ) -> None:
        super().__init__(program, budget, progress, shown)
        self._build = build

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        for variant in round.variants:
            setup = setup_of(variant)
            try:
                target = self._build(setup) if setup.packages else self._program.launch.target
            except (Refused, UsageError) as refusal:  # the program may be one of the packages
                yield cannot_apply(variant, round.mode, str(refusal))
            else:
                yield self.trial(question, round, variant, target)
