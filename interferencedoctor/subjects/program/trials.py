"""Turns one run of the program into the trial that the record keeps."""

from msgspec.structs import replace

from ...engine.question import Question
from ...interventions import Variant
from ...interventions.variants import setup_of
from ...model.failure import Failure
from ...model.trial import PROGRAM, Mode, Trial
from ...model.watch import Watch
from ...rules.outcomes import failure_of
from .attribution import location
from .execution import Outcome
from .measures import metrics_of, side_failures, work_of
from .options import RunOptions
from .program import Run

_KEPT_SITES, _KEPT_HITS, _KEPT_WINDOWS, _KEPT_CODE = 40, 18, 40, 20
_MINOR_CHANGES = ("threads", "variable", "signal")  # these matter only to a failure


def cannot_apply(variant: Variant, mode: Mode, reason: str) -> Trial:
    failure = Failure(kind="error", phase="code", message=reason)
    return Trial(subject=PROGRAM, interventions=variant, mode=mode, failure=failure)


def _thinned(watch: Watch, question: Question) -> Watch:
    """Keep enough of a run for the rules to be applied to it again."""
    line = question.objective.location
    sites = watch.sites[:_KEPT_SITES]
    sites += [site for site in watch.sites[_KEPT_SITES:] if site.location == line]
    for index, site in enumerate(sites):
        hits = site.hits[:: 1 + len(site.hits) // _KEPT_HITS]
        timings = site.timings[:: 1 + len(site.timings) // _KEPT_HITS]
        sites[index] = replace(site, hits=hits, timings=timings)
    windows = watch.windows[:: 1 + len(watch.windows) // _KEPT_WINDOWS]
    return replace(watch, sites=sites, windows=windows, code=watch.code[:_KEPT_CODE])


def _trouble_with_code(outcome: Outcome, variant: Variant) -> str:
    """Say why the variant's own code did not run, if it did not."""
    events = [event for journal in outcome.journals for event in journal.events]
    kinds = {event.event for event in events}
    raised = [
        event.message for event in events if (event.event, event.name) == ("exception", "fix")
    ]
    if "fixed" in kinds:  # a helper that runs in another environment may lack the library
        raised = [message for message in raised if not message.startswith("ModuleNotFoundError")]
    if raised:
        return raised[0]
    is_displaced = any(event.displaced for event in events)
    if is_displaced and setup_of(variant).anchored and "placed" not in kinds:
        return "it needs the trace function, and the program has its own"
    return ""


def _missed_line(run: Run, question: Question, variant: Variant) -> bool:
    """Only a traced run lists every line that it reached."""
    line = question.failure and question.failure.exact_location
    if not line or not any(intervention.may_skip_work for intervention in variant):
        return False
    sites = [site for journal in run.attribution.journals for site in journal.sites]
    return all(location(site.place) != line for site in sites)


def trial_of(
    run: Run, question: Question, variant: Variant, mode: Mode, options: RunOptions
) -> Trial:
    outcome = run.attribution.outcome
    if trouble := _trouble_with_code(outcome, variant):
        return cannot_apply(variant, mode, trouble)
    missed_line = mode == "traced" and _missed_line(run, question, variant)
    trial = Trial(
        subject=question.subject,
        interventions=variant,
        mode=mode,
        metrics=metrics_of(outcome, options),
        failure=failure_of(run.watch),
        side_failures=side_failures(run.attribution, run.watch.failures),
        cut_short=run.watch.stopped in ("outrun", "budget", "interrupt"),
        work=replace(work_of(outcome), files=run.files, missed_line=missed_line),
    )
    has_no_figure = options.metric and trial.metrics.figure is None
    if has_no_figure and mode == "unobserved" and not (trial.failure or trial.cut_short):
        trial.failure = Failure(kind="wrong", message="--metric finds no number in its output")
    if trial.is_watched:
        trial.watch = _thinned(run.watch, question)
        trial.changes = [
            one for one in run.changes if trial.failure or one.kind not in _MINOR_CHANGES
        ]
    elif run.watch.said:
        trial.watch = Watch(exit_code=run.watch.exit_code, said=run.watch.said)
    return trial
