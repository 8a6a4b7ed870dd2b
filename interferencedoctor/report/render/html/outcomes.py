"""Charts the runs of a failing program, as it is and with its cure."""

from ....engine.arms import trials_with
from ....model.report import Report
from ....model.trial import PROGRAM, Trial
from ....rules import failure_cures
from .markup import Markup, across, caption, lane, tag

_MOST_RUNS = 24


def _lane(label: str, trials: list[Trial]) -> Markup:
    failed = sum(bool(trial.failure) for trial in trials)
    boxes = []
    for place, trial in enumerate(trials[:_MOST_RUNS]):
        hint = tag("title", trial.failure.first_line if trial.failure else "it went well")
        left, width = across(place / _MOST_RUNS), across(0.8 / _MOST_RUNS)
        tone = "error" if trial.failure else "good"
        boxes.append(tag("rect", hint, x=left, width=width, y=2, height=18, class_=tone))
    return lane(f"{label}: {failed} of {len(trials)} failed", *boxes)


def chart(report: Report) -> list[Markup]:
    record = report.record
    cures = failure_cures.cures(record) if any(one.fails for one in report.findings) else []
    if not cures:
        return []
    arms = {"as it is": (), "with the cure": cures[0]}
    lanes = [_lane(name, trials_with(record.trials, PROGRAM, arm)) for name, arm in arms.items()]
    key = caption("A box is one run of the program: red if it failed, green if it went well.")
    return [tag("figure", key, *lanes, class_="cpus")]
