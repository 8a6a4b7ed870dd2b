"""Each library alone: whether it works, and what each of its steps changes."""

from __future__ import annotations

import os

from msgspec.structs import replace

from ..errors import UsageError
from ..host.targets import Target
from ..host.threads import process_cpu
from ..measure.worker import Worker
from ..model.evidence import Change, Failure
from ..model.scenario import Recipe, Scenario, Step
from ..model.setting import Runtime
from .context import Scan, Survey, company


def _all_steps(target: Target) -> tuple[Step, ...]:
    probe = target.probe
    wanted = {"import": True, "use": bool(probe.workloads), "query": bool(probe.query_label)}
    return tuple(Step(kind, target.name) for kind in ("import", "use", "query") if wanted[kind])


def report_failure(scan: Scan, name: str, failure: Failure) -> None:
    scan.record.failures.append(replace(failure, library=name, libraries=[name]))
    scan.skip(scan.title(name), f"{failure.step} {failure.summary}, even alone: {failure.message}")


def _check_media(scan: Scan, worker: Worker, target: Target) -> None:
    failure = worker.failure
    if failure and worker.result("import", target.name):
        for kind, workload in target.probe.media.items():
            path = getattr(scan.options, kind)
            if path and any(frame.startswith(f"work_{workload} ") for frame in failure.stack):
                raise UsageError(f"{target.probe.title} cannot read the {kind} {path}; is it a {kind} file?")


def _owner(scan: Scan, name: str, chain: list[str]) -> str:
    """The innermost package of an import chain, unless that is only a part of the library itself."""
    packages = scan.interpreter.packages
    own = (scan.probes[name].module or name).partition(".")[0]
    for module in reversed(chain):
        same = set(packages.providing(module)) & set(packages.providing(own))
        if module == own or not (same or module.startswith(("_", own + "_"))):
            return name if module == own else module
    return name


def record_change(scan: Scan, step: Step, change: Change, recipe: Recipe) -> Change:
    owner = _owner(scan, step.library, change.chain)
    watch = Scenario(kind="state", treatment=recipe, watch=(change.kind, change.subject))
    change = replace(change, owner=owner, scenario=watch)
    changes = scan.record.changes
    twin = next(
        (each for each in changes if (each.owner, each.kind, each.subject) == (owner, *(watch.watch or ()))), None
    )
    if twin is None or twin.step == change.step or (twin.chain[:1] == change.chain[:1] and twin.after != change.after):
        changes.append(change)
    elif len(change.chain) < len(twin.chain):  # the owner itself is examined, besides a library that imports it
        changes[changes.index(twin)] = change
    return change


def _describe(scan: Scan, survey: Survey, worker: Worker) -> None:
    environment, packages = scan.record.environment, scan.interpreter.packages
    library, target = environment.library(survey.name), survey.target
    used = worker.result("use", survey.name)
    library.detail = used.detail if used else ""
    library.threads = worker.reported_threads(survey.name)
    own = [each for each in survey.objects if packages.owning(each.path) == target.package or each.path == target.path]
    own = [each for each in own if "lib-dynload" not in each.path and (target.package or "/usr/lib" not in each.path)]
    library.blas = list(dict.fromkeys(each.blas for each in own if each.blas))[:2]
    library.objects = [] if target.probe.remedies else [each.path for each in own][:20]
    for each in survey.objects:
        package = packages.owning(each.path)
        if package:
            environment.requirements[package.name] = package.version
        if each.kind:
            library.runtimes.append(each.path)
            if not any(runtime.path == each.path for runtime in environment.runtimes):
                environment.runtimes.append(
                    Runtime(path=each.path, kind=each.kind, package=package.name if package else None)
                )
            next(runtime for runtime in environment.runtimes if runtime.path == each.path).loaded_by.append(survey.name)


def _admit(scan: Scan, target: Target, worker: Worker) -> None:
    survey = scan.surveys[target.name] = Survey(target, worker.recipe.steps)
    for step, result in worker.results:
        scan.lab.setup.seconds_alone[step] = result.seconds
        survey.seconds += result.seconds
        survey.objects += result.objects
        survey.answer = result.answer if step.kind == "use" else survey.answer
    for step, change in worker.changes:
        survey.changes.append((step, record_change(scan, step, change, Recipe(survey.steps_through(step)))))
    survey.cpu_seconds = process_cpu(worker.channel.pid)
    survey.helpers = sum(owner == target.name for owner in worker.pool_owners.values())
    _describe(scan, survey, worker)


def _weight(target: Target) -> int:
    """Bytes of native code: a guess at the time to import, so that the slowest does not start last."""
    return sum(os.path.getsize(path) for path in target.package.native if os.path.isfile(path)) if target.package else 0


def survey_all(scan: Scan) -> None:
    targets = list(scan.lab.setup.targets.values())
    heaviest_first = sorted(targets, key=lambda target: (target.is_runtime, -_weight(target)))
    keys = [(Recipe(_all_steps(target)), 0) for target in heaviest_first]
    if scan.options.quick and len(targets) > 1:  # the next stage's workers, in the hope that every library works
        steps = [_all_steps(target) for target in targets]
        keys += [(company(order, scan.probes), 0) for order in (steps, steps[::-1])]
        keys = keys[:1] + keys[-2:] + keys[1:-2]
    elif len(targets) > 1 and heaviest_first[0].probe.workloads:  # a twin is needed later, and keeps a CPU busy now
        keys.insert(1, (keys[0][0], 1))
    started = dict(zip(keys, scan.lab.workers(keys, together=False)))
    for target in targets:
        worker = started[Recipe(_all_steps(target)), 0]
        _check_media(scan, worker, target)
        if worker.failure:
            report_failure(scan, target.name, worker.failure)
            if not worker.results:
                continue
            # What did work can still hurt others.
            worker = scan.lab.worker(Recipe(tuple(step for step, _ in worker.results)))
        if not worker.failure:
            _admit(scan, target, worker)


def survey_variants(scan: Scan) -> None:
    """The threading layers that the environment does not select. They harm no program here, so they are no findings."""
    for survey in scan.surveys.values():
        detail = scan.record.environment.library(survey.name).detail
        for variable, values in survey.target.probe.variants.items():
            others = [value for value in values if value not in detail.split()]
            recipes = [Recipe(survey.steps, ((variable, value),)) for value in others]
            for value, worker in zip(others, scan.lab.workers([(recipe, 0) for recipe in recipes], together=False)):
                setting = f"{scan.title(survey.name)} with {variable}={value}"
                if worker.failure:
                    scan.skip(setting, f"not available: {worker.failure.message.splitlines()[0]}", "note")
                else:
                    scan.record.ruled_out.append(f"{setting} works alone; set that variable to scan it in full")
