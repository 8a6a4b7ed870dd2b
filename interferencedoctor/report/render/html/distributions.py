"""A finding's latencies, one dot a call: before, after, and with each fix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....model.findings import Finding, Fix, Measurement
from ....words import duration
from ..content import fixes
from ..text import joined, line
from .markup import Markup, across, axis, caption, lane, tag

MOST_DOTS = 80
MOST_WORKLOADS = 2
MOST_FIXES = 4


@dataclass(frozen=True)
class Scale:
    """A chart's axis of time.

    It is linear from zero, so that twice as far is twice as slow, and logarithmic where stalls
    would flatten the rest.
    """

    low: float
    high: float

    @property
    def logarithmic(self) -> bool:
        return 0 < 20 * self.low < self.high

    def share(self, ms: float) -> float:
        if self.logarithmic:
            return (math.log(ms) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))
        return ms / self.high if self.high else 0

    def tick(self, share: float) -> str:
        ms = self.low ** (1 - share) * self.high**share if self.logarithmic else self.high * share
        return duration(ms) if ms else "0"


def chart(finding: Finding) -> list[Markup]:
    """Plot the finding's first workloads.

    Fixes are tried on the workload that leads the finding, so they are drawn with the first.
    """
    tried = [fix for fix in finding.fixes if fix.samples][:MOST_FIXES]
    plots = (
        _plot(measurement, [] if index else tried)
        for index, measurement in enumerate(finding.measurements[:MOST_WORKLOADS])
    )
    return [plot for plot in plots if plot]


def _plot(measurement: Measurement, tried: Sequence[Fix]) -> Markup | None:
    series = [
        ("before", "quiet", measurement.before_samples),
        ("after", "error", measurement.after_samples),
    ]
    series += [
        (
            f"{line(fix.name, 32)} ({fixes.status_text(fix.status)})",
            fixes.TONES[fix.status],
            fix.samples,
        )
        for fix in tried
    ]
    series = [
        (label, tone, kept) for label, tone, samples in series if (kept := _drawable(samples))
    ]
    if not series:
        return None
    scale = Scale(
        min(samples[0] for *_, samples in series), max(samples[-1] for *_, samples in series)
    )
    key = "a dot is a call, the bar is their mean"
    if scale.logarithmic:
        key += "; log scale"
    return tag(
        "figure",
        caption(joined(measurement.workload, key, by=": ")),
        *(lane(label, *_dots(samples, scale), kind=tone) for label, tone, samples in series),
        axis([(share, scale.tick(share)) for share in (0, 0.5, 1)]),
    )


def _drawable(samples: Sequence[float]) -> list[float]:
    return sorted(ms for ms in samples if 0 <= ms < math.inf)


def _dots(samples: list[float], scale: Scale) -> list[Markup]:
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
        tag("line", tag("title", f"mean {duration(mean)}"), x1=middle, x2=middle, y1=1, y2=21),
    ]
