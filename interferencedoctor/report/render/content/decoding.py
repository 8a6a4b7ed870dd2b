"""What a scan's suspects do to the decoding of video and images, harmed or not."""

from ....model.findings import Experiment
from ....model.report import Report
from ....words import duration
from ..document import Block, Limits, table

_RESULTS = {"slower": "slower", "clear": "not slowed", "inconclusive": "could not tell"}


def _row(timing: Experiment, report: Report) -> tuple[str, ...]:
    return (
        timing.workload,
        report.environment.title(timing.culprit),
        duration(timing.before_ms or 0),
        duration(timing.after_ms or 0),
        _RESULTS[timing.verdict],
    )


def before_and_after(report: Report, limits: Limits) -> list[Block]:
    """Show the last timing of each workload with each suspect."""
    latest = {}
    for timing in report.experiments:
        if timing.decodes and timing.culprit and timing.pattern == "lasting" and timing.slowdown:
            latest[timing.culprit, timing.workload] = timing
    rows = [_row(timing, report) for timing in latest.values()]
    return table(("Call", "Suspect", ">Before", ">After", "Result"), rows, limits.rows)
