"""All libraries in one process, in both orders: failures, wrong answers and thread counts."""

import dataclasses
import itertools
from typing import Literal

from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..engine.question import Question
from ..errors import WorkerFailed
from ..interventions import LoadOrder, Variant
from ..inventory import binaries
from ..model.coverage import Miss
from ..model.host import Runtime
from ..model.observations import Overlap
from ..model.scenario import Recipe
from ..model.trial import Trial
from ..rules.failures import failure_in, loads
from ..rules.questions import load_question
from ..subjects.interpreter import threadpoolctl_file
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.worker import Worker
from ..words import stem
from .single_library import Surveyor
from .surveys import Survey, Surveys

Goal = Literal["use", "exit"]
_OPENMP_VARIABLES = ("OMP_", "GOMP_", "KMP_")
_MOST_ORDERS = 6
_MOST_CLASHES = 4
_FEW_OBJECTS = 8


def _only_in(survey: Survey, other: Survey) -> list[str]:
    return sorted(
        path for path in {*survey.objects} - {*other.objects} if "lib-dynload" not in path
    )


def _overlaps(first: Survey, second: Survey) -> list[Overlap]:
    """Return the shared objects that only one of them loads, with a name or symbols in common."""
    names = first.name, second.name
    ours, theirs = _only_in(first, second), _only_in(second, first)
    pairs = list(itertools.product(ours, theirs))
    twins = [(a, b) for a, b in pairs if ".cpython" not in a and stem(a) == stem(b)]
    if twins or max(len(ours), len(theirs)) > _FEW_OBJECTS:
        return [Overlap(names, paths) for paths in twins[:3]]
    symbols = {path: binaries.exported(path) for path in ours + theirs}
    shared = {(a, b): sorted(symbols[a] & symbols[b]) for a, b in pairs}
    return [Overlap(names, paths, common[:50]) for paths, common in shared.items() if common]


def _sets_openmp_variable(survey: Survey) -> bool:
    variables = [change.subject for _, change in survey.changes if change.kind == "variable"]
    return any(name.startswith(_OPENMP_VARIABLES) for name in variables)


class LoadOrders:
    def __init__(
        self, engine: Engine, pool: WorkerPool, surveyor: Surveyor, surveys: Surveys
    ) -> None:
        self._engine, self._record = engine, engine.record
        self._pool = pool
        self._surveyor = surveyor
        self._surveys = surveys

    def load(self) -> None:
        surveys = self._surveys
        groups = [group for group in (list(surveys), self._unmasked()) if len(group) > 1]
        orders = [order for group in groups for order in (group, group[::-1])]
        recipes = [surveys.together(order) for order in orders]
        if not surveys.quick:  # the controls of pinners are needed later
            recipes += [survey.alone for survey in surveys.timed() if survey.pin]
        self._pool.workers([(recipe, 0) for recipe in recipes], together=False)
        working = [self._split_until_working(order, "use") for order in orders]
        surveys.groups = [part for parts in working[:2] for part in parts]
        for order in surveys.groups:
            self._record_changes(self._pool.worker(surveys.together(order)))
        for order in orders:
            if order not in surveys.groups:
                self._pool.end(surveys.together(order))

    def try_order(self, order: list[str]) -> None:
        """Try a further set of libraries, or of their steps."""
        for working in self._split_until_working(order, "use"):
            self._record_changes(self._pool.worker(self._surveys.together(working)))

    def exit(self) -> None:
        surveys, pool = self._surveys, self._pool
        grouped = {name for order in surveys.groups for name in order}
        orders = surveys.groups + [[name] for name in surveys if name not in grouped]
        if orders:
            self._ask_threadpoolctl(pool.worker(surveys.together(orders[0])))
        workers = pool.workers([(surveys.together(order), 0) for order in orders], together=False)
        alive = [order for order, worker in zip(orders, workers) if worker.channel.alive]
        questions = [self._question(order, "exit") for order in alive]
        exits = pool.side_by_side(self._engine.run_once, questions)
        ended_well = [order for order, (trial,) in zip(alive, exits) if not trial.failure]
        for order in orders:
            if order not in ended_well:
                self._split_until_working(order, "exit")

    def _unmasked(self) -> list[str]:
        """Return libraries with different copies of OpenMP, less any that may hide their clash."""
        setters = {name for name, survey in self._surveys.items() if _sets_openmp_variable(survey)}
        names = []
        for runtime in self._record.environment.runtimes:
            loaders = [name for name in runtime.loaded_by if name not in setters]
            if setters and loaders and runtime.is_openmp:
                names.append(min(loaders, key=lambda name: self._surveys[name].seconds))
        return list(dict.fromkeys(names))

    def _question(self, order: list[str], goal: Goal) -> Question:
        question = load_question(self._surveys.together(order), goal, order)
        return dataclasses.replace(question, shows_fault=self._has_failed)

    def _has_failed(self, trial: Trial) -> bool:
        return bool(failure_in(trial, self._record))

    def _fails(self, order: list[str], goal: Goal, variant: Variant = ()) -> bool:
        (trial,) = self._engine.run_once(self._question(order, goal), [variant])
        failure = failure_in(trial, self._record)
        if failure and failure.kind == "wrong" and failure.library:
            self._repeat_alone(failure.library)
        return self._has_failed(trial)

    def _repeat_alone(self, library: str) -> None:
        """An answer may differ from run to run anyway."""
        if not any(trial.libraries == [library] and trial.replica for trial in loads(self._record)):
            self._engine.repeat(load_question(Recipe(self._surveys[library].steps), "use"))

    def _add_evidence(self, trial: Trial, question: Question) -> None:
        failure, libraries = failure_in(trial, self._record), set(trial.libraries)
        for runtime in self._record.environment.runtimes:
            is_theirs = runtime.is_openmp and libraries & set(runtime.loaded_by)
            if failure and is_theirs and binaries.printed(runtime.path, failure.message):
                trial.speaker = trial.speaker or runtime.path
        pairs = itertools.combinations([self._surveys[name] for name in trial.libraries], 2)
        trial.overlaps = [overlap for pair in pairs for overlap in _overlaps(*pair)]
        trial.scenario = question.scenario

    def _imported_first(self, first: tuple[str, ...], order: list[str]) -> Variant:
        steps = [step for name in first for step in self._surveys[name].steps]
        imports = tuple(step for step in steps if step.kind == "import")
        return (LoadOrder(recipe=Recipe(imports + self._surveys.together(order).steps)),)

    def _narrow(self, order: list[str], goal: Goal) -> list[str]:
        """Return the smallest set that fails; nothing if the failure does not come again."""
        failing = minimise(order, lambda some: self._fails(some, goal))
        question = self._question(failing, goal)
        repeats = self._engine.repeat(question)
        if not all(map(self._has_failed, repeats)):
            return []
        self._add_evidence(repeats[0], question)
        is_new = not any(set(known) == set(failing) for known in self._surveys.clashes)
        self._surveys.clashes.append(failing)
        others = itertools.permutations(failing[::-1])
        for other in itertools.islice(others, _MOST_ORDERS if is_new else 0):
            variant = self._imported_first(other, failing)
            if list(other) != failing and not self._fails(failing, "exit", variant):
                break
        return failing

    def _known_clash(self, order: list[str]) -> list[str] | None:
        for known in self._surveys.clashes:
            if [name for name in order if name in known] == known:
                return known
        return None

    def _split_until_working(self, order: list[str], goal: Goal) -> list[list[str]]:
        """Return orders that work. Each pair that was not shown to fail is together in one."""
        failing = self._known_clash(order)
        if failing is None:
            if not self._fails(order, goal):
                return [order]
            failing = self._narrow(order, goal)
        # Each failure doubles the orders, so past a few the further pairs are given up.
        if failing and len(set(map(frozenset, self._surveys.clashes))) > _MOST_CLASHES:
            failing = failing[-1:]
            self._record.coverage.missed.append(Miss("together", "too-many", failing[0]))
        parts: list[list[str]] = []
        for left_out in failing[:3]:
            rest = [name for name in order if name != left_out]
            if len(rest) > 1 and not any(set(rest) <= set(part) for part in parts):
                parts += self._split_until_working(rest, goal)
        return parts

    def _record_changes(self, worker: Worker) -> None:
        """Record what steps change beside others and not alone: a thread count, above all."""
        surveys, steps = self._surveys, worker.recipe.steps
        for step, change in worker.changes:
            if not step.library:
                continue
            survey = surveys[step.library]
            if (change.kind, change.subject) in [
                (own.kind, own.subject) for _, own in survey.changes
            ]:
                continue
            if change.kind == "count":
                resized = change.subject
                if resized != step.library and not surveys.loads(step.library, resized):
                    recipe = Recipe(surveys[resized].alone.steps + survey.steps_through(step))
                    self._surveyor.record_change(step, change, recipe)
            elif change.kind in ("float", "escape") or (change.kind == "mask" and surveys.quick):
                self._surveyor.record_change(step, change, Recipe(steps[: steps.index(step) + 1]))

    def _ask_threadpoolctl(self, worker: Worker) -> None:
        """This comes last of all, because it disturbs the thread pools."""
        try:
            seen = worker.ask("threadpoolctl", fallback=threadpoolctl_file())
        except WorkerFailed as failed:
            miss = Miss("threadpoolctl", "failed", detail=failed.failure.message)
            self._record.coverage.missed.append(miss)
            return
        runtimes = self._record.environment.runtimes
        for entry in seen:
            runtime = next((known for known in runtimes if known.path == entry["path"]), None)
            if runtime is None:
                runtime = Runtime(path=entry["path"], kind=entry["kind"])
                runtimes.append(runtime)
            runtime.version = entry["version"]
            runtime.threads = entry["threads"]
            runtime.layer = entry["layer"]
