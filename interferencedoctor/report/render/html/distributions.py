"""What a finding costs, one dot a call or a run: without its fixes, and with each."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....model.findings import Finding, Fix, Measurement, Runs
from ....words import duration, megabytes
from ..content import fixes
from ..text import line
from .markup import Markup, across, axis, lane, tag

MOST_DOTS = 80
MOST_WORKLOADS = 2
MOST_FIXES = 4
Series = tuple[str, str, Sequence[float]]  # a label, a tone and the values
# By metric: what a dot stands for, and how its value is written.
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "seconds": ("the time of one run", duration),
    "line": ("the mean time of the slowed line in one run", duration),
    "loop": ("the time of an iteration in one run", duration),
    "cpu": ("the CPU time of one run, or of an iteration of a long job", duration),
    "memory": ("the most memory that one run held", megabytes),
    "figure": ("the figure of --metric in one run", "{:.4g}".format),
}


@dataclass(frozen=True)
class Scale:
    """A chart's axis.

    It is linear from zero, so that twice as far is twice as slow, and logarithmic where stalls
    would flatten the rest.
    """

    low: float
    high: float
    write: Callable[[float], str] = duration

    @property
    def logarithmic(self) -> bool:
        return 0 < 20 * self.low < self.high

    def share(self, value: float) -> float:
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return value / self.high if self.high else 0

    def tick(self, share: float) -> str:
        value = self.high * share
        if self.logarithmic:
            value = self.low ** (1 - share) * self.high**share
        return self.write(value) if value else "0"


def _label(fix: Fix) -> str:
    return f"{line(fix.name, 32)} ({fixes.status_text(fix.status)})"


def _of_calls(measurement: Measurement, tried: Sequence[Fix]) -> Markup | None:
    series: list[Series] = [
        ("before", "quiet", measurement.before_samples),
        ("after", "error", measurement.after_samples),
        *((_label(fix), fixes.TONES[fix.status], fix.samples) for fix in tried),
    ]
    gist = measurement.workload
    if measurement.slowdown:
        gist += f" takes {measurement.slowdown.ratio:.1f}x as long"
    return _plot(gist, "one call", series, duration)


def _of_runs(fix: Fix, runs: Runs) -> Markup | None:
    series: list[Series] = [
        ("as it is", "error", runs.before),
        (_label(fix), fixes.TONES[fix.status], runs.after),
    ]
    dot, write = _MEASURES.get(runs.metric, _MEASURES["seconds"])
    before, after = (write(statistics.fmean(side or [0])) for side in (runs.before, runs.after))
    return _plot(f"{before} as it is, and {after} with the fix", dot, series, write)


def chart(finding: Finding) -> list[Markup]:
    """Plot a program's runs with each fix, or else the calls of a scan's first workloads.

    A scan tries its fixes on the workload that leads the finding, so they are drawn with the first.
    """
    plots = [_of_runs(fix, fix.runs) for fix in finding.fixes[:MOST_FIXES] if fix.runs]
    tried = [fix for fix in finding.fixes if fix.samples][:MOST_FIXES]
    for index, measurement in enumerate(finding.measurements[:MOST_WORKLOADS]):
        if measurement.before_samples and measurement.after_samples:
            plots.append(_of_calls(measurement, [] if index else tried))
    return [plot for plot in plots if plot]


def _plot(
    gist: str, dot: str, series: list[Series], write: Callable[[float], str]
) -> Markup | None:
    series = [
        (label, tone, kept) for label, tone, samples in series if (kept := _drawable(samples))
    ]
    if not series:
        return None
    everything = [value for *_, samples in series for value in samples]
    scale = Scale(min(everything), max(everything), write)
    key = f"A dot is {dot}, and the bar is their mean."
    if scale.logarithmic:
        key += " The scale is logarithmic."
    return tag(
        "figure",
        tag("p", tag("b", f"{gist}."), Markup(" "), key, class_="caption"),
        *(lane(label, *_dots(samples, scale), kind=tone) for label, tone, samples in series),
        axis([(share, scale.tick(share)) for share in (0, 0.5, 1)]),
    )


def _drawable(samples: Sequence[float]) -> list[float]:
    return sorted(ms for ms in samples if 0 <= ms < math.inf)


def _dots(samples: Sequence[float], scale: Scale) -> list[Markup]:
    shown = min(len(samples), MOST_DOTS)
    spread = (samples[index * (len(samples) - 1) // max(shown - 1, 1)] for index in range(shown))
    dots = [
        tag("circle", cx=across(scale.share(ms)), cy=6 + index * 7 % 11, r=2)
        for index, ms in enumerate(spread)
    ]
    # A median would hide the stalls that make a workload slow.
    mean = sum(ms / len(samples) for ms in samples)
    middle = across(scale.share(mean))
    return [
        *dots,
        tag("line", tag("title", f"mean {scale.write(mean)}"), x1=middle, x2=middle, y1=1, y2=21),
    ]
