"""Prepares a scan: finds the libraries, describes the environment, and opens a worker pool."""

import os
import random

from ..engine.budget import Budget
from ..errors import UsageError
from ..inventory import mismatches, openmp_links
from ..inventory.catalog import read_user_probe
from ..model.coverage import Miss
from ..model.host import Host
from ..model.loading import OpenMPLink
from ..model.record import Record
from ..platforms import gpus
from ..platforms.reaper import Reaper
from ..stages import platform_misses
from ..subjects.interpreter import Interpreter, choose
from ..subjects.targets import Target, impostors, select
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.worker import Setup
from ..words import cpu_set
from .options import ScanOptions

_MOST_STARTING = 12  # workers that start side by side


def find_targets(options: ScanOptions) -> tuple[Interpreter, list[Target]]:
    """Check the input and find the libraries, importing none."""
    if options.quick and options.thorough:
        raise UsageError("a scan is either --quick or --thorough")
    probes = [read_user_probe(path) for path in options.probes]
    names = [name for given in options.libraries for name in (given, given.lower())]
    names += [probe.module for probe in probes if probe.module]
    interpreter = choose(options.python, names, options.timeout)
    targets = select(interpreter, options.libraries, probes, options.everything)
    for kind, path in options.media.items():
        if not path.is_file() or not os.access(path, os.R_OK):
            cause = "not a readable file" if path.exists() else "no such file"
            raise UsageError(f"cannot read the {kind} {path}: {cause}")
        if not any(kind in target.probe.media for target in targets):
            raise UsageError(f"none of the libraries to scan reads --{kind}; add cv2")
    return interpreter, targets


def _openmp_links(
    options: ScanOptions, interpreter: Interpreter, targets: list[Target]
) -> list[OpenMPLink]:
    """Read the packages that were named, or with no names all that are installed."""
    packages = interpreter.packages
    examined = packages.all
    if options.libraries:
        examined = list(dict.fromkeys(target.package for target in targets if target.package))
    return list(openmp_links.links(examined, packages, interpreter.prefix))


def describe(
    record: Record, options: ScanOptions, interpreter: Interpreter, targets: list[Target]
) -> None:
    record.seed = random.randrange(1 << 31) if options.seed is None else options.seed
    record.quick = options.quick
    record.thorough = options.thorough
    record.workers = options.workers
    record.host.gpus = gpus.describe()
    record.environment = interpreter.describe()
    record.environment.libraries = [target.describe() for target in targets]
    packages = [
        interpreter.packages.named("threadpoolctl"),
        *(target.package for target in targets),
    ]
    record.environment.requirements = {
        package.name: package.version for package in packages if package
    }
    for target in targets:
        if target.probe.module:
            record.clashes += interpreter.packages.clashes(target.probe.module)
    record.mismatches = list(mismatches.with_numpy(interpreter.packages))
    record.openmp_links = _openmp_links(options, interpreter, targets)
    record.coverage.missed += platform_misses()
    for name, message in impostors(interpreter).items():
        record.coverage.missed.append(Miss("impostor", "unavailable", name, message))


def workload_scale(cpus: int) -> int:
    """At scale 1 a workload keeps four CPUs busy; each CPU of a larger host gets as much to do."""
    return max(1, cpus // 4)


def open_pool(
    options: ScanOptions, python: str, targets: list[Target], host: Host, reaper: Reaper
) -> WorkerPool:
    context = {
        "cpus": host.cpus,
        "scale": workload_scale(host.thread_budget()),
        "folder": reaper.folder,
        "video": None,
        "image": None,
    }
    for kind, path in options.media.items():
        context[kind] = str(path.resolve())
    by_name = {target.name: target for target in targets}
    setup = Setup(by_name, context, cpu_set(host.mask), options.timeout)
    # One more than the CPUs, so that none idles at the end.
    width = min(host.thread_budget() + 1, _MOST_STARTING)
    return WorkerPool(python, setup, reaper, width, Budget(options.budget))
