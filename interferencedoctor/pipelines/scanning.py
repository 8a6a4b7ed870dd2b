"""`scan`."""

import contextlib
from functools import partial

from ..inventory.packages import Packages
from ..model.record import Record
from ..platforms.cgroup import find_quota
from ..progress import Progress
from ..rules.diagnosis import Diagnosis
from ..scan import plan, setup
from ..scan.options import ScanOptions
from ..scan.surveys import Surveys
from ..scan.timer import Timer
from ..stages import Stage, recording, run_stages
from ..strategies.loop import Verifier
from ..strategies.scenarios import Scenarios, look_in
from ..subjects.workers.pool import WorkerPool
from ..subjects.workers.turns import RealSampler
from ..words import listed
from .common import fixing, scratch


def _scan_in(
    lab: WorkerPool, options: ScanOptions, packages: Packages, record: Record, progress: Progress
) -> None:
    sampler = RealSampler(lab, find_quota() if record.host.limiting_quota else None, record.seed)
    timer = Timer(
        sampler, record, {name: target.probe for name, target in lab.setup.targets.items()}
    )
    surveys = Surveys(named=bool(options.libraries), quick=options.quick)
    first, later = plan.stages(options, packages, lab, surveys, timer, record)
    if not options.quick:
        verifier = Verifier(record, Scenarios(timer, look_in(lab, surveys, record)), progress)
        first.append(Stage("error-fixes", verifier.cure, partial(verifier.pending, "error")))
        later += fixing(verifier)
    announced: set[str] = set()

    def announce(check: str) -> None:
        early = (
            check in ("survey", "after-call", "idle") and not options.quick
        )  # nothing is known yet of a pin's harm
        for finding in [] if early else Diagnosis(record).faults:
            if finding.id not in announced and (options.thorough or not finding.needs_usage):
                announced.add(finding.id)
                ratio = f", {finding.slowdown}" if finding.slowdown else ""
                progress.say(f"Found {finding.severity}: {finding.title}{ratio}")

    run_stages(first + later, record, progress, announce)


def scan(options: ScanOptions, progress: Progress) -> Record:
    with recording("scan") as record:
        interpreter, targets = setup.find_targets(options)
        progress.say(
            f"Examining {listed([target.name for target in targets], 20) or 'nothing'} in {interpreter}"
        )
        setup.describe(record, options, interpreter, targets)
        with scratch(record) as reaper:
            if reaper and targets:
                lab = setup.open_lab(options, interpreter.executable, targets, record.host, reaper)
                with contextlib.closing(lab):
                    _scan_in(lab, options, interpreter.packages, record, progress)
                record.processes_started = lab.started
    return record
