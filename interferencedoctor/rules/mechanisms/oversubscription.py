"""Pools nested in threads or processes outnumber the CPUs."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from ...interventions import Variant
from ...interventions.variants import has_code, joined
from ...model.costs import ThreadArgument
from ...model.findings import Experiment, ExplainedFailure, Finding
from ...model.host import Host
from ...model.record import Record
from ...model.scenario import Pattern
from ...model.watch import Watch, Window
from ...words import count, listed
from .. import load, native, thread_arguments, wording
from ..knobs import Knobs, threadpool_limits
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect
from ..thresholds import CROWDED, CROWDED_BY_THREADS, OFTEN, SETTLED, WORTH_SEARCHING

NAME = "oversubscription"


def explains(experiment: Experiment, record: Record) -> bool:
    return experiment.pattern in ("workers", "threads")


def _workers(window: Window) -> int:
    return len({group.pid for group in load.helpers(window)})


def _fits_host(team: int, host: Host) -> bool:
    """Tell whether a team has a thread for each core of the host, where the mask allows fewer."""
    return team > host.cpus and team in (host.cores, host.online_cpus)


def _has_outsized_pool(window: Window, host: Host) -> bool:
    """Tell whether one pool alone is too large for the CPUs.

    An engine or a decoder has a thread for each CPU and a few more. Twice that is a wrong setting.
    """
    working: Counter[int] = Counter()
    for group in load.helpers(window):
        working[group.pool] += group.working
    team = 1 + max(working.values())
    return team >= 2 * max(2, host.cpus) or (_fits_host(team, host) and load.callers(window) == 1)


def crowding(record: Record) -> Experiment | None:
    """Return the crowd that a watched program shows, if any.

    Workers that outnumber the CPUs by themselves, with no pool at work, are the user's choice.
    """
    watch, cpus = record.watch or Watch(), record.host.cpus
    crowded = [
        window
        for window in watch.windows
        if load.helpers(window) and load.demand(window) >= CROWDED * cpus
    ]
    pattern: Pattern = "workers"
    windows = [window for window in crowded if _workers(window) > 1]
    callers, harmful = list(map(_workers, windows)), CROWDED
    if load.seconds(windows) < SETTLED:
        pattern = "threads"
        windows = [
            window
            for window in crowded
            if load.callers(window) > 1 or _has_outsized_pool(window, record.host)
        ]
        callers, harmful = [max(1, load.callers(window)) for window in windows], CROWDED_BY_THREADS
    if load.seconds(windows) < SETTLED:
        return None
    after = load.conditions(windows, statistics.mode(callers))
    often = load.seconds(windows) >= OFTEN * load.seconds(load.busy(watch, windows[0].at))
    harmed = often and after.demand >= harmful * cpus
    return load.crowd(record, pattern, windows, after, "slower" if harmed else "inconclusive")


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    """Look for a crowd. A pin explains its queue's waiting, and a spin that of one caller."""
    crowded = crowding(record)
    explained = any(seen.verdict == "slower" and seen.pattern != "quota" for seen in earlier)
    if not crowded or any(load.is_a_queue(record, seen) for seen in earlier):
        return []
    return [crowded] if crowded.after.callers > 1 or not explained else []


def _callers(record: Record, lead: Experiment) -> str:
    callers = lead.after.callers
    if lead.after.burners:
        return f"{count(callers, 'thread')} of {record.environment.title(lead.victim)}'s"
    return count(callers, "worker process" if lead.pattern == "workers" else "Python thread")


def _title(record: Record, lead: Experiment) -> str:
    culprit = wording.culprit_title(record, lead.culprit)
    if lead.after.burners:
        victim = record.environment.title(lead.victim)
        return f"{culprit}'s pool runs inside {victim}'s, and they outnumber the CPUs"
    if lead.after.callers == 1 and _fits_host(lead.after.working, record.host):
        cpus = count(record.host.cpus, "CPU")
        return f"{culprit}'s pool is sized for the host, not for the {cpus} that it may use"
    if lead.after.callers == 1 and _arguments_behind(record):
        return f"{culprit}'s pool is asked for more threads than there are CPUs"
    return f"{culprit}'s pools outnumber the CPUs in {_callers(record, lead)}"


def _arguments_behind(record: Record) -> list[ThreadArgument]:
    """Return the arguments that ask for about as many threads as a pool at work has."""
    watch = record.watch or Watch()
    sizes = {pool.size for pool in load.pools_at_work(watch, watch.windows)}
    arguments = thread_arguments.of_program(record)
    return [one for one in arguments if any(abs(one.value - size) <= 2 for size in sizes)]


def _refused(record: Record, failure: ExplainedFailure) -> Finding:
    culprit = next(iter(failure.libraries), None)
    who = record.environment.title(culprit) if culprit else "A pool"
    title = f"{who} starts more threads than the system allows, and the program {failure.summary}"
    finding = wording.of_one_failure(NAME, record, failure, culprit, title)
    finding.advice = ["Or raise the limit: `ulimit -u`, `ulimit -v`, or that of the container."]
    return finding


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    yield from (_refused(record, one) for one in evidence.failures if one.cause == "threads")
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        callers = _callers(record, lead)
        wanted = f"{lead.after.demand:.1f} of {count(record.host.cpus, 'CPU')}"
        finding.title = _title(record, lead)
        finding.evidence = [
            f"With {callers}, {count(lead.after.working, 'thread')} are busy, and want {wanted}"
        ]
        if record.workers and lead.pattern == "workers" and lead.proved:
            finding.severity = "error"  # the user has declared this deployment
        if finding.culprit and finding.suspects:
            culprit = record.environment.title(finding.culprit)
            others = listed(list(map(record.environment.title, finding.suspects)))
            finding.evidence.append(
                f"The workers spend most of their time in {culprit}, and the rest in {others}"
            )
        finding.evidence += wording.contention_evidence(lead.before, lead.after)
        finding.evidence.append(
            f"Thread budget: {record.host.thread_budget(lead.after.callers)} for each of {callers}"
        )
        for argument in _arguments_behind(record)[:1]:
            finding.evidence.insert(0, thread_arguments.described(record, argument))
            if argument.location:
                finding.location, finding.trigger = argument.location, ""
        if record.command == "scan" and not record.workers:
            finding.advice.append(
                "This concerns only a program with several workers; "
                "describe yours with --workers N."
            )
        if record.workers and record.has_more_workers_than_tried:
            budget = count(record.host.thread_budget(record.workers), "thread")
            finding.advice.append(
                f"The fixes are for {callers}. With your {record.workers}, give each {budget}."
            )
        yield finding


def budgets(
    finding: Finding, record: Record, threads: int, callers: Sequence[str | None] = ()
) -> Iterator[Variant]:
    """Yield the ways to keep the pools to `threads`, a limit on all of them first.

    Where several pools are at work, limiting one only hands the CPUs to the next. A pool whose
    threads are the `callers` of another keeps its size.
    """
    watch = record.watch or Watch()
    owners = [
        pool.owner for pool in load.pools_at_work(watch, watch.windows) if pool.owner not in callers
    ]
    names = list(dict.fromkeys(filter(None, [finding.culprit, *finding.suspects, *owners])))
    if finding.culprit and len(names) > 1:
        block: Variant = ()
        for name in names:
            limits = Knobs(record, [name]).thread_limits(threads)
            block = joined(block, next((one for one in limits if not has_code(one)), ()))
        yield block
    yield from Knobs.of(finding, record).thread_limits(threads)
    if record.watch:
        everyone = [library.name for library in record.environment.libraries]
        yield Knobs(record, everyone).runtime_limits(threads)


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record = evidence.record
    own = [crowd for crowd in evidence.slowed if crowd.culprit == finding.culprit]
    callers = max((crowd.after.callers for crowd in own), default=1)
    threads = record.host.thread_budget(callers)
    outer = [crowd.victim for crowd in evidence.slowed if crowd.after.burners]
    for argument in _arguments_behind(record):
        yield thread_arguments.lowered(argument, threads)
    yield from budgets(finding, record, threads, outer)
    if record.watch:
        yield Knobs.of(finding, record).hard_limit(threads)
    if Knobs.of(finding, record).runtimes:
        yield threadpool_limits(finding, record, str(threads))


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    """Threads that come and go with each call show no crowd, so the argument alone is a sign."""
    record, watch = evidence.record, evidence.record.watch or Watch()
    if evidence.slowed or load.seconds(load.busy(watch)) < WORTH_SEARCHING:
        return
    for argument in thread_arguments.of_program(record):
        title, name = thread_arguments.described(record, argument), argument.name.lstrip("-")
        culprit = next(iter(native.holders(watch)), None)
        finding = suspect(NAME, name, "time", title, [], culprit=culprit, site=None)
        finding.location = argument.location
        yield Suspicion(finding, [thread_arguments.lowered(argument, record.host.thread_budget())])


MECHANISM = Mechanism(
    name=NAME,
    order=50,
    budget=True,
    observe=observe,
    explains=explains,
    findings=findings,
    suspicions=suspicions,
    candidates=candidates,
)
