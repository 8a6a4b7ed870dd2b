"""Culprits by victims: the worst that each was seen to do to each."""

from ....model.findings import Experiment
from ....model.report import Report
from ..text import joined
from .markup import Markup, caption, tag

MOST_LIBRARIES = 30
_WORST_FIRST = ("slower", "inconclusive", "clear")
_PATTERNS = {
    "lasting": "",
    "alternating": "alternating",
    "workers": "in workers",
    "threads": "in threads",
}


def chart(report: Report) -> list[Markup]:
    cells = _cells(report.experiments)
    if not cells:
        return []
    worst_first = sorted(cells, key=lambda pair: _badness(cells[pair]))
    culprits, victims = (list(dict.fromkeys(side)) for side in zip(*worst_first))
    cut = max(len(culprits), len(victims)) > MOST_LIBRARIES
    culprits, victims = sorted(culprits[:MOST_LIBRARIES]), sorted(victims[:MOST_LIBRARIES])
    head = tag(
        "tr", tag("th", "culprit \\ victim"), *(tag("th", name, scope="col") for name in victims)
    )
    rows = (
        tag(
            "tr",
            tag("th", culprit, scope="row"),
            *(_cell(cells.get((culprit, victim))) for victim in victims),
        )
        for culprit in culprits
    )
    key = (
        "The victim's time with the culprit, over its time without, for the worst workload. "
        "Clear: none of the timings made was slower. Blank: not timed."
    )
    return [
        tag("div", tag("table", head, *rows, class_="matrix"), class_="scroll"),
        caption(
            joined(key, cut and f"Only the {MOST_LIBRARIES} worst libraries are shown.", by=" ")
        ),
    ]


def _cells(experiments: list[Experiment]) -> dict[tuple[str, str], Experiment]:
    """A confirmation overrules its screen. A group that is clear clears each member; one that is not accuses none."""
    confirmed = {
        (each.culprit, each.victim, each.pattern) for each in experiments if each.stage != "screen"
    }
    cells: dict[tuple[str, str], Experiment] = {}
    for each in experiments:
        if (
            each.stage == "screen"
            and each.verdict != "clear"
            and (each.culprit, each.victim, each.pattern) in confirmed
        ):
            continue
        for culprit in _accused(each):
            pair = culprit, each.victim or "the program"
            cells[pair] = min(cells.get(pair, each), each, key=_badness)
    return cells


def _accused(experiment: Experiment) -> list[str]:
    if experiment.culprit:
        return [experiment.culprit]
    if experiment.verdict == "clear":
        return experiment.suspects
    return [] if experiment.stage == "screen" else [" + ".join(experiment.suspects) or "unknown"]


def _verdict(experiment: Experiment) -> str:
    """One pair of processes is not proof."""
    return (
        "inconclusive"
        if experiment.verdict == "slower" and not experiment.accuses
        else experiment.verdict
    )


def _badness(experiment: Experiment) -> tuple[int, bool, float]:
    ratio = experiment.slowdown.ratio if experiment.slowdown else 0
    return _WORST_FIRST.index(_verdict(experiment)), experiment.pattern != "lasting", -ratio


def _cell(experiment: Experiment | None) -> Markup:
    if experiment is None:
        return tag("td")
    verdict, slowdown = _verdict(experiment), experiment.slowdown
    hint = joined(experiment.workload, slowdown, experiment.pattern, experiment.stage)
    if verdict == "clear":
        return tag("td", "clear", class_="good", title=hint)
    figure = tag(
        "b", f"{slowdown.ratio:.1f}x" if slowdown else "affected" if verdict == "slower" else "?"
    )
    if verdict == "inconclusive":
        return tag("td", figure, tag("small", "unconfirmed"), class_="quiet", title=hint)
    pattern = _PATTERNS.get(experiment.pattern, experiment.pattern)
    return tag(
        "td", figure, tag("small", pattern), class_="warning" if pattern else "error", title=hint
    )
