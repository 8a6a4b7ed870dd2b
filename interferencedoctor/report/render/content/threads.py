"""Threads, grouped by the pool that they belong to."""

from dataclasses import dataclass

from ....model.observations import Thread
from ....model.report import Report
from ....words import cpu_list, cpu_set
from ..document import Block, Limits, Paragraph, table
from ..text import percent, short_mask


@dataclass(frozen=True)
class Pool:
    process: str
    name: str
    threads: list[Thread]

    @property
    def masks(self) -> list[str]:
        return list(dict.fromkeys(thread.mask for thread in self.threads))

    @property
    def cpus(self) -> str:
        reach = short_mask(cpu_list(cpu for mask in self.masks for cpu in cpu_set(mask)))
        return f"{reach} (split)" if len(self.masks) > 1 else reach


def pools(report: Report) -> list[Pool]:
    grouped: dict[str, dict[str, Pool]] = {}
    for thread in report.threads:
        own = grouped.setdefault(thread.process, {})
        own.setdefault(thread.pool, Pool(thread.process, thread.pool, [])).threads.append(thread)
    return [pool for own in grouped.values() for pool in own.values()]


def by_pool(report: Report, limits: Limits) -> list[Block]:
    """Tabulate the threads by pool.

    For a scan they are the threads of our own probes, which only a roomy format has use for.
    """
    if report.command != "attach" and not limits.roomy:
        return []
    headers = (
        "Process",
        "Pool",
        ">Threads",
        "CPUs",
        ">Busy",
        ">Waiting",
        ">Idle burn",
        ">Preempted",
    )
    blocks = table(headers, [_row(pool) for pool in pools(report)], 3 * limits.rows)
    if not blocks:
        return []
    key = "Sums over each pool's threads, as shares of one CPU; preempted counts forced switches."
    return [*blocks, Paragraph(key, "quiet")]


def _row(pool: Pool) -> tuple[str, ...]:
    burns = [thread.idle_burn for thread in pool.threads if thread.idle_burn is not None]
    return (
        pool.process,
        pool.name,
        str(len(pool.threads)),
        pool.cpus,
        percent(sum(thread.busy for thread in pool.threads)),
        percent(sum(thread.waiting for thread in pool.threads)),
        percent(sum(burns)) if burns else "",
        f"{sum(thread.forced_switches for thread in pool.threads):,}",
    )
