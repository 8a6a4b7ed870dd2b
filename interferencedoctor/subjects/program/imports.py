"""For a failure in an import: tries that import alone, and after the others. The program itself is not run again."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ...engine.minimiser import smallest
from ...model.failure import Failure
from ...model.observations import Attempt
from ...model.record import Record
from ...model.watch import Watch
from ...platforms.reaper import kill_group
from ...rules.endings import company_of
from ...rules.knobs import import_first
from ...rules.thresholds import REPEATS
from ..interpreter import user_variables
from ..workers.channel import exit_text
from .program import Program
from .surroundings import IMPORT


def fate_of_code(program: Program, code: str, variables: Mapping[str, str] = {}) -> Failure | None:
    """In a process of its own, with the path that the program has."""
    path = [*map(os.path.dirname, program.files[:1]), os.getcwd(), *program.python.path]
    command = [program.python.executable, "-c", f"import sys\nsys.path[:] = {path!r}\n{code}"]
    null, env = subprocess.DEVNULL, user_variables(variables.items())
    with program.isolation.experiment() as workspace:
        child = workspace.start(
            command, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True
        )
        program.reaper.watch(child.pid)
        try:
            child.ended.wait(max(program.options.hang_after, 2 * program.seconds))
            status = child.exit_code
        finally:
            kill_group(child.pid)
            child.ended.wait()
            program.reaper.forget(child.pid)
    if status is None:
        return Failure(kind="hang", message="it did not end")
    if status == 0:
        return None
    return Failure(kind="crash" if status < 0 else "error", message=exit_text(status))


def _try_imports(program: Program, record: Record, earlier: list[str], library: str) -> None:
    def fails(others: list[str], replica: int = 0, first: Sequence[str] = ()) -> bool:
        order = [*others, library]
        fate = fate_of_code(program, import_first(record, first or order).first)
        fate = fate and replace(fate, phase="import", library=library)
        attempt = Attempt(
            goal="import", libraries=order, imported_first=list(first), replica=replica, fate=fate
        )
        record.attempts.append(attempt)
        return bool(fate)

    if fails([]) or not earlier or not fails(earlier):
        return
    needed = smallest(earlier, fails)
    if all(fails(needed, replica) for replica in range(1, REPEATS + 1)):
        fails(needed, first=[library, *needed])


def import_alone(program: Program, record: Record) -> None:
    watch = record.watch or Watch()
    failing = [each.called for each in watch.failures if IMPORT.match(each.step)]
    for library in dict.fromkeys(filter(None, failing)):
        earlier = [name for name in company_of(watch, library) if name != library]
        _try_imports(program, record, earlier, library)
