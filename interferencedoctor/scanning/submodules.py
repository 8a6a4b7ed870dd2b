"""Loads together the submodules with native code that a bare import leaves alone."""

import dataclasses
import os
import re
from collections.abc import Iterable

from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..model.coverage import Miss
from ..model.record import Record
from ..model.scenario import Recipe, Step
from ..subjects.workers.pool import WorkerPool
from .load_order import LoadOrders
from .single_library import Surveyor
from .surveys import Survey, Surveys

_EXTENSION = re.compile(r"(?!lib)(\w+)\.(?:so|pyd)|(\w+)\.[\w-]+\.(?:so|pyd)")
_NOT_PUBLIC = re.compile(r"_|tests?$|testing$|examples?$")
_MOST_SUBMODULES, _MOST_BROKEN = 60, 6


def _public_module(path: str, home: str) -> str:
    """Return the module through which a user reaches an extension.

    That is the extension itself, its Python wrapper, or its nearest package.
    """
    *folders, file = os.path.relpath(path, home).split(os.sep)
    extension = _EXTENSION.fullmatch(file)
    if not extension or not all(map(str.isidentifier, folders)):
        return ""
    name = extension[1] or extension[2]
    if os.path.exists(os.path.join(os.path.dirname(path), name.lstrip("_") + ".py")):
        name = name.lstrip("_")
    parts = [*folders, name]
    hidden = [index for index, part in enumerate(parts) if _NOT_PUBLIC.match(part)]
    return ".".join(parts[: min(hidden, default=None)])


def importing(survey: Survey, files: Iterable[str]) -> list[Step]:
    """Return the imports that load those of a package's files that its probe leaves alone."""
    package, top = survey.target.package, (survey.target.probe.module or "").partition(".")[0]
    if not package or not top or survey.target.borrowed or "." in survey.name:
        return []
    unloaded = (path for path in files if os.path.realpath(path) not in survey.objects)
    modules = sorted({_public_module(path, package.home) for path in unloaded})
    own = [module for module in modules if module.startswith(f"{top}.")]
    return [Step("import", survey.name, module=module) for module in own[:_MOST_SUBMODULES]]


def of_package(survey: Survey) -> list[Step]:
    return importing(survey, survey.target.package.native if survey.target.package else ())


def _widened(surveys: Surveys, steps: list[Step]) -> Surveys:
    """Return surveys in which each library only imports itself and its part of `steps`."""
    widened = Surveys(surveys.named, surveys.quick)
    widened.clashes = surveys.clashes
    for name, survey in surveys.items():
        own = (step for step in steps if step.library == name)
        widened[name] = dataclasses.replace(survey, steps=(survey.steps[0], *own))
    return widened


def _failing_step(pool: WorkerPool, recipe: Recipe) -> Step | None:
    worker = pool.worker(recipe)
    return recipe.steps[len(worker.results)] if worker.failure else None


def _without_broken(
    pool: WorkerPool, surveys: Surveys, order: list[str], steps: list[Step], record: Record
) -> list[Step]:
    """Leave out the submodules that fail by themselves, mostly for an optional dependency."""
    for broken in range(_MOST_BROKEN + len(order)):
        widened = _widened(surveys, steps)
        step = _failing_step(pool, widened.together(order))
        alone = step and Recipe(widened[step.library].steps)
        if not alone or not (step := _failing_step(pool, alone)):
            break
        failure = pool.worker(alone).failure
        reason = failure.message.partition("\n")[0] if failure else ""
        detail = f"it fails by itself: {reason}"
        steps = [other for other in steps if other != step]
        if broken >= _MOST_BROKEN:
            detail += ", and so do too many others"
            steps = [other for other in steps if other.library != step.library]
        record.coverage.missed.append(Miss("submodule", "unavailable", step.module, detail))
    return steps


def _needed(pool: WorkerPool, surveys: Surveys, order: list[str], steps: list[Step]) -> list[Step]:
    """Return all the steps if the load order works, or else the fewest with which it fails."""

    def fails(some: list[Step]) -> bool:
        return bool(_failing_step(pool, _widened(surveys, some).together(order)))

    return minimise(steps, fails) if fails(steps) else steps


def load(engine: Engine, pool: WorkerPool, surveyor: Surveyor, surveys: Surveys) -> None:
    steps = [step for survey in surveys.values() for step in of_package(survey)]
    orders = surveys.groups or [[name] for name in surveys]
    if steps:
        try_orders(engine, pool, surveyor, surveys, orders, steps)


def try_orders(
    engine: Engine,
    pool: WorkerPool,
    surveyor: Surveyor,
    surveys: Surveys,
    orders: list[list[str]],
    steps: list[Step],
) -> None:
    """Load the libraries in each order, every one with its part of the imports in `steps`."""
    record = engine.record
    pool.workers(
        [(_widened(surveys, steps).together(order), 0) for order in orders], together=False
    )
    for order in orders:
        steps = _without_broken(pool, surveys, order, steps, record)
        needed = _needed(pool, surveys, order, steps)
        known = len(surveys.clashes)
        LoadOrders(engine, pool, surveyor, _widened(surveys, needed)).try_order(order)
        pool.end(_widened(surveys, needed).together(order))
        if not surveys.clashes[known:]:
            continue
        for step in needed:
            library = record.environment.library(step.library)
            library.imports = list(dict.fromkeys([*library.imports, f"import {step.module}"]))
    for step in steps:
        library = record.environment.library(step.library)
        library.submodules = list(dict.fromkeys([*library.submodules, step.module]))
