"""`run`: diagnoses the user's own program."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from ..errors import UsageError
from ..host.interpreter import Interpreter, choose
from ..host.machine import new_record
from ..measure.reaper import Reaper
from ..model.base import Gap
from ..model.report import Record
from ..progress import Progress
from .bench import Bench
from .evidence import record_of, unexplained_end, untested_fixes
from .execution import Launch, execute
from .imports import Importer, as_written, settled
from .options import RunOptions
from .story import Story
from .streams import RepeatableInput
from .verify import verify


def _interpreter(options: RunOptions) -> Interpreter:
    """Also checks that there is a program to run."""
    if not options.command or options.command == ["-m"]:
        raise UsageError("name a script to run, or a module with -m")
    if options.command[0] == "-m":
        module = options.command[1].partition(".")[0]
        interpreter = choose(options.python, [module])
        if module not in interpreter.modules | interpreter.local_modules:
            raise UsageError(f"{interpreter.executable} has no module {module}; choose another with --python")
        return interpreter
    script = Path(options.command[0])
    if not script.exists():
        raise UsageError(f"there is no script at {script}")
    if script.is_dir() and not (script / "__main__.py").exists():
        raise UsageError(f"{script} is a folder with no __main__.py; name a script")
    if not os.access(script, os.R_OK):
        raise UsageError(f"cannot read {script}: Permission denied")
    return choose(options.python)


def _examine(options: RunOptions, interpreter: Interpreter, reaper: Reaper, progress: Progress) -> Record:
    blank, command = new_record(), [interpreter.executable, *options.command]
    given = RepeatableInput(Path(reaper.folder))
    with given.first() if options.verify else contextlib.nullcontext() as stdin:
        stdout = 2 if options.stdout_to_stderr else None
        launch = Launch(command, options.duration, options.hang_after, stdin=stdin, stdout=stdout, echo_errors=True)
        outcome = execute(launch, reaper)
    story = Story(outcome, interpreter.packages)
    record = record_of(story, blank, interpreter, options.command)
    folder = os.getcwd() if options.command[0] == "-m" else os.path.dirname(os.path.realpath(options.command[0]))
    importer = Importer(interpreter.executable, folder, reaper, max(options.hang_after, 2 * outcome.seconds))
    try:
        record.failures = [each for failure in record.failures if (each := settled(failure, story, importer, progress))]
        record.skipped += unexplained_end(outcome, record)
        record.trials = {
            id: [as_written(fix, story, record.failures) for fix in fixes]
            for id, fixes in untested_fixes(record, story.libraries).items()
        }
        if options.verify and outcome.stopped != "interrupt":
            verify(record, Bench(launch, story, blank, interpreter, given, reaper), progress)
    except KeyboardInterrupt:
        record.skipped.append(Gap("trying fixes", "interrupted"))
    return record


def run_program(options: RunOptions, progress: Progress) -> Record:
    started = time.perf_counter()
    interpreter = _interpreter(options)
    progress.say(f"Examining {interpreter}")
    with contextlib.closing(Reaper()) as reaper:
        if not reaper.folder:
            raise UsageError("there is no room for a scratch folder; set TMPDIR to a folder that has some")
        record = _examine(options, interpreter, reaper, progress)
    record.seconds = round(time.perf_counter() - started, 2)
    return record
