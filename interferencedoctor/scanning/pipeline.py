"""A scan from start to end: the stages, likeliest faults first."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import time
from collections.abc import Callable, Iterator

from ..diagnose import findings
from ..errors import UsageError
from ..host import targets as discovery
from ..host.catalog import read_user_probe
from ..host.cgroup import find_quota
from ..host.interpreter import Interpreter, choose
from ..host.machine import new_record, platform_gaps
from ..host.targets import Target
from ..measure.channel import Stopped
from ..measure.lab import Lab
from ..measure.reaper import Reaper
from ..measure.worker import Setup
from ..model.base import Gap, Severity
from ..model.report import Record
from ..progress import Progress
from ..words import cpu_set, listed
from . import alternating, crowding, cures, forking, idling, lasting, survey, suspects, together
from .context import Scan
from .duel import Table
from .options import ScanOptions
from .summary import note_ruled_out

# What it does, whether it times, and the worst that it can find.
STAGES: list[tuple[str, Callable[[Scan], None], bool, Severity]] = [
    ("examining each library alone", survey.survey_all, False, "error"),
    ("watching idle threads", idling.watch_idle_threads, False, "error"),
    ("timing after pins and endless spinning", suspects.try_state_suspects, True, "error"),
    ("loading the libraries together, in both orders", together.load_together, False, "error"),
    ("timing every victim of those pins", suspects.finish_state_suspects, True, "error"),
    ("timing under the CPU quota", crowding.try_quota, True, "error"),
    ("timing each library beside the others", lasting.screen_groups, True, "error"),
    ("trying fixes for the errors", functools.partial(cures.cure_each, severity="error"), True, "note"),
    ("running several workers", crowding.try_workers, True, "warning"),
    ("alternating calls", alternating.alternate, True, "warning"),
    ("exiting together", together.exit_together, False, "error"),
    ("running several threads", crowding.try_threads, True, "warning"),
    ("forking", forking.try_forks, True, "warning"),
    ("timing the steps before each trigger, and the other order", suspects.rule_out_other_steps, True, "note"),
    ("trying the other threading layers", survey.survey_variants, True, "note"),
    ("trying fixes for late errors", functools.partial(cures.cure_each, severity="error"), True, "note"),
    ("trying fixes for the warnings", functools.partial(cures.cure_each, severity="warning"), True, "note"),
    ("trying the fixes together", cures.cure_together, True, "note"),
]
# These compare parallel work, of which one CPU has none.
_NEED_TWO_CPUS = (
    suspects.try_state_suspects,
    suspects.finish_state_suspects,
    suspects.rule_out_other_steps,
    alternating.alternate,
    crowding.try_workers,
    crowding.try_threads,
)


def plan(options: ScanOptions) -> tuple[Interpreter, list[Target]]:
    """Checks the input and finds the libraries, importing none."""
    probes = [read_user_probe(path) for path in options.probes]
    names = [name for each in options.libraries for name in (each, each.lower())]
    interpreter = choose(options.python, names + [probe.module for probe in probes if probe.module])
    targets = discovery.select(interpreter, options.libraries, probes, options.everything)
    for kind, path in (("video", options.video), ("image", options.image)):
        if path and not (path.is_file() and os.access(path, os.R_OK)):
            raise UsageError(
                f"cannot read the {kind} {path}: {'not a readable file' if path.exists() else 'no such file'}"
            )
        if path and not any(kind in target.probe.media for target in targets):
            raise UsageError(f"none of the libraries to scan reads --{kind}; add cv2")
    return interpreter, targets


def _begin_record(options: ScanOptions, interpreter: Interpreter, targets: list[Target]) -> Record:
    record = new_record()
    record.seed = random.randrange(1 << 31) if options.seed is None else options.seed
    record.quick, record.workers, record.skipped = options.quick, options.workers, platform_gaps()
    record.environment = interpreter.describe()
    record.environment.libraries = [target.describe() for target in targets]
    packages = [interpreter.packages.named("threadpoolctl"), *(target.package for target in targets)]
    record.environment.requirements = {package.name: package.version for package in packages if package}
    for target in targets:
        record.clashes += interpreter.packages.clashes(target.probe.module) if target.probe.module else ()
    record.skipped += [Gap(name, message, "note") for name, message in discovery.impostors(interpreter).items()]
    if not targets:
        reason = "no known library is installed; name a module, or choose another environment with --python"
        record.skipped.append(Gap("everything", reason))
    elif options.quick:
        record.skipped.append(Gap("timings, forks and fixes", "--quick reads state only"))
    elif record.host.cpus < 2:
        reason = "one usable CPU: nothing runs in parallel, so these cannot be measured; scan with two or more"
        record.skipped.append(Gap("slowdowns from pinning, spinning and several workers", reason))
    return record


@contextlib.contextmanager
def _open_lab(options: ScanOptions, interpreter: Interpreter, targets: list[Target], record: Record) -> Iterator[Lab]:
    with contextlib.closing(Reaper()) as reaper:
        if not reaper.folder:
            raise UsageError("there is no temporary folder with free space; point TMPDIR at one")
        cpus = record.host.cpus
        media = {"video": options.video, "image": options.image}
        context = {kind: path and str(path.resolve()) for kind, path in media.items()}
        setup = Setup(
            targets={target.name: target for target in targets},
            context={
                "cpus": cpus,
                "scale": workload_scale(record.host.thread_budget()),
                "folder": reaper.folder,
                **context,
            },
            given_cpus=cpu_set(record.host.mask),
            timeout=options.timeout,
        )
        deadline = time.monotonic() + options.budget if options.budget else None
        width = min(record.host.thread_budget() + 1, 12)  # one more than the CPUs, so that none idles at the end
        with contextlib.closing(Lab(interpreter.executable, setup, reaper, width, deadline)) as lab:
            yield lab


def workload_scale(cpus: int) -> int:
    """At scale 1 a workload keeps four CPUs busy; each CPU of a larger host gets as much to do."""
    return max(1, cpus // 4)


def _run_stages(scan: Scan) -> None:
    stages = [stage for stage in STAGES if not (scan.options.quick and stage[2])]
    stages = [stage for stage in stages if scan.record.host.cpus > 1 or stage[1] not in _NEED_TWO_CPUS]
    stages = [stage for stage in stages if scan.record.host.limiting_quota or stage[1] is not crowding.try_quota]
    announced: set[str] = set()
    for index, (check, stage, _, could_hide) in enumerate(stages):
        try:
            scan.attempt(check, functools.partial(stage, scan), could_hide)
            # Until the pins have been timed, nothing is known of their harm.
            for finding in findings(scan.record) if index >= 2 or scan.options.quick else ():
                if finding.severity != "note" and finding.id not in announced:
                    announced.add(finding.id)
                    ratio = f", {finding.slowdown}" if finding.slowdown else ""
                    scan.progress.say(f"Found {finding.severity}: {finding.title}{ratio}")
        except (Stopped, KeyboardInterrupt) as stop:
            reason = "not reached within --budget" if isinstance(stop, Stopped) else "interrupted"
            scan.record.skipped += [Gap(each[0], reason) for each in stages[index:]]
            return


def run_scan(options: ScanOptions, progress: Progress) -> Record:
    start = time.monotonic()
    interpreter, targets = plan(options)
    progress.say(f"Examining {listed([target.name for target in targets], 20) or 'nothing'} in {interpreter}")
    record = _begin_record(options, interpreter, targets)
    if targets:
        with _open_lab(options, interpreter, targets, record) as lab:
            quota = find_quota() if record.host.limiting_quota else None
            table = Table(lab.setup.given_cpus, quota, random.Random(record.seed))
            scan = Scan(options, interpreter, lab, record, progress, table)
            _run_stages(scan)
        cures.suggest_untried(scan)
        record.processes_started = lab.started
        note_ruled_out(record)
    record.seconds = round(time.monotonic() - start, 2)
    return record
