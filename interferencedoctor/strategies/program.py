"""The subject of `run --verify`: the user's program, run again with and without the remedies."""

import random
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..engine import stats
from ..model.base import Location
from ..model.findings import Finding
from ..model.record import Record, Round, Trial
from ..model.scenario import Remedy
from ..model.timing import Block, Pair
from ..model.tuning import Yardstick
from ..model.watch import Site, Watch
from ..rules.gains import cost
from ..rules.mechanisms import MECHANISMS
from ..rules.thresholds import REPEATED, STARVED
from ..subjects.program.program import Rerun

_BLOCK = 8  # hits
_KEPT_SITES, _KEPT_HITS, _KEPT_WINDOWS = 40, 18, 40


def _thinned(watch: Watch) -> Watch:
    """Enough of a run for the rules to be applied to it again."""
    sites = [
        replace(
            site,
            hits=site.hits[:: 1 + len(site.hits) // _KEPT_HITS],
            timings=site.timings[:: 1 + len(site.timings) // _KEPT_HITS],
        )
        for site in watch.sites[:_KEPT_SITES]
    ]
    return replace(
        watch, sites=sites, windows=watch.windows[:: 1 + len(watch.windows) // _KEPT_WINDOWS]
    )


def _only_waits(site: Site) -> bool:
    shares = [(hit.running + hit.waiting) / hit.seconds for hit in site.hits if hit.seconds]
    return not site.libraries and bool(shares) and stats.percentile(shares, 0.5) < STARVED


def _lines(run: Rerun) -> dict[Location, list[Site]]:
    """Those that do the program's work: not imports, and not sleeps."""
    lines: dict[Location, list[Site]] = {}
    for site in run.watch.sites:
        if not site.imports and not _only_waits(site):
            lines.setdefault(site.location, []).append(site)
    return lines


def _hits(sites: list[Site]) -> int:
    return sum(site.count for site in sites)


def _is_sampled(sites: list[Site]) -> bool:
    return all(site.sampled for site in sites)


def _total_ms(sites: list[Site]) -> float:
    return 1000 * sum(site.total for site in sites)


def _hit_ms(sites: list[Site]) -> float:
    return 1000 * sum(site.steady * site.count for site in sites) / _hits(sites)


def _pace(before: dict[Location, list[Site]], after: dict[Location, list[Site]]) -> float:
    """How many times as much work the second run did, going by its costliest repeated call of a library."""
    calls = (
        where for where, sites in before.items() if sites[0].library and _hits(sites) >= REPEATED
    )
    anchor = next(
        (where for where in calls if where in after and not _is_sampled(before[where])), None
    )
    return _hits(after[anchor]) / _hits(before[anchor]) if anchor else 1


def _cost_ms(sites: list[Site], plain: list[Site], pace: float) -> float:
    """For as much work as the plain run did. The hits of hot plain Python, and of sampled lines, are not known."""
    is_hot = not plain[0].library and any(site.estimated for site in [*plain, *sites])
    if is_hot or _is_sampled(plain) or _is_sampled(sites):
        return _total_ms(sites) / pace
    return _hit_ms(sites) * _hits(plain)


def _work(plain: Rerun, fixed: Rerun, counts: Callable[[list[Site]], bool]) -> Pair | None:
    """Some lines, compared hit for hit, so that a loop may end by count or by the clock."""
    before, after = _lines(plain), _lines(fixed)
    shared = [where for where in before if where in after and counts(before[where])]
    without = sum(_cost_ms(before[where], before[where], 1) for where in shared)
    with_it = sum(_cost_ms(after[where], before[where], _pace(before, after)) for where in shared)
    return _pair(without, with_it) if without and with_it else None


def _pair(without: float, with_it: float) -> Pair:
    return Pair([Block([float(f"{without:.6g}")])], [Block([float(f"{with_it:.6g}")])])


def _blocks(sites: list[Site]) -> list[Block]:
    """One line's hits, in turns like a scan's, so that its quieter half counts."""
    timings = [round(1000 * took, 4) for site in sites for _, took in site.timings]
    if len(timings) < 4 * _BLOCK:
        return [Block([round(_hit_ms(sites), 4)])]
    return [Block(timings[start : start + _BLOCK]) for start in range(0, len(timings), _BLOCK)]


def _timed(
    round: Round, finding: Finding, plain: Rerun, fixed: Rerun, yardstick: Yardstick | None
) -> Round:
    if yardstick and plain.watch.succeeded:
        round = replace(round, readings=(plain.reading, fixed.reading))
    if yardstick and (yardstick.client or yardstick.metric):
        costs = [1000 * cost(reading, yardstick) for reading in round.readings or ()]
        pair = _pair(*costs) if costs and all(costs) else Pair([], [])
        return replace(round, treatment=pair.control, fixed=pair.treatment)
    where = finding.measurements[0].location
    before, after = (_lines(run).get(where) if where else None for run in (plain, fixed))
    if where and not (before and after):  # its start-up would say nothing about the fault
        return round
    clock = _pair(1000 * plain.reading.seconds, 1000 * fixed.reading.seconds)
    whole = (
        _work(plain, fixed, lambda sites: _hits(sites) >= REPEATED)
        or _work(plain, fixed, bool)
        or clock
    )
    if MECHANISMS[
        finding.mechanism
    ].budget:  # throttling or crowding stalls whichever line is running
        return replace(round, treatment=whole.control, fixed=whole.treatment)
    culprit = _work(
        plain, fixed, lambda sites: sites[0].library == finding.culprit and _hits(sites) > 1
    )
    victim = whole
    if before and after and (_is_sampled(before) or _is_sampled(after)):
        victim = _pair(_total_ms(before), _total_ms(after))
    elif before and after:
        victim = Pair(_blocks(before), _blocks(after))
    return replace(
        round, treatment=victim.control, fixed=victim.treatment, culprit=culprit, whole=whole
    )


def _round(run: Rerun) -> Round:
    changes = [
        change for change in run.changes if change.kind not in ("threads", "variable", "signal")
    ]
    return Round(fate=run.fate, changes=changes, watch=_thinned(run.watch))


class Reruns:
    def __init__(
        self, run_again: Callable[[Sequence[Remedy], Sequence[Remedy]], Rerun], record: Record
    ) -> None:
        self._run_again, self._record = run_again, record
        self._order = random.Random(record.seed)

    @property
    def _yardstick(self) -> Yardstick | None:
        return self._record.program.yardstick if self._record.program else None

    def can_try(self, finding: Finding) -> bool:
        return not finding.fails  # that is for the triage

    def release(self, finding: Finding, trial: Trial) -> None: ...

    def add_round(self, finding: Finding, trials: list[Trial]) -> None:
        """A slowdown needs a plain run in each round."""
        arms = [trial.remedies for trial in trials] + ([[]] if finding.measurements else [])
        order = self._order.sample(range(len(arms)), len(arms))
        timed = [remedy for arm in arms for remedy in arm] if finding.measurements else []
        runs = {index: self._run_again(arms[index], timed) for index in order}
        for index, trial in enumerate(trials):
            round = _round(runs[index])
            if finding.measurements and not round.fate:
                round = _timed(round, finding, runs[len(trials)], runs[index], self._yardstick)
            trial.rounds.append(round)
