"""The environments that `bisect` tried."""

from ....model.bisection import Bisection, Mix
from ....model.report import Report
from ....words import count, listed
from ..document import Block, Limits, table
from ..text import line


def _described(bisection: Bisection, mix: Mix) -> str:
    kept = [move.name for move in bisection.moves if move.name not in mix.moved]
    release = f"; {'=='.join(mix.release)}" if mix.release else ""
    if not kept or not mix.moved:
        return ("the good side" if kept else "the bad side") + release
    return (
        f"all but {listed(kept, 3)}" if len(kept) < len(mix.moved) else listed(mix.moved, 3)
    ) + release


def _outcome(mix: Mix) -> str:
    if mix.refusal:
        return f"not installed: {line(mix.refusal, 120)}"
    if mix.pairs and not any(mix.failures):
        bad, own = (sum(each.figure or each.seconds for each in side) for side in zip(*mix.pairs))
        return f"{own / bad:.2f}x the bad side, in {count(len(mix.pairs), 'pair')}" if bad else ""
    return f"{listed(list(dict.fromkeys(each or 'well' for each in mix.failures)))}, in {count(len(mix.failures), 'run')}"


def mixes(report: Report, limits: Limits) -> list[Block]:
    bisection = report.bisection or Bisection()
    rows = [
        (str(number), _described(bisection, mix), _outcome(mix))
        for number, mix in enumerate(bisection.mixes, 1)
    ]
    return table((">Trial", "Moved to the bad side", "Result"), rows, 3 * limits.rows)
