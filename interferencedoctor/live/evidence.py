"""Turns one run of a program into a record."""

from __future__ import annotations

import signal

from msgspec.structs import replace

from ..diagnose import findings
from ..host.interpreter import Interpreter
from ..host.machine import platform_gaps
from ..host.stacks import shown
from ..model.base import Gap
from ..model.costs import Program
from ..model.evidence import Experiment
from ..model.report import Record
from ..model.scenario import Fix
from ..remedies import candidates
from ..words import cpu_set
from . import crowding
from .confined import confined
from .execution import Outcome
from .failures import failures, fate
from .libraries import Libraries
from .lines import lines
from .spinning import spinning
from .story import Story, location, workload
from .table import thread_table
from .timeline import timeline


def ending(outcome: Outcome) -> str:
    stops = {"duration": "stopped by --duration", "hang": "stopped because it hung", "interrupt": "interrupted"}
    if outcome.stopped:
        return stops[outcome.stopped]
    if outcome.exit_code < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-outcome.exit_code, f'signal {-outcome.exit_code}')}"
    return f"exited with code {outcome.exit_code}"


def _at_line(story: Story, experiment: Experiment) -> Experiment:
    """Names the line that keeps the pool at work: its owner's costliest, or else the costliest of all."""
    seconds: dict[object, float] = {}
    sites = [site for site in story.sites if story.library(site) and not site.imports and site.samples]
    for each in sites:
        seconds[each.place] = seconds.get(each.place, 0) + each.total
    own = [site for site in sites if story.library(site) == experiment.culprit]
    own = [site for site in own if seconds[site.place] >= 0.1 * max(seconds.values())]
    site = max(own or sites, key=lambda site: seconds[site.place], default=None)
    if not site:
        return experiment
    where = location(site.place)
    described = {"workload": workload(site), "trigger": site.source, "after_ms": site.steady * 1000}
    return replace(experiment, victim=story.library(site), location=where, victim_location=where, **described)


def _experiments(story: Story, record: Record) -> list[Experiment]:
    """A cause comes before its effects: throttled or crowded threads also wait behind other pools."""
    scene = crowding.Scene(record.host, story.outcome.watcher.windows, story.pools)
    narrowed = confined(story)
    crowded = [each for each in (crowding.throttled(scene), crowding.oversubscribed(scene)) if each]
    several_callers = any(each.pattern == "quota" or each.after.callers > 1 for each in crowded)
    spun = [] if several_callers else spinning(story)
    if spun or any(each.verdict == "slower" for each in narrowed):
        crowded = [each for each in crowded if each.pattern == "quota" or each.after.callers > 1]
    return [*narrowed, *(_at_line(story, each) for each in crowded), *spun]


def _gaps(story: Story) -> list[Gap]:
    outcome, gaps = story.outcome, platform_gaps()
    root = story.journal(outcome.pid)
    if not story.journals:
        gaps.append(Gap("the program's lines", "the interpreter ignored PYTHONPATH, through which they are observed"))
    elif root and not outcome.stopped and any(not event.traced for event in root.all("end")):
        gaps.append(Gap("the program's lines", "a debugger or a coverage tool took over the trace function", "warning"))
    if outcome.stopped == "interrupt":
        gaps.append(Gap("the rest of the program", "interrupted"))
    return gaps + [
        Gap("native stacks", reason, "note") for reason in {each.no_stacks for each in outcome.casualties} if reason
    ]


def unexplained_end(outcome: Outcome, record: Record) -> list[Gap]:
    """A failure that no library is blamed for leaves the rest of the program unseen."""
    if record.failures or outcome.succeeded or outcome.stopped == "interrupt":
        return []
    how = fate(outcome.casualties[0]) if outcome.casualties else f"The program {ending(outcome)}"
    return [Gap("the rest of the program", f"{how}, and no library is to blame for that")]


def untested_fixes(record: Record, libraries: Libraries) -> dict[str, list[Fix]]:
    probes = libraries.probes()
    return {each.id: candidates(each, record, probes) for each in findings(record) if each.severity != "note"}


def record_of(story: Story, blank: Record, interpreter: Interpreter, command: list[str]) -> Record:
    outcome, libraries = story.outcome, story.libraries
    record = replace(blank, command="run", processes_started=len(story.journals))
    record.program = Program(
        command=command,
        pid=outcome.pid,
        exit_code=None if outcome.stopped else outcome.exit_code,
        seconds=round(outcome.seconds, 3),
        ended=ending(outcome),
        stacks={f"process {each.pid}": shown(each.frames) for each in outcome.casualties if each.frames},
    )
    record.changes = timeline(story, cpu_set(record.host.mask))
    record.lines = lines(story)
    record.threads = thread_table(outcome.watcher, story.pools)
    record.experiments = _experiments(story, record)
    record.failures = failures(story)
    record.skipped = _gaps(story)
    used = [line.library for line in record.lines if line.library and line.native]
    record.environment = replace(
        interpreter.describe(),
        libraries=[libraries.describe(name) for name in dict.fromkeys([*libraries.loaded, *used])],
        runtimes=libraries.runtimes(),
        requirements=libraries.requirements(),
    )
    return record
