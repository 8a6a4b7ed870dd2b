"""Surveys each library alone: whether it works, and what each of its steps changes."""

import os

from msgspec.structs import replace

from ..engine.engine import Engine
from ..errors import UsageError
from ..interventions.variants import variables
from ..inventory.catalog import built_in
from ..inventory.packages import Packages
from ..inventory.variables import discover
from ..model.host import Runtime
from ..model.observations import Change
from ..model.scenario import Recipe, Scenario, Step
from ..platforms.threads import process_cpu
from ..rules.questions import load_question
from ..subjects.targets import Target
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.sampler import Key
from ..subjects.workers.worker import SharedObject, Worker
from .options import ScanOptions
from .surveys import Survey, Surveys, recipe_together


def _all_steps(target: Target) -> tuple[Step, ...]:
    steps = [Step("import", target.name)]
    if target.probe.workloads:
        steps.append(Step("use", target.name))
    if target.probe.query_label:
        steps.append(Step("query", target.name))
    return tuple(steps)


def _weight(target: Target) -> int:
    """Guess the time to import by the bytes of native code, so that the slowest starts first."""
    paths = target.package.native if target.package else ()
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))


def _first_keys(targets: list[Target], quick: bool) -> list[Key]:
    """Return the surveys' workers, and some that are needed later and keep a CPU busy now."""
    heaviest_first = sorted(targets, key=lambda target: (target.is_runtime, -_weight(target)))
    keys = [(Recipe(_all_steps(target)), 0) for target in heaviest_first]
    if len(targets) > 1 and quick:
        steps, names = list(map(_all_steps, targets)), [target.name for target in targets]
        keys[1:1] = [(recipe_together(order, names), 0) for order in (steps, steps[::-1])]
    elif len(targets) > 1 and heaviest_first[0].probe.workloads:
        keys.insert(1, (keys[0][0], 1))
    return keys


def _check_media(options: ScanOptions, worker: Worker, target: Target) -> None:
    stack = worker.failure.stack if worker.failure and worker.failure.phase == "use" else []
    for kind, workload in target.probe.media.items():
        if kind in options.media and any(frame.startswith(f"work_{workload} ") for frame in stack):
            problem = f"{target.probe.title} cannot read the {kind} {options.media[kind]}"
            raise UsageError(f"{problem}; is it a {kind} file?")


class Surveyor:
    def __init__(
        self, engine: Engine, pool: WorkerPool, packages: Packages, surveys: Surveys
    ) -> None:
        self._engine = engine
        self._record = engine.record
        self._pool = pool
        self._packages = packages
        self._surveys = surveys

    def survey_all(self, options: ScanOptions) -> None:
        targets = list(self._pool.setup.targets.values())
        keys = _first_keys(targets, options.quick)
        started = dict(zip(keys, self._pool.workers(keys, together=False)))
        for target in targets:
            worker = started[Recipe(_all_steps(target)), 0]
            _check_media(options, worker, target)
            self._engine.run_once(load_question(Recipe(_all_steps(target)), "use"))
            if worker.failure and worker.results:  # what did work can still hurt others
                worker = self._pool.worker(Recipe(tuple(step for step, _ in worker.results)))
            if not worker.failure:
                self._admit(target, worker)

    def try_variants(self) -> None:
        """Load each library with the threading layers that the environment does not select."""
        for survey in self._surveys.values():
            selected = self._record.environment.library(survey.name).detail.split()
            for variable, values in survey.target.probe.variants.items():
                others = [value for value in values if value not in selected]
                keys = [(Recipe(survey.steps, ((variable, value),)), 0) for value in others]
                self._pool.workers(keys, together=False)
                layers = [variables({variable: value}) for value in others]
                self._engine.run_once(load_question(Recipe(survey.steps), "use"), layers)

    def record_change(self, step: Step, change: Change, recipe: Recipe) -> Change:
        """Add a change to the record, once for its owner, however many libraries import that."""
        watched = change.kind, change.subject
        scenario = Scenario(kind="state", treatment=recipe, watch=watched)
        change = replace(change, owner=self._owner(step.library, change.chain), scenario=scenario)
        changes = self._record.changes
        alike = [known for known in changes if (known.kind, known.subject) == watched]
        twin = next((known for known in alike if known.owner == change.owner), None)
        changes_again = twin and twin.chain[:1] == change.chain[:1] and twin.after != change.after
        if not twin or twin.step == change.step or changes_again:
            changes.append(change)
        elif len(change.chain) < len(twin.chain):
            # The owner itself is examined, besides a library that imports it.
            changes[changes.index(twin)] = change
        self._drop_pins_of_loaded_runtimes()
        return change

    def _drop_pins_of_loaded_runtimes(self) -> None:
        """Keep one pin for a runtime and the library that loads it."""
        changes = self._record.changes
        pinners = [change.owner or "" for change in changes if change.kind == "mask"]
        for runtime in set(pinners) & self._surveys.keys():
            if self._surveys.covered(runtime, pinners):
                pin = "mask", runtime
                changes[:] = [change for change in changes if (change.kind, change.owner) != pin]

    def _owner(self, name: str, chain: list[str]) -> str:
        """Return the innermost package of an import chain that is no part of the library itself."""
        own = (self._pool.setup.targets[name].probe.module or name).partition(".")[0]
        providing = self._packages.providing
        for module in reversed(chain):
            if module == own:
                break
            same_package = set(providing(module)) & set(providing(own))
            if not same_package and not module.startswith(("_", own + "_")):
                return module
        return name

    def _admit(self, target: Target, worker: Worker) -> None:
        survey = self._surveys[target.name] = Survey(target, worker.recipe.steps)
        objects = [shared for _, result in worker.results for shared in result.objects]
        survey.objects = [shared.path for shared in objects]
        for step, result in worker.results:
            self._pool.setup.seconds_alone[step] = result.seconds
            survey.seconds += result.seconds
        for step, change in worker.changes:
            recipe = Recipe(survey.steps_through(step))
            survey.changes.append((step, self.record_change(step, change, recipe)))
        survey.cpu_seconds = process_cpu(worker.channel.pid)
        survey.helpers = sum(owner == target.name for owner in worker.pool_owners.values())
        self._describe(target, worker, objects)
        for shared in objects:
            self._add_object(target.name, shared)

    def _is_own(self, target: Target, path: str) -> bool:
        is_shipped = path == target.path or self._packages.owning(path) == target.package
        is_the_systems = "lib-dynload" in path or (not target.package and "/usr/lib" in path)
        return is_shipped and not is_the_systems

    def _describe(self, target: Target, worker: Worker, objects: list[SharedObject]) -> None:
        library = self._record.environment.library(target.name)
        own = [shared for shared in objects if self._is_own(target, shared.path)]
        used = worker.result("use", target.name)
        library.detail = used.detail if used else ""
        library.threads = worker.reported_threads(target.name)
        library.blas = list(dict.fromkeys(shared.blas for shared in own if shared.blas))[:2]
        library.runtimes = [shared.path for shared in objects if shared.kind]
        if not target.probe.remedies:
            library.objects = [shared.path for shared in own][:20]
        if target.name not in built_in():
            module = (target.probe.module or target.name).partition(".")[0]
            paths = [shared.path for shared in own if not shared.kind]
            discovered = discover(module, paths, self._packages)
            library.variables, library.documented_variables = discovered

    def _add_object(self, loader: str, found: SharedObject) -> None:
        environment, package = self._record.environment, self._packages.owning(found.path)
        if package:
            environment.requirements[package.name] = package.version
        if found.kind:
            runtime = next(
                (known for known in environment.runtimes if known.path == found.path), None
            )
            if runtime is None:
                runtime = Runtime(
                    path=found.path, kind=found.kind, package=package.name if package else None
                )
                environment.runtimes.append(runtime)
            runtime.loaded_by.append(loader)
