"""The user's program as the subject of trials."""

import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence

from ...engine.budget import Budget
from ...engine.question import Question, Round
from ...errors import OutOfTime, UsageError
from ...interventions import Setup, Variant
from ...interventions.set_argument import with_arguments
from ...interventions.variants import setup_of
from ...model.base import Location
from ...model.trial import Mode, Trial
from ...model.watch import Watch
from ...progress import Progress
from ...rules.outcomes import shows_the_same
from . import loaded_files
from .attribution import location, place_of
from .launch import Launch
from .long_jobs import Loop
from .measures import metrics_of
from .program import Program, Run
from .target import Target
from .trials import cannot_apply, trial_of

# A fix can make a program run for ever, as when spawned workers fail and are replaced without end.
_PATIENCE, _PATIENCE_WITH_TRACING = 4, 10  # times the run in the record
_LEAST_PATIENCE = 30.0  # seconds
_KNOWN_HANG = 3.0  # seconds; once a program has hung, the next hang need not be waited out
_LEAST_FIRST_RUN = 5.0  # seconds, whatever the budget; less would show only start-up
_MOST_SHOWN_LINES = 20
_LONG_JOBS_SEARCH = 2  # runs, unless --budget or --vary is given; each pays for the start-up


def _duration_for_trials(watch: Watch, duration: float) -> float:
    """If start-up took most of --duration, count that from the start of the loop."""
    work = [site for site in watch.sites if not site.imports]
    loops = [site for site in work if site.is_repeated]
    if any(process.importing for process in watch.processes) or not loops:
        return 2 * duration
    ended, took = max(loops, key=lambda site: site.total).first
    start_up = max(ended - took, 0)
    return duration + start_up if start_up > duration / 2 else duration


def _with_links(setup: Setup, scratch: str) -> dict[str, str | None]:
    """Make a setup's links in the scratch folder, and return its variables pointed there."""
    env = dict(setup.env)
    for link, path in setup.links.items():
        folder, name = os.path.split(link)
        ours = tempfile.mkdtemp(dir=scratch)
        os.symlink(path, os.path.join(ours, name))
        env = {
            variable: value and value.replace(folder, ours, 1) for variable, value in env.items()
        }
    return env


class ProgramSubject:
    """Its first run fills the record, and so does its first traced one if that shows the same."""

    def __init__(self, program: Program, budget: Budget, progress: Progress, shown: bool) -> None:
        self._program, self._budget, self._progress, self._shown = program, budget, progress, shown
        self._options = program.options
        self._was_traced = False

    def prepare(self, question: Question, round: Round) -> None:
        """A program is started only for its own run."""

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        """Nothing of a run outlives it."""

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        for variant in round.variants:
            yield self.trial(question, round, variant, self._program.launch.target)

    def trial(self, question: Question, round: Round, variant: Variant, target: Target) -> Trial:
        record, setup = self._program.record, setup_of(variant)
        if not record.watch:
            return trial_of(self._first_run(), question, variant, round.mode, self._options)
        if any(not anchor.line for anchor, _ in setup.anchored):
            return cannot_apply(variant, round.mode, "no line is known to put it after")
        try:
            launch = self._launch(setup, round, target)
        except ValueError as reason:
            return cannot_apply(variant, round.mode, str(reason))
        run = self._program.run(launch)
        if run.watch.stopped == "interrupt":
            raise KeyboardInterrupt
        if run.watch.stopped == "budget":
            raise OutOfTime
        if round.mode == "traced" and not self._was_traced:
            self._take_traced_run(run)
        trial = trial_of(run, question, variant, round.mode, self._options)
        failure, known = trial.failure, question.failure
        if not trial.is_watched or not known or setup.packages:
            return trial
        if not failure:
            loaded = loaded_files.paths_in(run.attribution)
            trial.swaps = loaded_files.swaps(self._program.loaded, loaded, self._program.packages)
        elif not failure.is_same_as(known):
            self._program.add_libraries_of(run)
        return trial

    def _first_run(self) -> Run:
        run = self._program.observe(self._shown, max(self._budget.left, _LEAST_FIRST_RUN))
        options, stopped = self._options, run.watch.stopped
        if stopped == "hang":
            hang_after = min(options.hang_after, _KNOWN_HANG)
            self._options = dataclasses.replace(options, hang_after=hang_after)
        elif stopped == "duration" and options.duration and not run.watch.failures:
            duration = _duration_for_trials(run.watch, options.duration)
            self._options = dataclasses.replace(options, duration=duration)
        elif stopped == "loop" and self._program.loop:
            self._announce_long_job(self._program.loop)
        if self._program.record.command == "tune":
            self._check_that_it_can_be_tuned(run)
        return run

    def _announce_long_job(self, loop: Loop) -> None:
        self._progress.say(
            f"This is a long job, so it was stopped in its loop at {location(loop.place)}. "
            "Each trial is its start-up and a few seconds of that loop."
        )
        if self._options.budget is None and not self._options.vary:
            self._budget.search_runs = _LONG_JOBS_SEARCH

    def _check_that_it_can_be_tuned(self, run: Run) -> None:
        """Its output is hidden, so the user is shown what went wrong."""
        output = run.attribution.outcome.errors
        if not run.watch.succeeded and run.watch.stopped not in ("interrupt", "budget"):
            for line in output.splitlines()[-_MOST_SHOWN_LINES:]:
                self._progress.say(line)
        has_figure = metrics_of(run.attribution.outcome, self._options).figure is not None
        if run.watch.succeeded and self._options.metric and not has_figure:
            raise UsageError(
                f"--metric finds no number above 0 in the output, which ends: {output[-200:]!r}"
            )

    def _take_traced_run(self, run: Run) -> None:
        record, self._was_traced = self._program.record, True
        if shows_the_same(record, run.watch, run.changes):
            self._program.replace_first_run(run)
        elif record.program:
            record.program.untraceable = True

    def _repeats(self, line: Location) -> bool:
        sites = (self._program.record.watch or Watch()).sites
        own = [site for site in sites if site.location == line]
        return not own or any(site.in_loop or site.count > 1 for site in own)

    def _limit(self, mode: Mode) -> float:
        patience = _PATIENCE_WITH_TRACING if mode == "traced" else _PATIENCE
        return patience * self._program.seconds + _LEAST_PATIENCE

    def _launch(self, setup: Setup, round: Round, target: Target) -> Launch:
        """Raise ValueError if the setup's edits cannot be made."""
        loop = self._program.loop
        rewrites = [(place_of(edit.line)[0], edit.rewrite) for edit in setup.edits]
        if loop and round.mode == "unobserved":
            rewrites.append(loop.counting)
        command = [word for word in target.command if word not in setup.dropped]
        command = with_arguments(command, self._options.first_values | setup.arguments)
        lines = [(anchor.line, code) for anchor, code in setup.anchored if anchor.line]
        return dataclasses.replace(
            self._program.launch,
            target=dataclasses.replace(target, command=command),
            options=self._options,
            quiet=round.mode == "unobserved",
            traced=round.mode == "traced",
            limit=self._limit(round.mode),
            cutoff=round.cutoff,
            deadline=max(self._budget.left, 0) + self._program.seconds,
            env=_with_links(setup, self._program.reaper.folder),
            first=setup.first,
            then=[(place_of(line), code, self._repeats(line)) for line, code in lines],
            postponed=setup.postponed,
            files=self._program.edited(rewrites),
            loop=loop,
        )
