"""`bisect`."""

import contextlib
import random

from packaging.version import InvalidVersion

from ..engine.budget import Budget
from ..engine.engine import Engine
from ..errors import UsageError
from ..model.coverage import Miss
from ..model.record import Record
from ..progress import Progress
from ..rules.bisection import is_found
from ..stages import Stage, recording, run_stages
from ..strategies.bisect import Bisect
from ..strategies.proposals import no_versions
from ..subjects.environments.mixes import BisectOptions, Mixes
from ..subjects.environments.sides import read_side
from ..subjects.environments.subject import EnvironmentsSubject
from ..subjects.environments.uv import Refused
from ..subjects.program.options import RunOptions
from ..subjects.program.program import Program
from ..words import count, listed
from . import reproducing
from .common import scratch
from .program import first_run, verifying


def _observe_bad_side(program: Program, mixes: Mixes, engine: Engine) -> None:
    first_run(engine)
    program.record.environment.chosen_because = "a copy of the bad side"
    if program.python.prefix not in ("", mixes.bad_folder):
        raise UsageError(
            f"the command runs {program.python.executable}, whatever the environment; "
            "name the script, or a command that is found on PATH"
        )


def _search(
    program: Program, mixes: Mixes, budget: Budget, progress: Progress, with_releases: bool
) -> None:
    record, bisection = program.record, mixes.bisection
    subject = EnvironmentsSubject(program, mixes.build, budget, progress, shown=False)
    engine = Engine(subject, record, budget, progress)
    bisect = Bisect(engine, bisection, mixes.needs, mixes.requirement_counts())

    def search_releases() -> None:
        if is_found(record, bisection):
            (move,) = [move for move in bisection.moves if move.name == bisection.guilty[0]]
            progress.status(f"Listing the releases of {move.name}")
            try:
                releases = mixes.releases(move)
            except (Refused, InvalidVersion) as error:
                record.coverage.missed.append(
                    Miss("releases", "unavailable", move.name, str(error))
                )
            else:
                bisect.search_releases(releases)

    progress.say(f"{count(len(bisection.moves), 'package')} to try. The output is hidden.")
    stages = [
        Stage("program", lambda: _observe_bad_side(program, mixes, engine)),
        Stage("sides", bisect.try_sides),
        Stage("bisection", bisect.search),
    ]
    if with_releases:
        stages.append(Stage("releases", search_releases, is_optional=True))
    run_stages(stages, record, Progress())
    if is_found(record, bisection) and not record.coverage.stopped:
        guilty = listed(bisection.guilty)
        progress.say(f"It is {guilty}. Diagnosing the bad side; Ctrl-C skips that.")
        run_stages(verifying(program, engine, budget, progress, no_versions), record, Progress())
        reproducing.of_program(program, budget.left, progress)


def _built(mixes: Mixes, record: Record, progress: Progress) -> bool:
    run_stages([Stage("install", lambda: mixes.build_sides(progress))], record, Progress())
    return bool(mixes.bisection.moves) and not record.coverage.stopped


def bisect(wanted: BisectOptions, options: RunOptions, progress: Progress) -> Record:
    budget = Budget(options.budget)
    good, bad = read_side(wanted.good), read_side(wanted.bad)
    with recording("bisect") as record, scratch(record) as reaper:
        if reaper:
            record.seed = random.randrange(1 << 31)
            mixes = Mixes(good, bad, options, reaper)
            record.bisection = mixes.bisection
            if _built(mixes, record, progress):
                program = Program(options, mixes.bad_side(), reaper, record, progress)
                with contextlib.closing(program):
                    _search(program, mixes, budget, progress, wanted.releases)
    return record
