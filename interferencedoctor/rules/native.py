"""Sums over the samples of native code, and over the lines that lead to it."""

from collections import defaultdict
from collections.abc import Iterable

from ..model.base import Location
from ..model.code import Activity, Code, by_function, time_in
from ..model.watch import Site, Watch
from .thresholds import HOLDS_MUCH, WORTH_SEARCHING


def doing(watch: Watch, *activities: Activity) -> list[Code]:
    return [code for code in watch.code if code.activity in activities]


def cpu_seconds(watch: Watch) -> float:
    return time_in(doing(watch, "work", "spin", "kernel"))


def _by_share(totals: dict[str | None, float]) -> list[str]:
    least = max(HOLDS_MUCH * sum(totals.values()), WORTH_SEARCHING)
    costliest_first = sorted(totals, key=lambda name: -totals[name])
    return [name for name in costliest_first if name and totals[name] >= least]


def holders(watch: Watch, pid: int | None = None) -> list[str]:
    """Return the libraries that hold much of the time, in their own code or in their calls."""
    in_code: dict[str | None, float] = defaultdict(float)
    in_calls: dict[str | None, float] = defaultdict(float)
    for code in doing(watch, "work"):
        if pid in (None, code.pid):
            in_code[code.library] += code.seconds
    for site in watch.sites:
        if pid in (None, site.pid) and not site.imports:
            in_calls[site.library] += site.total
    return list(dict.fromkeys(_by_share(in_code) + _by_share(in_calls)))


def costliest_line(sites: Iterable[Site]) -> Site | None:
    """Return the line that holds the most time over all processes, imports aside."""
    lines = [site for site in sites if not site.imports]
    totals: dict[Location, float] = defaultdict(float)
    for site in lines:
        totals[site.location] += site.total
    return max(lines, key=lambda site: totals[site.location], default=None)


def line_of(watch: Watch, library: str | None) -> Site | None:
    """Return the costliest line that calls a library, unless another holds far more of the time."""
    calls = [site for site in watch.sites if library and library in site.libraries]
    own = costliest_line(site for site in calls if site.is_repeated) or costliest_line(calls)
    top = costliest_line(site for site in watch.sites if site.library)
    return own if own and top and own.total >= HOLDS_MUCH * top.total else top


def overlap(first: Watch, second: Watch) -> float:
    """Return the share of their work that two runs did in the same functions."""
    shares = []
    for watch in first, second:
        work = doing(watch, "work")
        shares.append({name: spent / (time_in(work) or 1) for name, spent in by_function(work)})
    return sum(min(share, shares[1].get(name, 0)) for name, share in shares[0].items())
