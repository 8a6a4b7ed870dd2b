"""Charts when each line changed the process. A change lasts, so its bar runs to the end."""

from ....model.report import Report
from ....words import duration
from ..content.program import events, place, telling
from ..text import joined, line
from .markup import Markup, across, axis, caption, lane, tag

MOST_EVENTS = 24


def chart(report: Report) -> list[Markup]:
    timed = telling([event for event in events(report) if event.at is not None], MOST_EVENTS)
    seconds = report.program.seconds if report.program else 0
    end = max([seconds, *(event.at or 0 for event in timed)])
    if not timed or end <= 0:
        return []
    # Of several findings at one line, the highest ranked gives the colour.
    blamed = {
        finding.location: finding.severity
        for finding in reversed(report.findings)
        if finding.location
    }
    rows = []
    for event in timed:
        share = (event.at or 0) / end
        tone: str = "quiet"
        if event.location and not event.routine:
            tone = blamed.get(event.location, "quiet")
        bar = tag(
            "rect",
            tag("title", event.words),
            x=across(share),
            width=across(1 - share),
            y=8,
            height=6,
        )
        label = joined(place(event.location), line(event.step, 40), by=" ")
        rows.append(lane(label, bar, tag("circle", cx=across(share), cy=11, r=5), kind=tone))
    ticks = axis([(0, "start"), *((share, duration(1000 * end * share)) for share in (0.5, 1))])
    key = caption(
        "A dot is a step that changed the process; it is coloured where it triggered a finding."
    )
    return [tag("figure", *rows, ticks, key, class_="timeline")]
