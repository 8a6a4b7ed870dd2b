"""The user's program: its first run, which fills the record, and further runs with remedies in place."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...errors import UsageError
from ...host import refusals
from ...host.interpreter import Interpreter, choose
from ...host.stacks import shown
from ...measure.reaper import Reaper
from ...model import costs
from ...model.observations import Change, Fate
from ...model.record import Record
from ...model.scenario import Remedy
from ...model.setting import Environment
from ...model.watch import Watch
from ...words import cpu_set
from ..watch import summary
from .attribution import Attribution
from .changes import timeline
from .execution import Launch, execute
from .lines import lines
from .options import RunOptions
from .streams import RepeatableInput
from .view import watch_of

IMPORT = re.compile(r"import ([\w., ]+)|from (\w[\w.]*) import ([\w., ()*]+)")
# A fix can make a program run for ever: spawned workers that fail as they start are replaced without end.
_PATIENCE = 4


@dataclasses.dataclass(frozen=True)
class Rerun:
    fate: Fate | None  # of the remedies' own code
    changes: list[Change]
    watch: Watch
    seconds: float


def find_interpreter(options: RunOptions) -> Interpreter:
    """Also checks that there is a program to run."""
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


def _import_statements(sources: list[str], library: str) -> list[str]:
    """The program's own imports of a library, since a bare `import ortools` loads nothing."""
    found = []
    for match in filter(None, map(IMPORT.match, sources)):
        if match[1]:
            found += [f"import {part.strip()}" for part in match[1].split(",") if re.match(rf"\s*{library}\b", part)]
        elif match[2].partition(".")[0] == library:
            found.append(match[0])
    return list(dict.fromkeys(found))


def _environment(run: Attribution, watch: Watch, interpreter: Interpreter) -> Environment:
    """A line that crashes never finishes, so it is known only from its ending."""
    sources = [site.source for journal in run.journals for site in journal.sites if site.imports]
    sources += [ending.fate.step for ending in watch.endings]
    called = [site.library for site in watch.sites if site.library]
    failing = [ending.fate.library for ending in watch.endings if ending.fate.library]
    native = [*filter(run.libraries.is_native, [*run.libraries.loaded, *called]), *failing]
    libraries = [run.libraries.describe(name) for name in dict.fromkeys(native)]
    for library in libraries:
        library.imports = _import_statements(sources, library.name)
    described = {"libraries": libraries, "runtimes": run.libraries.runtimes()}
    return replace(interpreter.describe(), requirements=run.libraries.requirements(), **described)


class Program:
    def __init__(self, options: RunOptions, interpreter: Interpreter, reaper: Reaper, record: Record) -> None:
        self.options, self.interpreter, self.reaper, self._record = options, interpreter, reaper, record
        self._launch = Launch([interpreter.executable, *options.command], options.duration, options.hang_after)
        self._input = RepeatableInput(Path(reaper.folder))
        self.seconds = 0.0  # of the first run

    def _run(self, launch: Launch) -> tuple[Attribution, Watch, list[Change]]:
        run = Attribution(execute(launch, self.reaper), self.interpreter.packages)
        watch = watch_of(run)
        return run, watch, timeline(run, watch.processes, cpu_set(self._record.host.mask))

    def observe(self) -> None:
        record, stdout = self._record, 2 if self.options.stdout_to_stderr else None
        with self._input.first() if self.options.verify else contextlib.nullcontext() as stdin:
            launch = dataclasses.replace(self._launch, stdin=stdin, stdout=stdout, echo_errors=True)
            run, record.watch, record.changes = self._run(launch)
        outcome, self.seconds = run.outcome, run.outcome.seconds
        record.processes_started = len(run.journals)
        record.program = costs.Program(
            command=self.options.command,
            pid=outcome.pid,
            exit_code=record.watch.exit_code,
            seconds=round(outcome.seconds, 3),
            stacks={f"process {halt.pid}": shown(halt.frames) for halt in outcome.halts if halt.frames},
        )
        record.lines = lines(run)
        record.threads = summary.thread_table(outcome.watcher, run.pools, run.members)
        record.environment = _environment(run, record.watch, self.interpreter)
        for halt in outcome.halts:
            if halt.no_stacks:
                refusals.note("stacks", "", halt.no_stacks)

    def run_again(self, remedies: Sequence[Remedy]) -> Rerun:
        if any(each.then and not each.after_line for each in remedies):
            return Rerun(Fate(kind="error", phase="code", message="no line is known to put it after"), [], Watch(), 0)
        later = [(each.after_line, each.then) for each in remedies if each.then and each.after_line]
        with self._input.again() as stdin:
            launch = dataclasses.replace(
                self._launch,
                duration=self.options.duration or _PATIENCE * self.seconds + 30,
                env={name: value for each in remedies for name, value in each.env.items()},
                first="\n".join(each.first for each in remedies if each.first),
                then=[((os.path.abspath(line.file), line.line), code) for line, code in later],
                stdin=stdin,
            )
            run, watch, changes = self._run(launch)
        if watch.stopped == "interrupt":
            raise KeyboardInterrupt
        if watch.stopped == "duration" and not self.options.duration:
            watch = replace(watch, stopped="overrun")
        raised = [event for journal in run.journals for event in journal.all("exception") if event.name == "fix"]
        fate = Fate(kind="error", phase="code", message=raised[0].message) if raised else None
        return Rerun(fate, changes, watch, run.outcome.seconds)
