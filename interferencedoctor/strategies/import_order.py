"""For a failure in an import: tries that import alone, and after the others."""

from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..engine.question import Question
from ..model.metrics import Objective
from ..model.watch import Watch
from ..rules.knobs import import_first
from ..rules.loading_causes import is_settled
from ..rules.program_failures import load_order_of
from ..rules.questions import LIBRARIES


def _try_import(engine: Engine, earlier: list[str], library: str) -> None:
    def question(others: list[str]) -> Question:
        return Question(
            subject=LIBRARIES,
            purpose="import",
            objective=Objective("failure"),
            libraries=(*others, library),
        )

    def fails_after(others: list[str]) -> bool:
        return any(trial.failure for trial in engine.run_once(question(others)))

    if fails_after([]) or not earlier or not fails_after(earlier):
        return
    needed = minimise(earlier, fails_after)
    if engine.fails_every_time(question(needed)):
        engine.run_once(question(needed), [import_first(engine.record, [library, *needed])])


def try_imports(engine: Engine) -> None:
    watch = engine.record.watch or Watch()
    unsettled = [failure for failure in watch.failures if not is_settled(failure)]
    failing = [one.called for one in unsettled if one.step.startswith(("import ", "from "))]
    for library in dict.fromkeys(filter(None, failing)):
        earlier = [name for name in load_order_of(watch, library) if name != library]
        _try_import(engine, earlier, library)
