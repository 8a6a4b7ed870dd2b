"""A table of culprits by victims, with the worst slowdown seen for each pair."""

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
    if len(cells) < 2:  # the finding says as much
        return []
    worst_first = sorted(cells, key=lambda pair: _badness(cells[pair]))
    culprits, victims = (list(dict.fromkeys(side)) for side in zip(*worst_first))
    cut = max(len(culprits), len(victims)) > MOST_LIBRARIES
    culprits, victims = sorted(culprits[:MOST_LIBRARIES]), sorted(victims[:MOST_LIBRARIES])
    head = tag(
        "tr", tag("th", "culprit \\ victim"), *(tag("th", name, scope="col") for name in victims)
    )
    rows = []
    for culprit in culprits:
        row = [_cell(cells.get((culprit, victim))) for victim in victims]
        rows.append(tag("tr", tag("th", culprit, scope="row"), *row))
    key = (
        "The victim's time with the culprit, over its time without, for the worst workload. "
        "Clear: none of the timings made was slower. Blank: not timed."
    )
    if cut:
        key += f" Only the {MOST_LIBRARIES} worst libraries are shown."
    table = tag("table", head, *rows, class_="matrix")
    return [tag("div", table, class_="scroll"), caption(key)]


def _question(experiment: Experiment) -> tuple[object, ...]:
    return experiment.culprit, experiment.victim, experiment.pattern


def _cells(experiments: list[Experiment]) -> dict[tuple[str, str], Experiment]:
    """Return the worst experiment for each culprit and victim.

    A confirmation overrules its screen. A group that is clear clears each member; one that is not
    accuses none.
    """
    confirmed = {
        _question(experiment) for experiment in experiments if experiment.stage != "screen"
    }
    cells: dict[tuple[str, str], Experiment] = {}
    for experiment in experiments:
        is_suspicion = experiment.stage == "screen" and experiment.verdict != "clear"
        if is_suspicion and _question(experiment) in confirmed:
            continue
        for culprit in _accused(experiment):
            pair = culprit, experiment.victim or "the program"
            cells[pair] = min(cells.get(pair, experiment), experiment, key=_badness)
    return cells


def _accused(experiment: Experiment) -> list[str]:
    if experiment.culprit:
        return [experiment.culprit]
    if experiment.verdict == "clear":
        return experiment.suspects
    if experiment.stage == "screen":
        return []
    return [" + ".join(experiment.suspects) or "unknown"]


def _verdict(experiment: Experiment) -> str:
    """Return the verdict to show. A slowdown in one pair of processes is not proof."""
    if experiment.verdict == "slower" and not experiment.accuses:
        return "inconclusive"
    return experiment.verdict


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
    if slowdown:
        figure = tag("b", f"{slowdown.ratio:.1f}x")
    else:
        figure = tag("b", "affected" if verdict == "slower" else "?")
    if verdict == "inconclusive":
        return tag("td", figure, tag("small", "unconfirmed"), class_="quiet", title=hint)
    pattern = _PATTERNS.get(experiment.pattern, experiment.pattern)
    return tag(
        "td", figure, tag("small", pattern), class_="warning" if pattern else "error", title=hint
    )
