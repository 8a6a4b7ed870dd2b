"""Charts where each pool's threads may run.

There is one row a pool, so that it reads the same with 2 CPUs and with 128.
"""

import math
from collections import Counter
from itertools import groupby

from ....model.report import Report
from ....words import count, cpu_list, cpu_set
from ..content.threads import Pool, pools
from ..document import first
from .markup import Markup, across, axis, caption, lane, tag

MOST_POOLS = 80
MOST_TICKS = 8
MOST_CELLS = 32  # beyond this, neighbouring CPUs that look alike are drawn as one bar


def chart(report: Report) -> list[Markup]:
    shown, rest = first(pools(report), MOST_POOLS)
    if not shown:
        return []
    given = cpu_set(report.host.mask)
    # Only CPUs that someone may use get a column, so a sparse mask leaves no wide gaps.
    cpus = sorted(given.union(*map(cpu_set, {mask for pool in shown for mask in pool.masks})))
    rows = []
    for process, own in groupby(shown, lambda pool: pool.process):
        rows.append(tag("h4", f"Process {process}" if process.isdigit() else process))
        rows += [
            lane(f"{pool.name} [{len(pool.threads)}]", *_bars(pool, cpus, given)) for pool in own
        ]
    columns = range(0, len(cpus), math.ceil(len(cpus) / MOST_TICKS) or 1)
    key = (
        "A column is a CPU, filled where the pool's threads may run; their number is in brackets. "
        "Blue: free to use every CPU given. "
        "Amber: confined to fewer. Red: outside the CPUs given."
    )
    if rest:
        key += f" Pools: {rest}."
    ticks = axis([((column + 0.5) / len(cpus), str(cpus[column])) for column in columns])
    return [tag("figure", *rows, ticks, caption(key), class_="cpus")]


def _bars(pool: Pool, cpus: list[int], given: frozenset[int]) -> list[Markup]:
    allowed: Counter[int] = Counter()
    confined: set[int] = set()
    for text, threads in Counter(thread.mask for thread in pool.threads).items():
        mask = cpu_set(text)
        allowed.update(dict.fromkeys(mask, threads))
        if not mask >= given:
            confined |= mask

    def look(column: int) -> tuple[str, int, int]:
        cpu = cpus[column]
        if not allowed[cpu]:
            tone = "empty"
        elif cpu not in given:
            tone = "error"
        elif cpu in confined:
            tone = "warning"
        else:
            tone = "note"
        return tone, allowed[cpu], column if len(cpus) <= MOST_CELLS else 0

    bars = []
    for (tone, threads, _), run in groupby(range(len(cpus)), look):
        columns = list(run)
        hint = tag(
            "title",
            f"CPU {cpu_list(cpus[column] for column in columns)}: {count(threads, 'thread')}",
        )
        left, width = across(columns[0] / len(cpus)), across(len(columns) / len(cpus))
        bars.append(tag("rect", hint, x=left, width=width, y=2, height=18, class_=tone))
    return bars
