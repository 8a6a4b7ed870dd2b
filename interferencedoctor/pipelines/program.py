"""`run` and `tune`."""

import contextlib
import dataclasses
import random
from collections.abc import Callable
from functools import partial

from ..engine.budget import Budget
from ..engine.engine import Engine
from ..interventions import Setup
from ..model.record import Command, Record
from ..model.trial import Mode
from ..progress import Progress
from ..rules import tuning
from ..rules.diagnosis import Diagnosis
from ..rules.outcomes import program_failure, runs_as_it_is
from ..rules.questions import baseline_question
from ..rules.settings import is_worth_searching, settings_of
from ..stages import Stage, platform_misses, recording, run_stages
from ..strategies.cure import Cure
from ..strategies.cure_failure import cure_failure
from ..strategies.import_order import try_imports
from ..strategies.proposals import Versions
from ..strategies.tune import Tune
from ..subjects.environments.downloads import Downloads
from ..subjects.environments.layers import Layers
from ..subjects.environments.subject import EnvironmentsSubject
from ..subjects.program import users_variables
from ..subjects.program.imports import ImportsSubject
from ..subjects.program.options import RunOptions
from ..subjects.program.program import Program
from ..subjects.program.subject import ProgramSubject
from ..subjects.program.target import Target, find_target
from . import reproducing
from .common import curing, scratch
from .copies import find_copies

_BUDGET = 300.0  # seconds

Plan = Callable[[Program], list[Stage]]


def _examine(
    command: Command, options: RunOptions, budget: Budget, progress: Progress, plan: Plan
) -> Record:
    """The program's own output may be on the screen, so only the engine says what it is doing."""
    with recording(command) as record:
        record.seed = random.randrange(1 << 31) if options.verify else 0
        if command == "run":
            record.coverage.missed += platform_misses()
        target = find_target(options.command, options.python)
        progress.say(f"Examining {target}")
        with scratch(record) as reaper:
            if reaper:
                program = Program(options, target, reaper, record, progress)
                with contextlib.closing(program):
                    run_stages(plan(program), record, Progress())
                    if command == "run":
                        reproducing.of_program(program, budget.left, progress)
    return record


def first_run(engine: Engine) -> None:
    engine.run_once(baseline_question(engine.record, "observed"), phase="observe")
    if engine.record.watch and engine.record.watch.stopped == "loop":  # a trial is far shorter
        _run_as_it_is(engine, "unobserved")
    engine.announce_budget()


def _run_as_it_is(engine: Engine, mode: Mode) -> None:
    record = engine.record
    if record.watch and record.watch.processes and not runs_as_it_is(record, mode):
        engine.run_once(baseline_question(record, mode), phase="observe")


def _search_if_uncured(engine: Engine, progress: Progress) -> None:
    diagnosis = Diagnosis(engine.record)
    if is_worth_searching(diagnosis):
        progress.say("No rule gave a cure. Trying the runtimes' settings.")
        Tune(engine, settings_of(diagnosis)).run()


def _imports_engine(program: Program, budget: Budget) -> Engine:
    return Engine(ImportsSubject(program), program.record, budget, Progress())


def _cure_failure(program: Program, engine: Engine, versions: Versions) -> None:
    if program_failure(program.record):
        cure_failure(engine, users_variables.of_program(program), versions)


def verifying(
    program: Program, engine: Engine, budget: Budget, progress: Progress, versions: Versions
) -> list[Stage]:
    """Return the stages that follow the first run. Each is left out if the budget has run out."""
    optional, cure = partial(Stage, is_optional=True), Cure(engine)
    fixes, combination = curing(cure, is_optional=True)
    return [
        optional("trace", partial(_run_as_it_is, engine, "traced")),
        optional("unobserved", partial(_run_as_it_is, engine, "unobserved")),
        optional("imports", lambda: try_imports(_imports_engine(program, budget))),
        optional("copies", partial(find_copies, program, engine)),
        optional("triage", partial(_cure_failure, program, engine, versions)),
        fixes,
        optional("suspicions", cure.follow_suspicions),
        combination,
        optional("search", partial(_search_if_uncured, engine, progress)),
    ]


def run(options: RunOptions, progress: Progress) -> Record:
    budget = Budget((options.budget or _BUDGET) if options.verify else None)

    def once(program: Program) -> list[Stage]:
        imports = _imports_engine(program, budget)
        return [
            Stage("program", program.observe),
            Stage("imports", partial(try_imports, imports)),
            Stage("copies", partial(find_copies, program, imports)),
        ]

    def with_trials(program: Program) -> list[Stage]:
        downloads = Downloads(program, program.reaper, program.record, budget, progress)
        layers = Layers(program, downloads, program.reaper.folder)

        def on_layer(setup: Setup) -> Target:
            return dataclasses.replace(program.launch.target, layers=layers.build(setup))

        subject = EnvironmentsSubject(program, on_layer, budget, progress, shown=True)
        engine = Engine(subject, program.record, budget, progress)
        first = Stage("program", partial(first_run, engine))
        return [first, *verifying(program, engine, budget, progress, downloads.versions)]

    return _examine("run", options, budget, progress, with_trials if options.verify else once)


def _tune(engine: Engine, options: RunOptions) -> None:
    record = engine.record
    if record.watch and record.watch.succeeded:
        Tune(engine, settings_of(Diagnosis(record), options.varied)).run()


def _unexplained_faults(record: Record, cure: Cure) -> list[str]:
    """Return the faults that the best settings say nothing about. They are tried as `run` does."""
    winner = tuning.winner(record)
    explained = tuning.explained_by(Diagnosis(record), winner[0]) if winner else None
    return [id for id in cure.pending("error") if not explained or id != explained.id]


def tune(options: RunOptions, progress: Progress) -> Record:
    budget = Budget(options.budget or _BUDGET)

    def plan(program: Program) -> list[Stage]:
        progress.say("The program will run many times, with its output hidden.")
        progress.say("Ctrl-C keeps the best settings so far.")
        subject = ProgramSubject(program, budget, progress, shown=False)
        engine = Engine(subject, program.record, budget, progress)
        cure = Cure(engine)
        faults = partial(_unexplained_faults, program.record, cure)
        return [
            Stage("program", partial(first_run, engine)),
            Stage("search", partial(_tune, engine, options), is_optional=True),
            Stage("fixes", cure.cure, faults, is_optional=True),
        ]

    return _examine("tune", options, budget, progress, plan)
