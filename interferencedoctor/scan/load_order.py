"""All libraries in one process, in both orders: failures, wrong answers and changed thread counts."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from ..engine.minimiser import smallest
from ..inventory import binaries
from ..model.coverage import Miss
from ..model.failure import Failure
from ..model.host import Runtime
from ..model.observations import Attempt, Overlap
from ..model.record import Record
from ..model.scenario import Recipe
from ..rules.failures import answers_alone, fate_of
from ..rules.thresholds import REPEATS
from ..subjects.interpreter import threadpoolctl_file
from ..subjects.workers.channel import WorkerFailed
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.worker import Worker
from .attempts import Goal, attempt, attempt_of, let_exit
from .single_library import Surveyor
from .surveys import Survey, Surveys

_OPENMP_VARIABLES = ("OMP_", "GOMP_", "KMP_")
_MOST_ORDERS = 6
_MOST_CLASHES = 4
_FEW_OBJECTS = 8


def _overlaps(first: Survey, second: Survey) -> list[Overlap]:
    """Shared objects that one loads and the other does not, with a name or with symbols in common."""
    names = first.name, second.name
    ours, theirs = (
        sorted(path for path in set(one.objects) - set(other.objects) if "lib-dynload" not in path)
        for one, other in ((first, second), (second, first))
    )
    pairs = list(itertools.product(ours, theirs))
    twins = [
        (a, b) for a, b in pairs if ".cpython" not in a and binaries.stem(a) == binaries.stem(b)
    ]
    if twins or max(len(ours), len(theirs)) > _FEW_OBJECTS:
        return [Overlap(names, paths) for paths in twins[:3]]
    symbols = {path: binaries.exported(path) for path in ours + theirs}
    return [
        Overlap(names, (a, b), sorted(symbols[a] & symbols[b])[:50])
        for a, b in pairs
        if symbols[a] & symbols[b]
    ]


class Company:
    def __init__(
        self, lab: WorkerPool, surveyor: Surveyor, surveys: Surveys, record: Record
    ) -> None:
        self._lab, self._surveyor, self._surveys, self._record = lab, surveyor, surveys, record

    def load(self) -> None:
        surveys = self._surveys
        groups = [group for group in (list(surveys), self._unmasked()) if len(group) > 1]
        orders = [order for group in groups for order in (group, group[::-1])]
        controls = [each.alone for each in surveys.timed() if each.pin and not surveys.quick]
        self._lab.workers(
            [(recipe, 0) for recipe in [*map(surveys.in_company, orders), *controls]],
            together=False,
        )
        working = [self._split_until_working(order, "use") for order in orders]
        surveys.groups = [part for parts in working[:2] for part in parts]
        for order in surveys.groups:
            self._record_changes(self._lab.worker(surveys.in_company(order)))
        for order in orders:
            if order not in surveys.groups:
                self._lab.end(surveys.in_company(order))

    def try_order(self, order: list[str]) -> None:
        """For a further set of libraries, or of their steps."""
        for working in self._split_until_working(order, "use"):
            self._record_changes(self._lab.worker(self._surveys.in_company(working)))

    def exit(self) -> None:
        surveys = self._surveys
        grouped = {name for order in surveys.groups for name in order}
        orders = surveys.groups + [[name] for name in surveys if name not in grouped]
        if orders:
            self._ask_threadpoolctl(self._lab.worker(surveys.in_company(orders[0])))
        workers = self._lab.workers(
            [(surveys.in_company(order), 0) for order in orders], together=False
        )
        alive = [worker for worker in workers if worker.channel.alive]
        self._lab.side_by_side(lambda worker: let_exit(worker, self._lab.setup.timeout), alive)
        for order, worker in zip(orders, workers):
            if worker in alive and not worker.failure:
                self._record.attempts.append(attempt_of(worker, "exit"))
            else:
                self._split_until_working(order, "exit")

    def _unmasked(self) -> list[str]:
        """Libraries with different copies of OpenMP, less any that sets an OpenMP variable and may hide their clash."""
        setters = set()
        for survey in self._surveys.values():
            if any(
                change.kind == "variable" and change.subject.startswith(_OPENMP_VARIABLES)
                for _, change in survey.changes
            ):
                setters.add(survey.name)
        names = []
        for runtime in self._record.environment.runtimes:
            loaders = [name for name in runtime.loaded_by if name not in setters]
            if setters and loaders and runtime.is_openmp:
                names.append(min(loaders, key=lambda name: self._surveys[name].seconds))
        return list(dict.fromkeys(names))

    def _fate(
        self, order: list[str], goal: Goal, replica: int = 0, first: Sequence[str] = ()
    ) -> Failure | None:
        """Makes an attempt and records it."""
        imports = tuple(
            step for name in first for step in self._surveys[name].steps if step.kind == "import"
        )
        recipe = Recipe(imports + self._surveys.in_company(order).steps)
        made = replace(
            attempt(self._lab, recipe, goal, replica), libraries=order, imported_first=list(first)
        )
        fate = fate_of(made, self._record)
        while fate and fate.kind == "wrong" and self._repeat_alone(fate.library or ""):
            fate = fate_of(made, self._record)
        if fate and replica:
            made = replace(self._with_evidence(made, fate), recipe=recipe)
        self._record.attempts.append(made)
        return fate

    def _repeat_alone(self, library: str) -> bool:
        """An answer may differ from run to run anyway. False once that has been looked into."""
        made = [each for each in self._record.attempts if each.libraries == [library]]
        if len(answers_alone(self._record, library)) > REPEATS or any(
            each.replica == REPEATS for each in made
        ):
            return False
        for replica in range(1, REPEATS + 1):
            self._record.attempts.append(
                attempt(self._lab, Recipe(self._surveys[library].steps), "use", replica)
            )
        return True

    def _with_evidence(self, made: Attempt, fate: Failure) -> Attempt:
        runtimes = [
            each
            for each in self._record.environment.runtimes
            if set(each.loaded_by) & set(made.libraries)
        ]
        speakers = [
            each.path
            for each in runtimes
            if each.is_openmp and binaries.printed(each.path, fate.message)
        ]
        pairs = itertools.combinations([self._surveys[name] for name in made.libraries], 2)
        overlaps = [overlap for pair in pairs for overlap in _overlaps(*pair)]
        return replace(made, overlaps=overlaps, speaker=next(iter(speakers), ""))

    def _narrow(self, order: list[str], goal: Goal) -> list[str]:
        """The smallest set that fails; nothing if the failure does not come again."""
        failing = smallest(order, lambda subset: bool(self._fate(subset, goal)))
        if not all(self._fate(failing, goal, replica) for replica in range(1, REPEATS + 1)):
            return []
        is_new = not any(set(known) == set(failing) for known in self._surveys.clashes)
        self._surveys.clashes.append(failing)
        for other in itertools.islice(
            itertools.permutations(failing[::-1]), _MOST_ORDERS if is_new else 0
        ):
            if list(other) != failing and not self._fate(failing, "exit", first=other):
                break
        return failing

    def _split_until_working(self, order: list[str], goal: Goal) -> list[list[str]]:
        """Sub-orders that work. Every pair that was not shown to fail stays together in one of them."""
        clashes = self._surveys.clashes
        failing = next(
            (known for known in clashes if [name for name in order if name in known] == known), None
        )
        if failing is None:
            if not self._fate(order, goal):
                return [order]
            failing = self._narrow(order, goal)
        # Each failure doubles the orders. Past a few, the pairs that one library of each would add are given up.
        if failing and len(set(map(frozenset, clashes))) > _MOST_CLASHES:
            failing = failing[-1:]
            self._record.coverage.missed.append(Miss("together", "too-many", failing[0]))
        parts: list[list[str]] = []
        for left_out in failing[:3]:
            rest = [name for name in order if name != left_out]
            if len(rest) > 1 and not any(set(rest) <= set(part) for part in parts):
                parts += self._split_until_working(rest, goal)
        return parts

    def _record_changes(self, worker: Worker) -> None:
        """What steps change in company and not alone: another library's thread count, above all."""
        surveys, steps = self._surveys, worker.recipe.steps
        for step, change in worker.changes:
            alone = (
                [(own.kind, own.subject) for _, own in surveys[step.library].changes]
                if step.library
                else []
            )
            if not step.library or (change.kind, change.subject) in alone:
                continue
            if change.kind == "count":
                if change.subject != step.library and not surveys.loads(
                    step.library, change.subject
                ):
                    recipe = Recipe(
                        surveys[change.subject].alone.steps
                        + surveys[step.library].steps_through(step)
                    )
                    self._surveyor.record_change(step, change, recipe)
            elif change.kind in ("float", "escape") or (change.kind == "mask" and surveys.quick):
                self._surveyor.record_change(step, change, Recipe(steps[: steps.index(step) + 1]))

    def _ask_threadpoolctl(self, worker: Worker) -> None:
        """Last of all, because it disturbs the pools."""
        try:
            seen = worker.ask("threadpoolctl", fallback=threadpoolctl_file())
        except WorkerFailed as failed:
            self._record.coverage.missed.append(
                Miss("threadpoolctl", "failed", detail=failed.failure.message)
            )
            return
        runtimes = self._record.environment.runtimes
        for entry in seen:
            runtime = next((each for each in runtimes if each.path == entry["path"]), None)
            if runtime is None:
                runtime = Runtime(path=entry["path"], kind=entry["kind"])
                runtimes.append(runtime)
            runtime.version, runtime.threads, runtime.layer = (
                entry["version"],
                entry["threads"],
                entry["layer"],
            )
