"""The user's program: starts it, and fills the record from the run that shows it best."""

import contextlib
import dataclasses
import os
import re
from dataclasses import dataclass

from msgspec.structs import replace

from ...interventions.set_argument import with_arguments
from ...inventory.catalog import built_in, read_user_probe
from ...inventory.packages import Packages
from ...model import costs
from ...model.failure import Failure
from ...model.host import Runtime, runtime_variables
from ...model.metrics import Objective
from ...model.observations import Change
from ...model.record import Record
from ...model.watch import Watch
from ...platforms import gpus, os_errors
from ...platforms.reaper import Reaper
from ...platforms.stacks import shown
from ...progress import Progress
from ...rules.thresholds import PAYS_FOR_SUBNORMALS
from ...watch import summary
from ...words import cpu_list, cpu_set
from ..interpreter import user_variables
from . import hot_libraries, loaded_files, option_calls, surroundings, thread_arguments, wrappers
from .attribution import Attribution, location
from .changes import timeline
from .edits import Rewrite, edited_files
from .execution import execute
from .inputs import Inputs
from .isolation import Isolation
from .journal import Place, Python
from .launch import Launch
from .lines import lines, with_untraced_totals
from .long_jobs import Loop
from .measures import metrics_of
from .options import RunOptions
from .source import short_source
from .target import Target
from .view import watch_of

_SLOWED_BY_TRACING = 1.5  # times the first run; then a traced trial overstates plain Python


@dataclass(frozen=True)
class Run:
    """All that one run showed."""

    attribution: Attribution
    watch: Watch
    changes: list[Change]
    files: list[str]  # those that it wrote
    stacks: dict[str, list[str]]  # of the processes that failed or were stopped


class Program:
    def __init__(
        self,
        options: RunOptions,
        target: Target,
        reaper: Reaper,
        record: Record,
        progress: Progress,
    ) -> None:
        self.options, self.reaper, self.record, self._progress = options, reaper, record, progress
        self._given = [read_user_probe(path) for path in options.probes]
        probes = [*built_in().values(), *self._given]
        pays = record.host.subnormal_cost >= PAYS_FOR_SUBNORMALS
        self.launch = Launch(target, options, probes, reads_subnormals=pays)
        self._inputs = Inputs(target.command) if options.verify else None
        self.isolation = Isolation(options, reaper, progress)
        self.python = Python()  # the one that did the work
        self.packages = Packages([], "")
        self.files: list[str] = []  # the user's, in the order that they ran
        self.loaded: list[str] = []  # the shared objects of that run
        self.reached: set[Place] = set()  # the lines that a traced run got to
        self.seconds = 0.0  # of the run in the record
        self.loop: Loop | None = None  # if the first run was cut off in one

    def close(self) -> None:
        if self._inputs:
            self._inputs.close()

    def run(self, launch: Launch, is_first: bool = False) -> Run:
        if self._inputs:
            self._inputs.rewind()
        with self.isolation.workspace() as workspace:
            workspace.edit(launch.files)
            outcome = execute(launch, workspace, self.reaper, self._progress)
            written = workspace.written()
        python = surroundings.main_python(outcome.journals, launch.target)
        run = Attribution(outcome, surroundings.packages_of(outcome.journals, python))
        if is_first:
            self._take_given_state(run)
        watch = watch_of(run, is_python=bool(launch.target.interpreter))
        watch = replace(watch, failures=workspace.in_reality(watch.failures, list[Failure]))
        stood = outcome.stood | {halt.pid: halt.frames for halt in outcome.halts}
        stacks = {f"process {pid}": shown(frames) for pid, frames in stood.items() if frames}
        stacks = workspace.in_reality(stacks, dict[str, list[str]])
        given_cpus = cpu_set(self.record.host.mask)
        changes = [] if launch.quiet else timeline(run, watch.processes, given_cpus)
        return Run(run, watch, changes, written, stacks)

    def observe(self, shown: bool = True, deadline: float | None = None) -> Run:
        """Make the first run, which the observer leaves as it is."""
        command = with_arguments(self.launch.target.command, self.options.first_values)
        target = dataclasses.replace(self.launch.target, command=command)
        launch = dataclasses.replace(self.launch, target=target, shown=shown, deadline=deadline)
        if self.options.cuts_long_jobs:
            launch = dataclasses.replace(launch, is_countable=self._is_countable)
        run = self.run(launch, is_first=True)
        self.loop = run.attribution.outcome.loop if run.watch.succeeded else None
        self.record.host.gpus = gpus.describe()
        self._keep(run)
        return run

    def edited(self, rewrites: list[tuple[str, Rewrite]]) -> dict[str, bytes]:
        """Return the files that a trial is to see, or raise ValueError to say why it cannot."""
        if not all(self.isolation.can_edit(path) for path, _ in rewrites):
            raise ValueError("it edits a line, and trials have no copy of that file")
        return edited_files(rewrites)

    def words(self) -> set[str]:
        """Return the words of the user's own files and command.

        A variable among them is a setting of the program's own, and to unset it changes its job.
        """
        files = filter(os.path.isfile, self.files)
        texts = [os_errors.read_text(file, "wrappers") for file in files]
        texts.append(wrappers.text_of(self.launch.target.command))
        texts += [self.options.load or "", self.options.check or ""]
        return set(re.findall(r"\w+", " ".join(texts)))

    def _is_countable(self, loop: Loop) -> bool:
        with contextlib.suppress(ValueError):
            return bool(self.edited([loop.counting]))
        return False

    def replace_first_run(self, traced: Run) -> None:
        """Put a traced run in the record, for its exact lines. The program's time stays."""
        record, first_lines, first_seconds = self.record, self.record.lines, self.seconds
        first_runtimes, first_program = record.environment.runtimes, record.program
        self._keep(traced)
        self.reached = {site.place for one in traced.attribution.journals for site in one.sites}
        self._add_runtimes(first_runtimes)  # a line that crashes is not looked at afterwards
        if self.seconds > _SLOWED_BY_TRACING * first_seconds + 1:
            record.lines = with_untraced_totals(record.lines, first_lines)
        assert record.program and first_program
        record.program.seconds, record.program.usage = first_program.seconds, first_program.usage

    def add_libraries_of(self, run: Run) -> None:
        """A run that gets further than the first may load more, and those may be at fault too."""
        known, target = self.record.environment, self.launch.target
        seen = surroundings.environment(run.attribution, run.watch, target, self._given)
        packages = [library for library in seen.libraries if library.module]
        known.libraries += [library for library in packages if not known.is_native(library.name)]
        known.requirements = seen.requirements | known.requirements
        self._add_runtimes(seen.runtimes)

    def _add_runtimes(self, runtimes: list[Runtime]) -> None:
        known = self.record.environment.runtimes
        paths = {runtime.path for runtime in known}
        known += [runtime for runtime in runtimes if runtime.path not in paths]

    def _take_given_state(self, run: Attribution) -> None:
        """What a wrapper does, with `taskset` or `export`, is the user's choice."""
        starts = [journal.start for journal in surroundings.first_pythons(run.journals)]
        host, ours = self.record.host, user_variables()
        host.mask = cpu_list(cpu for start in starts for cpu in start.mask) or host.mask
        for given in [start.python.variables for start in starts if start.python]:
            for name in [*given, *runtime_variables(ours)]:
                if given.get(name) != ours.get(name):
                    self.launch.wrappers[name] = given.get(name)

    def _described(self, run: Run) -> costs.Program:
        outcome = run.attribution.outcome
        source = short_source(run.attribution, self.launch.target)
        command, cpus = self.options.first_command, self.record.host.thread_budget()
        is_long = run.watch.stopped == "loop"
        return costs.Program(
            command=command,
            usage=metrics_of(outcome, self.options),
            loop=location(self.loop.place) if self.loop else None,
            thread_arguments=thread_arguments.larger_than(cpus, run.attribution, command),
            option_calls=option_calls.in_source(run.attribution, self.launch.probes),
            minimises=self.options.minimises,
            pid=outcome.pid,
            exit_code=run.watch.exit_code,
            seconds=round(outcome.seconds, 3),
            stacks=run.stacks,
            objective=Objective("loop") if is_long else self.options.objective,
            load=self.options.load,
            check=self.options.check,
            options=self.options.words,
            source=list(source.values()),
            source_lines=list(source),
            sets=sorted(self.launch.wrappers),
        )

    def _keep(self, kept: Run) -> None:
        record, target = self.record, self.launch.target
        run, outcome = kept.attribution, kept.attribution.outcome
        self.python = surroundings.main_python(outcome.journals, target)
        self.packages = surroundings.packages_of(outcome.journals, self.python)
        self.files, self.seconds = list(run.files.values()), outcome.seconds
        self.loaded = loaded_files.paths_in(run)
        record.watch, record.changes = kept.watch, kept.changes
        record.processes_started = len(run.journals)
        record.program = self._described(kept)
        record.lines = lines(run)
        record.threads = summary.thread_table(outcome.watcher, run.pools, run.members)
        record.environment = surroundings.environment(run, kept.watch, target, self._given)
        if kept.watch.succeeded:
            hot_libraries.describe(record.environment, run, kept.watch, kept.changes, self.words())
        else:
            record.clashes = [one for name in run.imported for one in self.packages.clashes(name)]
        for halt in outcome.halts:
            if halt.no_stacks:
                os_errors.note("stacks", "", halt.no_stacks)
