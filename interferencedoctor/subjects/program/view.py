"""One run of a program as a `Watch`: its processes, its lines, and what their threads did."""

import re

from msgspec.structs import replace

from ...model.watch import CALLERS, Hit, Process, Share, Site, Watch
from ...rules.thresholds import SUSTAINED
from ...watch import summary
from ...words import cpu_list
from . import journal as written
from .attribution import Attribution, location
from .execution import Outcome
from .failures import failures, last_words

_MOST_SITES = 200
_ASKS_FOR_FORK = re.compile(r"""(get_context|set_start_method)\((method=)?["']fork["']""")


def _mask(*masks: str) -> str:
    return cpu_list(cpu for bits in masks for cpu in written.cpus_in(bits))


def queuing_line(
    run: Attribution, site: written.Site, sample: written.Sample, owner: str | None
) -> written.Place | None:
    """Return the last other line that called a library."""
    earlier = (place for library, place in sample.earlier if run.libraries.name(library) == owner)
    return next((place for place in earlier if place != site.place), None)


def hit_of(run: Attribution, pid: int, site: written.Site, sample: written.Sample) -> Hit:
    by_pool: dict[int, list[tuple[int, float, float, str]]] = {}
    for thread in sample.threads:
        by_pool.setdefault(run.members.get((pid, thread[0]), CALLERS), []).append(thread)
    awake = {run.members.get((pid, tid)) for tid in sample.awake}
    shares = []
    for pool, threads in by_pool.items():
        _, running, waiting, masks = zip(*threads)
        queued = pool in awake and bool(queuing_line(run, site, sample, run.pools[pool].owner))
        shares.append(
            Share(pool, round(sum(running), 7), round(sum(waiting), 7), _mask(*masks), queued)
        )
    return Hit(
        run.since_start(sample.at),
        sample.wall,
        *sample.caller,
        _mask(sample.mask),
        shares,
        sample.others,
    )


def _site(run: Attribution, pid: int, site: written.Site) -> Site:
    return Site(
        pid=pid,
        location=location(site.place),
        source=site.source,
        call=site.call,
        libraries=run.libraries.names(site.libraries),
        imports=site.imports,
        count=site.hits,
        estimated=site.estimated,
        sampled=not site.timed,
        opaque=site.opaque,
        in_loop=site.repeats and not site.timed,
        total=round(site.total, 7),
        first=(run.since_start(site.first_at), round(site.first, 7)),
        timings=[(run.since_start(at), took) for at, took in site.timings],
        hits=[hit_of(run, pid, site, sample) for sample in site.steady_samples],
    )


def _sites(run: Attribution) -> list[Site]:
    """Return the costliest lines, and the cheap ones that may show the user's thread counts."""
    ranked = [(journal.pid, site) for journal in run.journals for site in journal.sites]
    ranked.sort(key=lambda pair: -pair[1].total)
    settings = [pair for pair in ranked[_MOST_SITES:] if "thread" in pair[1].source.lower()]
    return [_site(run, pid, site) for pid, site in ranked[:_MOST_SITES] + settings[:_MOST_SITES]]


def _script(journal: written.Journal) -> str:
    places = [event.place for event in journal.all("file") if event.place]
    return location(places[0]).file if places and not journal.start.forked else ""


def _process(run: Attribution, journal: written.Journal) -> Process:
    start = journal.start
    has_worked = bool(journal.sites or journal.all("import"))
    process = Process(
        pid=start.pid,
        parent=start.parent,
        started=run.since_start(start.at),
        script=_script(journal),
        forked=start.forked,
        forked_by=start.name,
        lines="traced" if journal.whole else "lost",
        importing=journal.is_importing(run.outcome.watcher.began + run.outcome.seconds),
        dropped_events=len(journal.all("dropped")),
        outlived=start.pid in run.outcome.outlived and has_worked,
    )
    if run.outcome.quiet:
        return replace(process, lines="outside")
    if not start.place:
        return process
    forking_file = "".join(run.source_lines(start.place[0]))
    return replace(
        process,
        forked_at=location(start.place),
        fork_source=run.source_at(start.place),
        fork_named=bool(_ASKS_FOR_FORK.search(forking_file)),
    )


def _pythons_at_work(outcome: Outcome, is_python: bool) -> set[int]:
    pids = {outcome.pid} if is_python else set()
    for pid in outcome.watcher.pythons:
        life = outcome.watcher.lives.get((pid, pid))
        if pid == outcome.pid or (life and life.total.cpu > SUSTAINED):
            pids.add(pid)
    return pids


def _processes(run: Attribution, is_python: bool) -> list[Process]:
    """List the Pythons and the other busy programs. A quiet run's are seen only from outside."""
    processes = [_process(run, journal) for journal in run.journals]
    with_journal = {journal.pid for journal in run.journals}
    for pid in sorted(_pythons_at_work(run.outcome, is_python) - with_journal):
        processes.append(Process(pid=pid, lines="outside" if run.outcome.quiet else "unobserved"))
    for pid, name in run.programs.items():
        processes.append(
            Process(pid=pid, parent=run.outcome.watcher.programs[pid][0], program=name)
        )
    return processes


def ending(outcome: Outcome) -> Watch:
    """Return a `Watch` that tells only how the run ended."""
    client = outcome.client
    return Watch(
        exit_code=None if outcome.stopped else outcome.exit_code,
        stopped=outcome.stopped,
        load_code=client.exit_code if client and outcome.stopped == "served" else None,
        check_code=outcome.check_code,
        unserved=outcome.unserved,
    )


def watch_of(run: Attribution, is_python: bool) -> Watch:
    """Describe a run of any mode.

    `is_python` says that the command is an interpreter, so that it should have been observed
    however soon it ended.
    """
    watch = replace(
        ending(run.outcome),
        used=run.used,
        processes=_processes(run, is_python),
        pools=run.pools,
        windows=summary.windows(run.outcome.watcher, run.members),
        sites=_sites(run),
        code=run.code,
        failures=failures(run),
    )
    watch = summary.with_memory(watch, run.outcome.watcher)
    has_failed = not watch.succeeded and watch.stopped != "interrupt"
    return replace(watch, said=last_words(run.errors())) if has_failed else watch
