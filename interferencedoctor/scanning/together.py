"""All libraries in one process, in both orders: failures, wrong answers and changed thread counts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from msgspec.structs import replace

from ..host.interpreter import threadpoolctl_file
from ..measure.channel import Patience, WorkerFailed
from ..measure.worker import Worker
from ..model.evidence import Failure
from ..model.scenario import Recipe, Scenario, Step
from ..model.setting import Runtime
from ..words import listed
from .clashes import clashes
from .context import Scan
from .narrowing import smallest
from .survey import record_change, report_failure

Trial = Callable[[Scan, Recipe, int], Failure | None]
_OPENMP_VARIABLES = ("OMP_", "GOMP_", "KMP_")
_MOST_ORDERS = 6
_MOST_SPLITS = 4
_EXIT_SECONDS = 4  # asleep


def _differ(first: float | None, second: float | None) -> bool:
    return first is not None and (second is None or not math.isclose(first, second, rel_tol=1e-3, abs_tol=1e-9))


def _wrong_answer(scan: Scan, worker: Worker) -> Failure | None:
    first_uses = {step: result for step, result in reversed(worker.results) if step.kind == "use"}
    for step, result in first_uses.items():
        survey = scan.surveys[step.library]
        if _differ(survey.answer, result.answer):
            others = [
                each.result("use", survey.name)
                for each in scan.lab.workers([(Recipe(survey.steps), n) for n in (1, 2)])
            ]
            if any(not each or _differ(survey.answer, each.answer) for each in others):
                survey.answer = None  # it differs between runs anyway
                continue
            message = f"the result is {result.answer}, but {survey.answer} alone"
            return Failure(kind="wrong", library=survey.name, step=scan.lab.setup.label(step), message=message)
    return None


def at_work(scan: Scan, recipe: Recipe, replica: int) -> Failure | None:
    worker = scan.lab.worker(recipe, replica)
    return worker.failure or _wrong_answer(scan, worker)


def _exit(scan: Scan, worker: Worker) -> Failure | None:
    try:
        with worker.thawed():
            worker.channel.finish(Patience(_EXIT_SECONDS, scan.options.timeout))
    except WorkerFailed as failed:
        return worker.fail(failed, worker.recipe.libraries[-1], "exit")
    return None


def through_exit(scan: Scan, recipe: Recipe, replica: int) -> Failure | None:
    for _ in range(3):
        worker = scan.lab.worker(recipe, replica)
        failure = worker.failure or _wrong_answer(scan, worker) or _exit(scan, worker)
        if not worker.killed:
            return failure
    raise WorkerFailed("crash", "it is killed from outside again and again; is memory short?")


def _working_order(scan: Scan, failing: list[str]) -> tuple[list[str] | None, int]:
    """An order works if importing in it lets the steps that failed go through."""
    orders = [list(order) for order in itertools.islice(itertools.permutations(failing[::-1]), _MOST_ORDERS)]
    for order in orders:
        imports = tuple(Step("import", name) for name in order)
        if order != failing and not through_exit(scan, Recipe(imports + scan.in_company(failing).steps), 0):
            return order, len(orders)
    return None, len({*map(tuple, orders), tuple(failing)})


def _narrow(scan: Scan, order: list[str], trial: Trial, seen: Failure) -> list[str]:
    """Records the smallest set that fails, and gives it; nothing if the failure does not come again."""
    scan.progress.status(f"Narrowing down why {seen.step} {seen.summary}")
    failing = smallest(order, lambda subset: bool(trial(scan, scan.in_company(subset), 0)))
    recipe = scan.in_company(failing)
    failure = trial(scan, recipe, 1) and trial(scan, recipe, 2)
    if not failure:
        scan.skip(f"{listed(order)} in one process", f"{seen.step} {seen.summary}, but not every time: {seen.message}")
        return []
    if len(failing) == 1:
        report_failure(scan, failing[0], failure)
    elif not any(each.context == "together" and set(each.libraries) == set(failing) for each in scan.record.failures):
        working, tried = _working_order(scan, failing)
        scan.record.failures.append(
            replace(
                failure,
                context="together",
                libraries=failing,
                working_order=working,
                orders_tried=tried,
                evidence=list(clashes(scan, failing, failure.message)),
                scenario=Scenario(kind="failure", treatment=recipe),
            )
        )
    return failing


def _split_until_working(scan: Scan, order: list[str], trial: Trial) -> list[list[str]]:
    """Sub-orders that work. Every pair that was not shown to fail stays together in one of them."""
    known = (each.libraries for each in scan.record.failures if each.context == "together" or each.step == "exit")
    failing = next((each for each in known if [name for name in order if name in each] == each), None)
    if failing is None:
        failure = trial(scan, scan.in_company(order), 0)
        if not failure:
            return [order]
        failing = _narrow(scan, order, trial, failure)
    parts: list[list[str]] = []
    # Each failure doubles the orders. Past a few, the pairs that one library of each would add are given up.
    crowded = sum(each.context == "together" for each in scan.record.failures) > _MOST_SPLITS
    if crowded and failing:
        scan.skip(f"{scan.title(failing[-1])} beside the rest", "too many libraries clash to try every combination")
    for left_out in failing[-1:] if crowded else failing[:3]:
        rest = [name for name in order if name != left_out]
        if len(rest) > 1 and not any(set(rest) <= set(part) for part in parts):
            parts += _split_until_working(scan, rest, trial)
    return parts


def _unmasked(scan: Scan) -> list[str]:
    """Libraries with different copies of OpenMP, less any that sets an OpenMP variable and may hide their clash."""
    changes = ((name, change) for name, each in scan.surveys.items() for _, change in each.changes)
    setters = {name for name, each in changes if each.kind == "variable" and each.subject.startswith(_OPENMP_VARIABLES)}
    copies = [each for each in scan.record.environment.runtimes if each.is_openmp]
    loaders = ([name for name in each.loaded_by if name not in setters] for each in copies)
    names = list(dict.fromkeys(min(each, key=lambda name: scan.surveys[name].seconds) for each in loaders if each))
    return names if setters and len(names) > 1 else []


def _note_changes(scan: Scan, worker: Worker) -> None:
    """What steps change in company and not alone: another library's thread count, above all."""
    for step, change in worker.changes:
        survey = scan.surveys.get(step.library)
        if not survey or any((own.kind, own.subject) == (change.kind, change.subject) for _, own in survey.changes):
            continue
        if change.kind == "count" and change.subject != step.library and not scan.loads(step.library, change.subject):
            recipe = Recipe(scan.surveys[change.subject].victim_steps + survey.steps_through(step))
            record_change(scan, step, change, recipe)
        elif change.kind in ("float", "escape") or (change.kind == "mask" and scan.options.quick):
            record_change(scan, step, change, Recipe(worker.recipe.steps[: worker.recipe.steps.index(step) + 1]))


def load_together(scan: Scan) -> None:
    names, unmasked = list(scan.surveys), _unmasked(scan)
    orders = [order for group in (names, unmasked) if len(group) > 1 for order in (group, group[::-1])]
    controls = [] if scan.options.quick else [scan.alone(each.name) for each in scan.timed() if each.pin]
    scan.lab.workers([(recipe, 0) for recipe in [*map(scan.in_company, orders), *controls]], together=False)
    groups = [_split_until_working(scan, order, at_work) for order in orders]
    scan.groups = [part for parts in groups[:2] for part in parts]
    for order in scan.groups:
        _note_changes(scan, scan.lab.worker(scan.in_company(order)))
    for order in (order for order in orders if order not in scan.groups):
        scan.lab.end(scan.in_company(order))


def _ask_threadpoolctl(scan: Scan, worker: Worker) -> None:
    environment = scan.record.environment
    try:
        seen = worker.ask("threadpoolctl", fallback=threadpoolctl_file())
    except WorkerFailed as failed:
        scan.skip("the runtimes as threadpoolctl sees them", failed.message, "note")
        return
    for entry in seen:
        runtime = next((each for each in environment.runtimes if each.path == entry["path"]), None)
        if runtime is None:
            environment.runtimes.append(runtime := Runtime(path=entry["path"], kind=entry["kind"]))
        runtime.version, runtime.threads, runtime.layer = entry["version"], entry["threads"], entry["layer"]


def exit_together(scan: Scan) -> None:
    """Last, because it ends the workers that the timings use, and threadpoolctl disturbs them."""
    grouped = {name for order in scan.groups for name in order}
    orders = scan.groups + [[name] for name in scan.surveys if name not in grouped]
    if orders:
        _ask_threadpoolctl(scan, scan.lab.worker(scan.in_company(orders[0])))
    workers = scan.lab.workers([(scan.in_company(order), 0) for order in orders], together=False)
    clean = scan.lab.side_by_side(lambda worker: worker.channel.alive and not _exit(scan, worker), workers)
    for order in (order for order, done in zip(orders, clean) if not done):
        _split_until_working(scan, order, through_exit)
    if len(scan.surveys) > 1 and not any(each.context == "together" for each in scan.record.failures):
        scan.record.ruled_out.append("No failure, crash or hang at import, first use or exit, in either order")
