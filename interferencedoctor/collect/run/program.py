"""The user's program: its first run, which fills the record, and further runs with remedies in place."""

import dataclasses
import re
from collections.abc import Sequence

from ...errors import UsageError
from ...host import gpus, refusals
from ...host.catalog import built_in, read_user_probe
from ...host.interpreter import user_variables
from ...host.packages import Packages
from ...host.stacks import shown
from ...judge.endings import trouble_of
from ...measure.reaper import Reaper
from ...model import costs
from ...model.observations import Change, Fate
from ...model.record import Record
from ...model.scenario import Remedy
from ...model.setting import runtime_variables
from ...model.tuning import Reading, Run
from ...model.watch import Watch
from ...progress import Progress
from ...words import cpu_list, cpu_set
from ..watch import summary
from . import surroundings
from .attribution import Attribution, place_of
from .changes import timeline
from .execution import Outcome, execute
from .inputs import Inputs
from .isolation import Isolation
from .journal import Python
from .launch import Launch
from .lines import lines
from .options import RunOptions
from .source import short_source
from .target import Target
from .view import ending, watch_of

# A fix can make a program run for ever: spawned workers that fail as they start are replaced without end.
_PATIENCE = 4
_KNOWN_HANG = 3.0  # seconds; once a program has hung, the next hang need not be waited out


@dataclasses.dataclass(frozen=True)
class Rerun:
    fate: Fate | None  # of the remedies' own code
    changes: list[Change]
    watch: Watch
    reading: Reading


def _figure(pattern: str, output: str) -> float | None:
    """The last that was printed. Commas between groups of three digits are dropped."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    text = next(filter(None, [*matches[-1].groups(), matches[-1][0]]), "") if matches else ""
    number = re.search(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.sub(r",(?=\d{3}\b)", "", text).replace(",", "."))
    return float(number[0]) if number and 0 < float(number[0]) < float("inf") else None


def _fate_of_code(outcome: Outcome) -> Fate | None:
    """A helper that runs in another environment may lack the library, and that is no matter."""
    raised = [event for journal in outcome.journals for event in journal.all("exception") if event.name == "fix"]
    if any(journal.all("fixed") for journal in outcome.journals):
        raised = [event for event in raised if not event.message.startswith("ModuleNotFoundError")]
    return Fate(kind="error", phase="code", message=raised[0].message) if raised else None


class Program:
    def __init__(self, options: RunOptions, target: Target, reaper: Reaper, record: Record, progress: Progress) -> None:
        self.options, self.reaper, self._record, self._progress = options, reaper, record, progress
        self._given = list(map(read_user_probe, options.probes))
        self._launch = Launch(target, options, [*built_in().values(), *self._given])
        self._inputs = Inputs(target.command) if options.verify else None
        self.isolation = Isolation(options, reaper, record, progress)
        self.python = Python()  # the one that did the work
        self.packages = Packages([], "")
        self.files: list[str] = []  # the user's, in the order that they ran
        self.seconds = 0.0  # of the first run

    def move_to(self, target: Target) -> None:
        """The same program, in another environment."""
        self._launch = dataclasses.replace(self._launch, target=target)

    def close(self) -> None:
        if self._inputs:
            self._inputs.close()

    def _execute(self, launch: Launch) -> Outcome:
        if self._inputs:
            self._inputs.rewind()
        with self.isolation.workspace() as workspace:
            return execute(launch, workspace, self.reaper, self._progress)

    def _attributed(self, outcome: Outcome) -> tuple[Attribution, Watch, list[Change]]:
        python = surroundings.main_python(outcome.journals, self._launch.target)
        run = Attribution(outcome, surroundings.packages_of(outcome.journals, python))
        watch = watch_of(run, is_python=bool(self._launch.target.interpreter))
        return run, watch, timeline(run, watch.processes, cpu_set(self._record.host.mask))

    def _reading(self, outcome: Outcome) -> Reading:
        seconds = outcome.client.seconds if outcome.client else outcome.seconds
        figure = _figure(self.options.metric, outcome.errors) if self.options.metric else None
        return Reading(round(seconds, 4), round(outcome.cpu, 3), figure)

    def _take_given_state(self, outcome: Outcome) -> None:
        """What a wrapper does, with `taskset` or `export`, is the user's choice."""
        first = [journal.start for journal in surroundings.first_pythons(outcome.journals)]
        host, ours = self._record.host, user_variables()
        host.mask = cpu_list(cpu for start in first for cpu in start.mask) or host.mask
        for variables in (start.python.variables for start in first if start.python):
            names = [*variables, *runtime_variables(ours)]
            self._launch.wrappers.update(
                {name: variables.get(name) for name in names if variables.get(name) != ours.get(name)}
            )

    def observe(self, show: bool = True) -> Outcome:
        record, target = self._record, self._launch.target
        outcome = self._execute(dataclasses.replace(self._launch, shown=show))
        self._take_given_state(outcome)
        record.host.gpus = gpus.describe()
        run, record.watch, record.changes = self._attributed(outcome)
        self.python = surroundings.main_python(outcome.journals, target)
        self.packages = surroundings.packages_of(outcome.journals, self.python)
        self.files, self.seconds = list(run.files.values()), outcome.seconds
        if outcome.stopped == "hang":
            impatient = dataclasses.replace(self.options, hang_after=min(self.options.hang_after, _KNOWN_HANG))
            self._launch = dataclasses.replace(self._launch, options=impatient)
        stacks = outcome.stood | {halt.pid: halt.frames for halt in outcome.halts}
        source = short_source(run, target)
        record.processes_started = len(run.journals)
        record.program = costs.Program(
            command=self.options.command,
            pid=outcome.pid,
            exit_code=record.watch.exit_code,
            seconds=round(outcome.seconds, 3),
            stacks={f"process {pid}": shown(frames) for pid, frames in stacks.items() if frames},
            yardstick=self.options.yardstick if self.options.has_yardstick else None,
            load=self.options.load,
            check=self.options.check,
            options=self.options.words,
            source=list(source.values()),
            source_lines=list(source),
            sets=sorted(self._launch.wrappers),
        )
        record.lines = lines(run)
        record.threads = summary.thread_table(outcome.watcher, run.pools, run.members)
        record.environment = surroundings.environment(run, record.watch, target, self._given)
        if not record.watch.succeeded:
            record.clashes = [clash for name in run.imported for clash in self.packages.clashes(name)]
        for halt in outcome.halts:
            if halt.no_stacks:
                refusals.note("stacks", "", halt.no_stacks)
        return outcome

    def observe_unseen(self) -> None:
        """For `tune`, which has nothing to compare with unless the program works as it is."""
        outcome, watch = self.observe(show=False), self._record.watch or Watch()
        if not watch.succeeded and watch.stopped != "interrupt":
            for line in outcome.errors.splitlines()[-20:]:
                self._progress.say(line)
        elif watch.succeeded and self.options.metric and self._reading(outcome).figure is None:
            raise UsageError(f"--metric finds no number above 0 in the output, which ends: {outcome.errors[-200:]!r}")

    def _with(self, remedies: Sequence[Remedy], **changes: float | None) -> Outcome:
        target, dropped = self._launch.target, [word for each in remedies for word in each.dropped]
        launch = dataclasses.replace(
            self._launch,
            target=dataclasses.replace(target, command=[word for word in target.command if word not in dropped]),
            postponed=[name for each in remedies for name in each.postponed],
            limit=_PATIENCE * self.seconds + 30,
            env={name: value for each in remedies for name, value in each.env.items()},
            first="\n".join(each.first for each in remedies if each.first),
            then=[(place_of(each.after_line), each.then) for each in remedies if each.then and each.after_line],
            **changes,  # type: ignore[arg-type]
        )
        outcome = self._execute(launch)
        if outcome.stopped == "interrupt":
            raise KeyboardInterrupt
        return outcome

    def run_again(self, remedies: Sequence[Remedy]) -> Rerun:
        if any(each.then and not each.after_line for each in remedies):
            fate = Fate(kind="error", phase="code", message="no line is known to put it after")
            return Rerun(fate, [], Watch(), Reading(0, 0))
        outcome = self._with(remedies)
        _, watch, changes = self._attributed(outcome)
        return Rerun(_fate_of_code(outcome), changes, watch, self._reading(outcome))

    def time(self, remedies: Sequence[Remedy], cutoff: float | None) -> Run:
        """A run that is not observed. It is stopped once the clock passes `cutoff`."""
        outcome = self._with(remedies, quiet=True, cutoff=cutoff)
        reading, fate = self._reading(outcome), _fate_of_code(outcome)
        if outcome.stopped == "outrun":
            return Run(reading=reading, cut_short=True)
        failure = trouble_of(ending(outcome)) or "; ".join(map(str, outcome.halts))
        if not failure and self.options.metric and reading.figure is None:
            failure = "--metric finds no number in its output"
        return Run(reading=reading, failure=f"its code fails here ({fate.message[:200]})" if fate else failure)
