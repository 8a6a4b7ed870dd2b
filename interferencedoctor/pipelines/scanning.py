"""Runs `scan` from its options to its record."""

import contextlib
from functools import partial
from typing import NamedTuple

from ..engine.budget import Budget
from ..engine.engine import Engine
from ..inventory.packages import Packages
from ..model.record import Record
from ..platforms import callers
from ..platforms.cgroup import find_quota
from ..progress import Progress
from ..rules.diagnosis import Diagnosis
from ..scanning import plan, setup
from ..scanning.options import ScanOptions
from ..scanning.surveys import Surveys
from ..scanning.timer import Timer
from ..stages import Stage, recording, run_stages
from ..strategies.cure import Cure
from ..subjects.environments.downloads import Downloads
from ..subjects.environments.layers import Layers
from ..subjects.interpreter import Interpreter
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.subject import WorkersSubject
from ..subjects.workers.turns import RealSampler
from ..words import listed
from . import reproducing
from .common import curing, scratch


class _Examined(NamedTuple):
    python: Interpreter
    packages: Packages


def _scan_in(
    pool: WorkerPool,
    options: ScanOptions,
    examined: _Examined,
    downloads: Downloads,
    record: Record,
    progress: Progress,
) -> None:
    packages, layers = examined.packages, Layers(examined, downloads, pool.folder)
    quota = find_quota() if record.host.limiting_quota else None
    sampler = RealSampler(pool, quota, record.seed)
    engine = Engine(
        WorkersSubject(sampler, pool, record, packages, layers), record, Budget(), progress
    )
    probes = {name: target.probe for name, target in pool.setup.targets.items()}
    timer = Timer(engine, sampler, probes)
    surveys = Surveys(named=bool(options.libraries), quick=options.quick)
    first, later = plan.stages(options, packages, pool, surveys, timer, engine)
    if not options.quick:
        cure = Cure(engine, downloads.versions)
        first.append(Stage("error-fixes", cure.cure, partial(cure.pending, "error")))
        later += curing(cure)
    announced: set[str] = set()

    def announce(check: str) -> None:
        if check in ("survey", "after-call", "idle") and not options.quick:
            return  # nothing is known yet of a pin's harm
        for finding in Diagnosis(record).faults:
            if finding.id not in announced and (options.thorough or not finding.needs_usage):
                announced.add(finding.id)
                ratio = f", {finding.slowdown}" if finding.slowdown else ""
                progress.say(f"Found {finding.severity}: {finding.title}{ratio}")

    run_stages(first + later, record, progress, announce)


def scan(options: ScanOptions, progress: Progress) -> Record:
    with callers.beyond_a_pin() as pinned_caller, recording("scan") as record:
        record.pinned_caller = pinned_caller
        interpreter, targets = setup.find_targets(options)
        names = listed([target.name for target in targets], 20) or "nothing"
        progress.say(f"Examining {names} in {interpreter}")
        setup.describe(record, options, interpreter, targets)
        with scratch(record) as reaper:
            if reaper and targets:
                pool = setup.open_pool(
                    options, interpreter.executable, targets, record.host, reaper
                )
                examined = _Examined(interpreter, interpreter.packages)
                budget = Budget(options.budget)
                downloads = Downloads(examined, reaper, record, budget, progress)
                with contextlib.closing(pool):
                    _scan_in(pool, options, examined, downloads, record, progress)
                record.processes_started = pool.started
                python = interpreter.executable
                reproducing.of_scan(
                    record, python, examined.packages, reaper, budget.left, progress
                )
    return record
