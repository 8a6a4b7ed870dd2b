"""`run`, `tune` and `bisect`."""

import contextlib
import random
from collections.abc import Callable
from functools import partial

from ..model.record import Command, Record
from ..progress import Progress
from ..rules.diagnosis import Diagnosis
from ..rules.settings import is_worth_searching, settings_of
from ..stages import Stage, platform_misses, recording, run_stages
from ..strategies.bisection import Bisector
from ..strategies.loop import Verifier
from ..strategies.program import Reruns
from ..strategies.search import Search
from ..strategies.triage import Triage
from ..subjects.environments.mixes import BisectOptions, Mixes
from ..subjects.environments.sides import read_side
from ..subjects.program.copies import find_copies
from ..subjects.program.imports import import_alone
from ..subjects.program.options import RunOptions
from ..subjects.program.program import Program
from ..subjects.program.target import find_target
from ..words import listed
from .common import fixing, scratch

Plan = Callable[[Program, Record], list[Stage]]


def _examine(command: Command, options: RunOptions, progress: Progress, plan: Plan) -> Record:
    """The program's own output may be on the screen meanwhile, so only the trials say what they are doing."""
    with recording(command) as record:
        record.seed = random.randrange(1 << 31) if options.verify else 0
        record.coverage.missed += platform_misses() if command == "run" else []
        target = find_target(options.command, options.python)
        progress.say(f"Examining {target}")
        with scratch(record) as reaper:
            if reaper:
                with contextlib.closing(
                    Program(options, target, reaper, record, progress)
                ) as program:
                    run_stages(plan(program, record), record, Progress())
    return record


def _search(program: Program, record: Record, progress: Progress, seconds: float) -> None:
    if record.watch and record.watch.succeeded:
        Search(record, settings_of(Diagnosis(record)), program.time, progress).run(seconds)


def _diagnosis(program: Program, record: Record, progress: Progress) -> list[Stage]:
    """The stages that follow the first run."""
    options = program.options

    def search_if_unexplained() -> None:
        if options.has_yardstick and is_worth_searching(Diagnosis(record)):
            progress.say(
                f"No rule gave a cure. Trying the runtimes' settings, for up to {options.budget:g} s."
            )
            _search(program, record, progress, options.budget)

    stages = [Stage("trace", program.trace)] if options.verify else []
    stages += [
        Stage("imports", partial(import_alone, program, record)),
        Stage("copies", partial(find_copies, program, record)),
    ]
    if options.verify:
        stages.append(
            Stage("triage", lambda: Triage(record, program.run_again, progress).run(options.budget))
        )
        stages += fixing(Verifier(record, Reruns(program.run_again, record), progress))
        stages.append(Stage("search", search_if_unexplained))
    return stages


def run(options: RunOptions, progress: Progress) -> Record:
    def plan(program: Program, record: Record) -> list[Stage]:
        return [Stage("program", program.observe), *_diagnosis(program, record, progress)]

    return _examine("run", options, progress, plan)


def tune(options: RunOptions, progress: Progress) -> Record:
    def plan(program: Program, record: Record) -> list[Stage]:
        progress.say(
            f"The program will run many times, for up to {options.budget:g} s, with its output hidden."
        )
        progress.say("Ctrl-C keeps the best settings so far.")
        progress.status("Running it once, to see what it loads")
        return [
            Stage("program", program.observe_unseen),
            Stage(
                "search",
                lambda: _search(program, record, progress, options.budget - program.seconds),
            ),
        ]

    return _examine("tune", options, progress, plan)


def bisect(wanted: BisectOptions, options: RunOptions, progress: Progress) -> Record:
    good, bad = read_side(wanted.good), read_side(wanted.bad)
    with recording("bisect") as record, scratch(record) as reaper:
        if reaper:
            record.seed = random.randrange(1 << 31)
            with contextlib.closing(Mixes(good, bad, options, reaper, record)) as mixes:
                bisector = Bisector(mixes, record, progress)
                stages = [Stage("sides", bisector.try_sides), Stage("bisection", bisector.search)]
                stages += [Stage("releases", bisector.search_releases)] if wanted.releases else []
                run_stages(stages, record, Progress())
                if bisector.is_found and not record.coverage.stopped:
                    progress.say(
                        f"It is {listed(mixes.bisection.guilty)}. Diagnosing the bad side; Ctrl-C skips that."
                    )
                    run_stages(
                        _diagnosis(mixes.return_to_bad(), record, progress), record, Progress()
                    )
    return record
