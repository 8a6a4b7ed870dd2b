"""A subject that runs a finding's steps in an empty folder, with none of the user's variables."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...engine.budget import Budget
from ...engine.question import Question, Round
from ...errors import OutOfTime
from ...interventions import Variant
from ...model.steps import Arm, Steps
from ...model.trial import Trial
from ...platforms.reaper import Reaper
from ...progress import Progress
from ...rules.outcomes import failure_of
from ..interpreter import user_variables
from . import surroundings
from .attribution import Attribution
from .execution import execute
from .launch import Launch
from .measures import metrics_of
from .options import RunOptions
from .target import Target
from .variable_kinds import MINIMAL, is_a_credential_or_address
from .view import watch_of
from .workspace import Workspace

_HANG_AFTER = 3.0  # seconds
_START = (
    "import os, runpy, sys; os.chdir(sys.argv.pop()); os.dup2(os.open(os.devnull, 0), 0); "
    "runpy.run_path(os.path.abspath('steps.py'), run_name='__main__')"
)


def _bare_variables() -> dict[str, str | None]:
    """Return the changes that leave only what any program needs, and installed packages."""
    changes: dict[str, str | None] = {}
    for name, value in user_variables().items():
        is_needed = MINIMAL.fullmatch(name) or name.startswith(("LANG", "LC_"))
        if not is_needed or is_a_credential_or_address(name, value):
            changes[name] = None
    path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    installed = [os.path.abspath(folder) for folder in path if folder.endswith("-packages")]
    return changes | {"PYTHONPATH": os.pathsep.join(installed) or None}


@dataclasses.dataclass(frozen=True)
class StepsSubject:
    python: str
    workspace: Callable[[], AbstractContextManager[Workspace]]
    reaper: Reaper
    budget: Budget
    # By the subject of some steps, the packages that they and their libraries imported.
    imported: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    def prepare(self, question: Question, round: Round) -> None:
        """A process is started only for its own trial."""

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        """Nothing of a trial outlives it."""

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        steps = question.steps
        assert steps
        for variant in round.variants:
            arm = steps.healthy if variant else Arm(steps.lines)
            assert arm
            trial = self._trial(question, steps, arm)
            trial.interventions = variant
            yield trial

    def _trial(self, question: Question, steps: Steps, arm: Arm) -> Trial:
        options = RunOptions([], hang_after=_HANG_AFTER, metric=question.objective.pattern or None)
        with (
            tempfile.TemporaryDirectory(
                dir=self.reaper.folder, ignore_cleanup_errors=True
            ) as folder,
            self.workspace() as workspace,
        ):
            Path(folder, "steps.py").write_text("\n".join(arm.lines), encoding="utf-8")
            launch = Launch(
                Target([*steps.wrapper, self.python, "-c", _START, folder]),
                options,
                probes=(),
                quiet=True,
                tells_packages=True,
                deadline=max(self.budget.left, 1),
                env=_bare_variables() | steps.variables | arm.variables,
            )
            outcome = execute(launch, workspace, self.reaper, Progress())
        if outcome.stopped == "interrupt":
            raise KeyboardInterrupt
        if outcome.stopped == "budget":
            raise OutOfTime
        python = surroundings.main_python(outcome.journals, launch.target)
        run = Attribution(outcome, surroundings.packages_of(outcome.journals, python))
        packages = [event.name for one in outcome.journals for event in one.all("package")]
        self.imported.setdefault(steps.subject, packages)
        failure = failure_of(watch_of(run, is_python=True))
        return Trial(
            subject=question.subject, metrics=metrics_of(outcome, options), failure=failure
        )
