"""Lists what a record leaves unknown. A report is clear only if no gap could hide an error."""

from collections.abc import Iterator

from ..engine.thresholds import NEGLIGIBLE, REPEATS, WORTH_CONFIRMING
from ..interventions.variants import describe
from ..model.base import Gap, Severity
from ..model.findings import VERBS, Experiment
from ..model.profile import Profile
from ..model.record import Record
from ..model.scenario import MOST_CALLERS, USAGE_PATTERNS
from ..model.watch import Watch
from ..words import count, duration, listed
from . import load, suspicions
from .checks import CAUSES, CHECKS
from .diagnosis import Diagnosis
from .failures import failed_forks, failed_loads, with_other_variables
from .mechanisms import MECHANISMS
from .outcomes import is_untraceable, program_failure, runs_as_it_is, trouble_of
from .thresholds import OBSERVER_SLOWS

_USAGES = {
    "alternating": "alternating calls",
    "workers": "several workers",
    "threads": "several threads",
}
_UNSEEN_LINES = {
    "displaced": "the program put the observer's trace function aside, and did not put it back",
    "unobserved": "the observer enters through PYTHONPATH, which it ignores or a wrapper replaces; "
    "add to that variable, as in PYTHONPATH=src:$PYTHONPATH",
    "lost": "the observer could not write all that it saw; "
    "is the disk full, or the size of files limited?",
}


def of_coverage(record: Record) -> Iterator[Gap]:
    coverage, census = record.coverage, record.census()
    has_fewer = any(census.get(kind, 0) < number for kind, number in coverage.counts.items())
    if not coverage.planned and not coverage.missed:
        yield Gap("everything", "the record does not say that anything was checked")
    elif has_fewer or not coverage.counts:
        yield Gap("part of the record", "it holds fewer observations than were made")
    for check in coverage.planned:
        if check not in coverage.done:
            reason = CAUSES[coverage.stopped] if coverage.stopped else "it did not run to its end"
            yield Gap(
                CHECKS.get(check, [check])[0], reason, "note" if check == "steps" else "error"
            )
    for miss in coverage.missed:
        if miss.cause == "shallow":  # those join the timings in doubt
            continue
        name, could_hide = CHECKS.get(miss.check, (miss.check, "error"))
        if miss.check == "platform" and record.command == "attach":
            could_hide = "error"  # it has nothing else to go by
        if miss.check == "in-workers" and record.workers:
            could_hide = "error"
        if miss.subject:
            name += f" ({record.environment.title(miss.subject)})"
        reason = ": ".join(filter(None, [CAUSES[miss.cause], miss.detail]))
        yield Gap(name, reason, could_hide)


def _of_scope(record: Record) -> Iterator[Gap]:
    named = [library for library in record.environment.libraries if not library.borrowed]
    only_imported = [library.title for library in named if not library.has_workload]
    if not named:
        yield Gap(
            "everything",
            "no known library is installed; name a module, or choose an environment with --python",
        )
    elif record.quick:
        yield Gap("timings, forks and fixes", "--quick reads state only")
    elif record.host.cpus < 2:
        reason = (
            "one usable CPU: nothing runs in parallel, so these cannot be measured; "
            "scan with two or more"
        )
        yield Gap("slowdowns from pinning, spinning and several workers", reason)
    if record.has_more_workers_than_tried:
        budget = count(record.host.thread_budget(record.workers or 1), "thread")
        reason = f"a scan runs at most {MOST_CALLERS}; see that each of yours has at most {budget}"
        yield Gap(f"{record.workers} workers at once", reason, "warning")
    if only_imported:
        reason = (
            "only imported: no probe knows a call to make. "
            "Give one with --probe, or `run` your own program"
        )
        could_hide: Severity = "error" if len(only_imported) == len(named) else "warning"
        yield Gap(f"first use, fork and workers of {listed(only_imported)}", reason, could_hide)


def _of_loads(diagnosis: Diagnosis) -> Iterator[Gap]:
    record, title = diagnosis.record, diagnosis.record.environment.title
    proved = [set(failure.libraries) for failure in diagnosis.failures if failure.context != "fork"]
    for alone in diagnosis.failures:
        if alone.context == "alone":
            reason = f"{alone.step} {alone.summary}, even alone: {alone.message}"
            yield Gap(title(alone.library), reason)
    for trial, failure in failed_loads(record):
        if not any(known <= set(trial.libraries) for known in proved):
            reason = f"{failure.step} {VERBS[failure.kind]}, but not every time: {failure.message}"
            yield Gap(f"{listed(trial.libraries)} in one process", reason)
            break
    for library in record.environment.libraries:
        failed = failed_forks(record, library.name)
        if 0 < len(failed) < REPEATS and failed[0].failure:
            reason = f"it fails, but not every time: {failed[0].failure.message}"
            yield Gap(f"forking after {library.title} has run", reason, "warning")
    for trial in with_other_variables(record):
        if trial.failure:
            setting = f"{title(trial.libraries[0])} with {describe(trial.interventions)}"
            yield Gap(setting, f"not available: {trial.failure.first_line}", "note")


def _settles(other: Experiment, doubt: Experiment) -> bool:
    """Tell whether another experiment leaves a doubt not worth naming.

    It does if it finds the culprit guilty, or pursues one of the group that is in doubt.
    """
    if doubt.culprit is None:
        pursued = other.stage == "confirm" or other.verdict == "slower"
        is_alike = (other.pattern, other.victim) == (doubt.pattern, doubt.victim)
        return bool(other.culprit) and pursued and is_alike
    patterns = {other.pattern, doubt.pattern}
    is_alike = len(patterns) == 1 or patterns == {"workers", "threads"}
    return other.accuses and other.culprit == doubt.culprit and is_alike


def _could_hide_an_error(record: Record, doubt: Experiment) -> bool:
    if doubt.pattern == "workers" and record.workers:
        return doubt.blurred or doubt.ratio >= WORTH_CONFIRMING
    may_be_hidden = doubt.blurred and doubt.pattern == "alternating"
    return doubt.pattern not in USAGE_PATTERNS or may_be_hidden


def _of_timings(diagnosis: Diagnosis) -> Iterator[Gap]:
    record, title = diagnosis.record, diagnosis.record.environment.title
    staged = [timing for timing in diagnosis.experiments if timing.stage != "observed"]
    unsettled = [
        ("workers", miss.subject) for miss in record.coverage.missed if miss.cause == "shallow"
    ]
    for doubt in staged:
        if doubt.verdict == "clear" or any(_settles(other, doubt) for other in staged):
            continue
        serious = _could_hide_an_error(record, doubt)
        if not serious and not record.thorough and doubt.stage == "screen":
            unsettled.append((doubt.pattern, doubt.culprit or ""))
            continue
        check = doubt.workload
        if doubt.culprit != doubt.victim:
            check += f" with {title(doubt.culprit) if doubt.culprit else 'the others'}"
        why = "neither confirmed nor ruled out"
        if doubt.blurred:
            why = "other processes kept the CPUs busy"
        reason = f"{doubt.slowdown or 'no samples'}: {why}"
        yield Gap(check, reason, "error" if serious else "warning")
    for pattern, usage in _USAGES.items():
        if titles := [title(name) for kind, name in dict.fromkeys(unsettled) if kind == pattern]:
            yield Gap(f"{usage} with {listed(titles)}", CAUSES["shallow"], "warning")


def _of_processes(watch: Watch) -> Iterator[Gap]:
    for state, reason in _UNSEEN_LINES.items():
        if unseen := sum(process.lines == state for process in watch.processes):
            yield Gap(f"the lines of {count(unseen, 'Python process')}", reason)
    if dropped := sum(process.dropped_events for process in watch.processes):
        yield Gap(
            f"{count(dropped, 'kind')} of event",
            "the observer had recorded as many as it keeps, or failed",
        )
    if outlived := sum(process.outlived for process in watch.processes):
        yield Gap(
            f"the rest of {count(outlived, 'process')}", "still running when the program had ended"
        )


def _of_observer(record: Record) -> Iterator[Gap]:
    """Say so if the observer makes a difference to a program that works."""
    observed, unobserved = runs_as_it_is(record, "observed"), runs_as_it_is(record, "unobserved")
    if program_failure(record):
        return
    if is_untraceable(record):
        reason = "tracing changes what this program does, so its lines are only sampled"
        yield Gap("the time of each call", reason, "note")
    is_long = record.watch and record.watch.stopped == "loop"  # then its trials are shorter
    if observed and unobserved and not record.bisection and not is_long:
        watched = min(trial.metrics.seconds for trial in observed)
        alone = max(trial.metrics.seconds for trial in unobserved)
        if max(watched, alone) > OBSERVER_SLOWS * min(watched, alone) + 1:
            times = f"{watched:.1f} s with the observer inside, and {alone:.1f} s without"
            yield Gap("the times of its lines", f"the program took {times}", "note")


def _of_run(diagnosis: Diagnosis, watch: Watch) -> Iterator[Gap]:
    """A failure that nothing explains leaves the rest of the program unseen."""
    if not watch.processes:
        yield Gap("everything", "the command started no Python, or none that reads PYTHONPATH")
    if diagnosis.record.command != "tune":  # `tune` needs only the clock
        yield from _of_processes(watch)
    if watch.stopped == "duration" and any(process.importing for process in watch.processes):
        yield Gap("the rest of the program", "it was still importing when --duration ended")
    if watch.stopped == "loop" and diagnosis.record.command == "run":
        reason = (
            "it is a long job, and was stopped in its steady loop. "
            "Plain `run` watches it to its end, and --duration says how long a run may take"
        )
        yield Gap("the rest of the program", reason)
    failure = program_failure(diagnosis.record)
    if diagnosis.record.command == "tune" and failure:
        trouble = trouble_of(watch) or f"the program failed in a trial ({failure.first_line})"
        yield Gap("settings", f"as it is, {trouble}; `run --verify` looks for the cause")
    yield from _of_observer(diagnosis.record)


def _of_attach(record: Record, watch: Watch) -> Iterator[Gap]:
    if watch.stopped == "vanished":
        yield Gap("the rest of the watch", "the process ended")
    elif not record.environment.libraries:
        yield Gap(
            "everything", "the process has loaded no native library, so there is nothing to examine"
        )
    elif not load.busy(watch) and watch.is_of_caller:
        reason = (
            "the process was waiting for the doctor, so only the state of its threads was read. "
            "`interference-doctor run --verify` times a notebook or a script"
        )
        yield Gap("slowdowns", reason)
    elif not load.busy(watch) and not watch.failures:
        yield Gap("slowdowns", "the process was idle; attach while it is at work")


def _of_profile(profile: Profile) -> Iterator[Gap]:
    for other in profile.other_tables:
        yield Gap(
            f"the {other} table",
            f"the file was read as {profile.format}; give each a file of its own",
            "note",
        )
    if profile.unread_count:
        shown = listed([repr(line) for line in profile.unread], 3)
        yield Gap(f"{count(profile.unread_count, 'row')} that could not be read", shown, "note")
    if not profile.rows:
        advice = (
            "; for RKNN, pass perf_debug=True to init_runtime" if "RKNN" in profile.format else ""
        )
        yield Gap(
            "time by layer",
            f"the file has a total and no rows{advice}",
            "note" if profile.wall_ms else "error",
        )
    for part in profile.parts:
        if part.use == "unexamined":
            yield Gap(part.name, "it is of another model; give each a file of its own", "note")
    if profile.wall_ms and profile.has_other_models:
        yield Gap(
            "rows against the clock",
            "the file holds several models, and --wall does not say which it timed",
        )
    elif not profile.clock:
        yield Gap("rows against the clock", "no --wall was given", "note")
    elif profile.accounted_ms > NEGLIGIBLE * profile.clock[1]:
        clock = f"the {duration(profile.clock[1])} of {profile.clock[0]}"
        sums = f"the rows take {duration(profile.accounted_ms)}, more than {clock}"
        yield Gap(
            "rows against the clock",
            f"{sums}: profiling slowed the run, or they time different things",
            "note",
        )


def gaps(diagnosis: Diagnosis) -> list[Gap]:
    record, watch = diagnosis.record, diagnosis.record.watch
    found = list(of_coverage(record))
    if record.profile:
        found += _of_profile(record.profile)
    elif watch and record.command != "attach":
        found += _of_run(diagnosis, watch)
    elif watch:
        found += _of_attach(record, watch)
    elif record.command == "scan":
        found += [*_of_scope(record), *_of_loads(diagnosis), *_of_timings(diagnosis)]
    if record.command != "tune":
        for finding in diagnosis.findings:
            evidence = diagnosis.evidence(finding.mechanism)
            found += MECHANISMS[finding.mechanism].gaps(finding, evidence)
    for suspicion in diagnosis.suspicions.values():
        found += suspicions.gaps(record, suspicion)
    return list(dict.fromkeys(found))
