"""What a scan's clear timings and successful loads rule out, and no more."""

from collections.abc import Iterable, Iterator

from ..interventions.variants import describe
from ..model.findings import Experiment
from ..model.record import Record
from ..words import duration, listed
from . import confinement
from .diagnosis import Diagnosis
from .failures import failed_forks, failed_loads, with_other_variables

_USAGES = {
    ("alternating",): "No slowdown of {victims} by calls in alternation with {culprits}",
    ("workers", "threads"): "No loss from several workers in {culprits}",
    ("quota",): "No loss from the quota in {culprits}",
}


def _worst(experiments: list[Experiment]) -> str:
    return f"at most {max(timing.ratio for timing in experiments):.2f}x"


def _titles(record: Record, names: Iterable[str | None]) -> str:
    return listed([record.environment.title(name) for name in dict.fromkeys(names)])


def _of_groups(diagnosis: Diagnosis) -> Iterator[str]:
    screens = [
        timing
        for timing in diagnosis.experiments
        if timing.pattern == "lasting" and not timing.culprit
    ]
    doubted = {timing.victim for timing in screens if timing.verdict != "clear"}
    if clear := [timing for timing in screens if timing.victim not in doubted]:
        victims = _titles(diagnosis.record, (timing.victim for timing in clear))
        scope = "in either order"
        if any(change.kind == "mask" for change in diagnosis.record.changes):
            scope += ", pins aside"
        yield f"No lasting slowdown of {victims} from the others' steps, {scope}: {_worst(clear)}"


def _of_steps(diagnosis: Diagnosis) -> Iterator[str]:
    """What the steps of a library that was found guilty leave alone."""
    lasting = [timing for timing in diagnosis.experiments if timing.pattern == "lasting"]
    guilty = {timing.culprit for timing in lasting if timing.proved}
    spared: dict[str, list[Experiment]] = {}
    for experiment in lasting:
        if experiment.culprit in guilty and experiment.verdict == "clear":
            spared.setdefault(experiment.trigger, []).append(experiment)
    for trigger, clear in spared.items():
        workloads = listed(list(dict.fromkeys(timing.workload for timing in clear)), 4)
        yield f"{trigger} does not slow {workloads}: {_worst(clear)}"


def _of_usages(diagnosis: Diagnosis) -> Iterator[str]:
    for patterns, sentence in _USAGES.items():
        tried = [timing for timing in diagnosis.experiments if timing.pattern in patterns]
        doubted = {timing.culprit for timing in tried if timing.verdict != "clear"}
        if clear := [timing for timing in tried if timing.culprit not in doubted]:
            culprits = _titles(diagnosis.record, (timing.culprit for timing in clear))
            victims = "others" if diagnosis.record.thorough else "the likeliest victims"
            yield f"{sentence.format(culprits=culprits, victims=victims)}: {_worst(clear)}"


def _of_loads(record: Record) -> Iterator[str]:
    exited = [trial for trial in record.trials_for("exit") if len(trial.libraries) > 1]
    failed_together = any(len(trial.libraries) > 1 for trial, _ in failed_loads(record))
    if exited and "exit" in record.coverage.done and not failed_together:
        all_used = all(
            record.environment.library(name).has_workload for name in exited[0].libraries
        )
        steps = "import, first use or exit" if all_used else "import or exit"
        yield f"No failure, crash or hang at {steps}, in either order"
    submodules = [name for library in record.environment.libraries for name in library.submodules]
    if submodules and not failed_together:
        names = listed(submodules, 4)
        yield f"No failure at the import of these submodules with native code: {names}"
    forked = dict.fromkeys(trial.libraries[0] for trial in record.trials_for("fork"))
    if survivors := [name for name in forked if not failed_forks(record, name)]:
        yield f"A forked child can go on using {_titles(record, survivors)}"
    for trial in with_other_variables(record):
        if not trial.failure:
            setting = f"{_titles(record, trial.libraries)} with {describe(trial.interventions)}"
            yield f"{setting} works alone; set that variable to scan it in full"


def ruled_out(diagnosis: Diagnosis) -> list[str]:
    record, profile = diagnosis.record, diagnosis.record.profile
    if profile and profile.wall_ms and profile.wall_covers_all_runs:
        one = duration(profile.wall_ms)
        return [f"--wall matches all {profile.runs} runs together, so one run is taken as {one}"]
    if record.command != "scan":
        return list(confinement.ruled_out(record))
    return [
        *_of_groups(diagnosis),
        *_of_steps(diagnosis),
        *_of_usages(diagnosis),
        *_of_loads(record),
    ]
