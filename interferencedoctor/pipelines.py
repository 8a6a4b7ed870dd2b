"""Joins a collector to the verification loop, for the commands that can try fixes."""

import contextlib
import random
from functools import partial

from .collect.run.imports import import_alone, try_orders
from .collect.run.options import RunOptions
from .collect.run.program import Program, find_interpreter
from .collect.scan import plan, setup
from .collect.scan.options import ScanOptions
from .collect.scan.surveys import Surveys
from .collect.scan.timer import Timer
from .collect.stages import Stage, platform_misses, recording, run_stages
from .host.cgroup import find_quota
from .host.packages import Packages
from .judge.rules import Ruling
from .measure.lab import Lab
from .measure.reaper import Reaper
from .measure.turns import RealSampler
from .model.coverage import Miss
from .model.record import Record
from .progress import Progress
from .verify.loop import Verifier
from .verify.program import Reruns
from .verify.scenarios import Scenarios, look_in
from .words import listed


def _fixing(verifier: Verifier) -> list[Stage]:
    return [Stage("fixes", verifier.cure, partial(verifier.pending, "warning")), Stage("combination", verifier.combine)]


def _scan_in(lab: Lab, options: ScanOptions, packages: Packages, record: Record, progress: Progress) -> None:
    sampler = RealSampler(lab, find_quota() if record.host.limiting_quota else None, record.seed)
    timer = Timer(sampler, record, {name: target.probe for name, target in lab.setup.targets.items()})
    surveys = Surveys(named=bool(options.libraries), quick=options.quick)
    first, later = plan.stages(options, packages, lab, surveys, timer, record)
    if not options.quick:
        verifier = Verifier(record, Scenarios(timer, look_in(lab, surveys, record)), progress)
        first.append(Stage("error-fixes", verifier.cure, partial(verifier.pending, "error")))
        later += _fixing(verifier)
    announced: set[str] = set()

    def announce(check: str) -> None:
        early = check in ("survey", "idle") and not options.quick  # nothing is known yet of a pin's harm
        for finding in [] if early else Ruling(record).faults:
            if finding.id not in announced:
                announced.add(finding.id)
                ratio = f", {finding.slowdown}" if finding.slowdown else ""
                progress.say(f"Found {finding.severity}: {finding.title}{ratio}")

    run_stages(first + later, record, progress, announce)


def scan(options: ScanOptions, progress: Progress) -> Record:
    with recording("scan") as record:
        interpreter, targets = setup.find_targets(options)
        progress.say(f"Examining {listed([target.name for target in targets], 20) or 'nothing'} in {interpreter}")
        setup.describe(record, options, interpreter, targets)
        with contextlib.closing(Reaper()) as reaper:
            if not reaper.folder:
                record.coverage.missed.append(Miss("scratch", "no-scratch"))
            elif targets:
                lab = setup.open_lab(options, interpreter.executable, targets, record.host, reaper)
                with contextlib.closing(lab):
                    _scan_in(lab, options, interpreter.packages, record, progress)
                record.processes_started = lab.started
    return record


def run(options: RunOptions, progress: Progress) -> Record:
    with recording("run") as record:
        record.seed = random.randrange(1 << 31) if options.verify else 0
        record.coverage.missed += platform_misses()
        interpreter = find_interpreter(options)
        progress.say(f"Examining {interpreter}")
        with contextlib.closing(Reaper()) as reaper:
            if not reaper.folder:
                record.coverage.missed.append(Miss("scratch", "no-scratch"))
            else:
                _run_in(Program(options, interpreter, reaper, record), options.verify, record, progress)
    return record


def _run_in(program: Program, verify: bool, record: Record, progress: Progress) -> None:
    """The program's own output is on the screen meanwhile, so only the trials say what they are doing."""
    stages = [Stage("program", program.observe), Stage("imports", partial(import_alone, program, record))]
    if verify:
        stages.append(Stage("orders", partial(try_orders, program, record, progress)))
        stages += _fixing(Verifier(record, Reruns(program.run_again, record), progress))

    def pass_on_interrupt(check: str) -> None:
        if record.watch and record.watch.stopped == "interrupt":
            raise KeyboardInterrupt

    run_stages(stages, record, Progress(), pass_on_interrupt)
