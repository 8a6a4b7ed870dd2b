"""The user's program: its first run, which fills the record, and further runs with remedies in place."""

import dataclasses
from collections.abc import Sequence

from ...errors import UsageError
from ...inventory.catalog import built_in, read_user_probe
from ...inventory.packages import Packages
from ...model import costs
from ...model.failure import Failure
from ...model.host import runtime_variables
from ...model.observations import Change
from ...model.record import Record
from ...model.scenario import Remedy
from ...model.tuning import Reading, Run
from ...model.watch import Watch
from ...platforms import gpus, os_errors
from ...platforms.reaper import Reaper
from ...platforms.stacks import shown
from ...progress import Progress
from ...rules.endings import trouble_of
from ...rules.tracing import shows_the_same
from ...watch import summary
from ...words import cpu_list, cpu_set
from ..interpreter import user_variables
from . import surroundings
from .attribution import Attribution, place_of
from .changes import timeline
from .execution import Outcome, execute
from .inputs import Inputs
from .isolation import Isolation
from .journal import Python
from .launch import Launch
from .lines import lines, with_untraced_totals
from .measures import metrics_of
from .options import RunOptions
from .source import short_source
from .target import Target
from .view import ending, watch_of

# A fix can make a program run for ever: spawned workers that fail as they start are replaced without end.
_PATIENCE = 4
_PATIENCE_WITH_TRACING = 10
_SLOWED_BY_TRACING = (
    1.5  # times the first run; then the clock of a traced trial says little of the program
)
_KNOWN_HANG = 3.0  # seconds; once a program has hung, the next hang need not be waited out


@dataclasses.dataclass(frozen=True)
class Rerun:
    fate: Failure | None  # of the remedies' own code
    changes: list[Change]
    watch: Watch
    reading: Reading


def _fate_of_code(outcome: Outcome, remedies: Sequence[Remedy]) -> Failure | None:
    """A helper that runs in another environment may lack the library, and that is no matter."""
    raised = [
        event
        for journal in outcome.journals
        for event in journal.all("exception")
        if event.name == "fix"
    ]
    if any(journal.all("fixed") for journal in outcome.journals):
        raised = [event for event in raised if not event.message.startswith("ModuleNotFoundError")]
    if raised:
        return Failure(kind="error", phase="code", message=raised[0].message)
    is_displaced = any(
        event.displaced for journal in outcome.journals for event in journal.all("end")
    )
    if (
        is_displaced
        and any(remedy.then for remedy in remedies)
        and not any(run.all("placed") for run in outcome.journals)
    ):
        return Failure(
            kind="error",
            phase="code",
            message="it needs the trace function, and the program has its own",
        )
    return None


class Program:
    def __init__(
        self,
        options: RunOptions,
        target: Target,
        reaper: Reaper,
        record: Record,
        progress: Progress,
    ) -> None:
        self.options, self.reaper, self._record, self._progress = options, reaper, record, progress
        self._given = list(map(read_user_probe, options.probes))
        self._launch = Launch(target, options, [*built_in().values(), *self._given])
        self._inputs = Inputs(target.command) if options.verify else None
        self.isolation = Isolation(options, reaper, progress)
        self.python = Python()  # the one that did the work
        self.packages = Packages([], "")
        self.files: list[str] = []  # the user's, in the order that they ran
        self.seconds = 0.0  # of the run in the record
        self._is_traced = self._tracing_slows = False  # of the trials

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
        metrics = metrics_of(outcome, self.options)
        return Reading(metrics.seconds, metrics.cpu, metrics.figure)

    def _take_given_state(self, outcome: Outcome) -> None:
        """What a wrapper does, with `taskset` or `export`, is the user's choice."""
        first = [journal.start for journal in surroundings.first_pythons(outcome.journals)]
        host, ours = self._record.host, user_variables()
        host.mask = cpu_list(cpu for start in first for cpu in start.mask) or host.mask
        for variables in (start.python.variables for start in first if start.python):
            names = [*variables, *runtime_variables(ours)]
            self._launch.wrappers.update(
                {
                    name: variables.get(name)
                    for name in names
                    if variables.get(name) != ours.get(name)
                }
            )

    def observe(self, show: bool = True) -> Outcome:
        """Make the first run, which the observer leaves as it is."""
        outcome = self._execute(dataclasses.replace(self._launch, shown=show))
        self._take_given_state(outcome)
        self._record.host.gpus = gpus.describe()
        self._keep(*self._attributed(outcome))
        if outcome.stopped == "hang":
            impatient = dataclasses.replace(
                self.options, hang_after=min(self.options.hang_after, _KNOWN_HANG)
            )
            self._launch = dataclasses.replace(self._launch, options=impatient)
        return outcome

    def trace(self) -> None:
        """Make a traced trial, for exact lines, the time of each call and a crash's stack.

        It replaces the first run in the record only if it shows the same. Later trials are then traced too.
        """
        record, first = self._record, self._record.program
        if not record.watch or not first or not record.watch.processes:
            return
        self._progress.status("Running it again with its lines traced")
        outcome = self._with([], traced=True, limit=_PATIENCE_WITH_TRACING * self.seconds + 30)
        run, watch, changes = self._attributed(outcome)
        if not shows_the_same(record.watch, record.changes, watch, changes):
            first.untraceable = True
            return
        self._is_traced = True
        self._tracing_slows = outcome.seconds > _SLOWED_BY_TRACING * self.seconds + 1
        first_lines, seconds = record.lines, self.seconds
        self._keep(run, watch, changes)
        record.lines = (
            with_untraced_totals(record.lines, first_lines) if self._tracing_slows else record.lines
        )
        assert record.program
        record.program.seconds = round(seconds, 3)

    def _keep(self, run: Attribution, watch: Watch, changes: list[Change]) -> None:
        record, target, outcome = self._record, self._launch.target, run.outcome
        record.watch, record.changes = watch, changes
        self.python = surroundings.main_python(outcome.journals, target)
        self.packages = surroundings.packages_of(outcome.journals, self.python)
        self.files, self.seconds = list(run.files.values()), outcome.seconds
        stacks = outcome.stood | {halt.pid: halt.frames for halt in outcome.halts}
        source = short_source(run, target)
        record.processes_started = len(run.journals)
        record.program = costs.Program(
            command=self.options.command,
            pid=outcome.pid,
            exit_code=watch.exit_code,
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
        record.environment = surroundings.environment(run, watch, target, self._given)
        if not watch.succeeded:
            record.clashes = [
                clash for name in run.imported for clash in self.packages.clashes(name)
            ]
        for halt in outcome.halts:
            if halt.no_stacks:
                os_errors.note("stacks", "", halt.no_stacks)

    def observe_unseen(self) -> None:
        """For `tune`, which has nothing to compare with unless the program works as it is."""
        outcome, watch = self.observe(show=False), self._record.watch or Watch()
        if not watch.succeeded and watch.stopped != "interrupt":
            for line in outcome.errors.splitlines()[-20:]:
                self._progress.say(line)
        elif watch.succeeded and self.options.metric and self._reading(outcome).figure is None:
            raise UsageError(
                f"--metric finds no number above 0 in the output, which ends: {outcome.errors[-200:]!r}"
            )

    def _with(self, remedies: Sequence[Remedy], **changes: float | None) -> Outcome:
        target, dropped = self._launch.target, [word for each in remedies for word in each.dropped]
        launch = dataclasses.replace(
            self._launch,
            target=dataclasses.replace(
                target, command=[word for word in target.command if word not in dropped]
            ),
            postponed=[name for each in remedies for name in each.postponed],
            env={name: value for each in remedies for name, value in each.env.items()},
            first="\n".join(each.first for each in remedies if each.first),
            then=[
                (place_of(each.after_line), each.then, True)
                for each in remedies
                if each.then and each.after_line
            ],
            **{"limit": _PATIENCE * self.seconds + 30, **changes},  # type: ignore[arg-type]
        )
        outcome = self._execute(launch)
        if outcome.stopped == "interrupt":
            raise KeyboardInterrupt
        return outcome

    def run_again(self, remedies: Sequence[Remedy], beside: Sequence[Remedy] = ()) -> Rerun:
        """`beside` are the remedies of the runs that this one is compared with."""
        if obstacle := self._obstacle_to(remedies):
            return Rerun(
                Failure(kind="error", phase="code", message=obstacle), [], Watch(), Reading(0, 0)
            )
        outcome = self._with(remedies, traced=self._is_traced)
        _, watch, changes = self._attributed(outcome)
        reading = self._reading(outcome)
        if (
            self._tracing_slows
            and beside
            and watch.succeeded
            and not any(remedy.then for remedy in beside)
        ):
            reading = self.time(remedies, None).reading
        return Rerun(_fate_of_code(outcome, remedies), changes, watch, reading)

    def _obstacle_to(self, remedies: Sequence[Remedy]) -> str:
        """Why code that belongs after a line cannot be tried, if it cannot."""
        later = [remedy for remedy in remedies if remedy.then]
        if any(not remedy.after_line for remedy in later):
            return "no line is known to put it after"
        return (
            "it needs tracing, which changes this program" if later and not self._is_traced else ""
        )

    def time(self, remedies: Sequence[Remedy], cutoff: float | None) -> Run:
        """A run that is not observed. It is stopped once the clock passes `cutoff`."""
        outcome = self._with(remedies, quiet=True, cutoff=cutoff)
        reading, fate = self._reading(outcome), _fate_of_code(outcome, remedies)
        if outcome.stopped == "outrun":
            return Run(reading=reading, cut_short=True)
        failure = trouble_of(ending(outcome)) or "; ".join(map(str, outcome.halts))
        if not failure and self.options.metric and reading.figure is None:
            failure = "--metric finds no number in its output"
        return Run(
            reading=reading,
            failure=f"its code fails here ({fate.message[:200]})" if fate else failure,
        )
