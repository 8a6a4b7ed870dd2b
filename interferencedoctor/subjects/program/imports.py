"""A subject that makes only a program's imports, so that the program itself is not run again."""

import os
import subprocess
from collections.abc import Iterator, Sequence

from ...engine.question import Question, Round
from ...exit_codes import killer
from ...interventions import Variant
from ...interventions.variants import setup_of
from ...model.failure import Failure, FailureKind
from ...model.trial import Trial
from ...platforms.reaper import kill_group
from ...rules.knobs import import_code
from ..interpreter import user_variables
from ..workers.channel import exit_text
from .program import Program


class ImportsSubject:
    """Imports the question's libraries in a process of their own, with the program's path."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def prepare(self, question: Question, round: Round) -> None:
        """A process is started only for its own trial."""

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        """Nothing of a trial outlives it."""

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        libraries = list(question.libraries)
        for variant in round.variants:
            setup = setup_of(variant)
            code = f"{setup.first}\n{import_code(self._program.record, libraries)}"
            yield Trial(
                subject=question.subject,
                interventions=variant,
                libraries=libraries,
                failure=_failure(self._exit_code(code, setup.env), libraries[-1]),
            )

    def _exit_code(self, code: str, env: dict[str, str | None]) -> int | None:
        program, null = self._program, subprocess.DEVNULL
        path = [*map(os.path.dirname, program.files[:1]), os.getcwd(), *program.python.path]
        command = [program.python.executable, "-c", f"import sys\nsys.path[:] = {path!r}\n{code}"]
        variables = user_variables(env.items())
        with program.isolation.experiment() as workspace:
            child = workspace.start(
                command, env=variables, stdin=null, stdout=null, stderr=null, start_new_session=True
            )
            program.reaper.watch(child.pid)
            try:
                child.ended.wait(max(program.options.hang_after, 2 * program.seconds))
                return child.exit_code
            finally:
                kill_group(child.pid)
                child.ended.wait()
                program.reaper.forget(child.pid)


def _failure(exit_code: int | None, library: str) -> Failure | None:
    if exit_code == 0:
        return None
    if exit_code is None:
        return Failure(kind="hang", message="it did not end", phase="import", library=library)
    kind: FailureKind = "crash" if killer(exit_code) else "error"
    return Failure(kind=kind, message=exit_text(exit_code), phase="import", library=library)
