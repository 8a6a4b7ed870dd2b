"""Lines that ran with fewer CPUs or threads than they had before another library's step."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from ..measure.stats import THRESHOLD
from ..model.evidence import Conditions, Experiment, Verdict
from ..words import count, cpu_list, cpu_set
from .journal import Event, Journal, Sample, Site, cpus_in
from .story import Story, location, workload
from .watcher import SETTLED

# A victim's share of the work after the step, and the least time that is worth an error.
_SHARE = 0.05
_SECONDS = 0.03
_LEAST_CALL = 100e-6  # no pool splits a shorter call
_QUEUEING = 0.5  # CPUs' worth of threads that wait
_MOST_VICTIMS = 5
_SERIAL_BY_CHOICE = re.compile(r"set_?num_?threads\(\s*[01]\s*\)", re.IGNORECASE)


@dataclass(frozen=True)
class _Step:
    story: Story
    journal: Journal
    event: Event
    owner: str

    def later_work(self) -> Iterator[tuple[int, Site, list[Sample]]]:
        """The library lines that hold a real share of the time since the step, costliest first."""
        found = []
        for journal in self.story.heirs(self.journal, self.event.at):
            for site in journal.sites:
                samples = [sample for sample in site.steady_samples if sample.at > self.event.at]
                if samples and not site.imports and self.story.library(site):
                    found.append((site.total * len(samples) / len(site.steady_samples), journal.pid, site, samples))
        least = max(_SECONDS, _SHARE * sum(seconds for seconds, _, site, _ in found if site.hits > 1))
        for seconds, pid, site, samples in sorted(found, key=lambda each: -each[0]):
            if seconds >= least and site.steady >= _LEAST_CALL:
                yield pid, site, samples

    def experiment(
        self, site: Site, victim: str | None, before: Conditions, after: Conditions, harmed: bool
    ) -> Experiment:
        """Where the line ran on both sides of the step, its own timings have the last word."""
        earlier = [took for at, took in site.timings if at < self.event.at]
        later = [took for at, took in site.timings if at > self.event.at] or [site.steady]
        before_ms = 1000 * statistics.median(earlier) if len(earlier) >= 3 else None
        after_ms = 1000 * statistics.median(later)
        verdict: Verdict = "slower" if harmed and after_ms >= THRESHOLD * (before_ms or 0) else "clear"
        return Experiment(
            pattern="lasting",
            stage="observed",
            verdict=verdict,
            culprit=self.owner,
            victim=victim,
            workload=workload(site),
            trigger=self.story.label(self.event.step),
            before_ms=before_ms,
            after_ms=after_ms,
            before=before,
            after=after,
            location=location(self.event.step.place) if self.event.step.place else None,
            victim_location=location(site.place),
        )


def _would_spread(step: _Step, pid: int, library: str, narrow: frozenset[int]) -> bool:
    """Whether the library would have used more CPUs. One whose workers were there before the step still does."""
    story = step.story
    if any(story.library(site) == library and _SERIAL_BY_CHOICE.search(site.source) for site in story.sites):
        return False
    births = [birth for birth in story.births[pid] if birth.pool.owner == library]
    if any(birth.mask <= narrow for birth in births):
        return True
    if any(not birth.pool.at_import for birth in births):
        return False
    loads = (event for event in step.journal.all("objects") if event.at > step.event.at)
    sized_since = any(
        each.kind and story.libraries.name(each.path) == library for load in loads for each in load.objects
    )
    return sized_since or story.libraries.starts_threads(library)


def _pinned_lines(step: _Step) -> Iterator[Experiment]:
    narrow, before = cpu_set(step.event.after), Conditions(mask=cpu_list(cpu_set(step.event.before)))
    for pid, site, samples in step.later_work():
        pinned = [sample for sample in samples if cpus_in(sample.mask) <= narrow]
        others = [name for name in step.story.libraries.names(site.libraries)[:1] if name != step.owner]
        if not others or 2 * len(pinned) < len(samples) or not _would_spread(step, pid, others[0], narrow):
            continue
        outside = [
            any(
                cpus_in(bits) - narrow
                for tid, _, _, bits in sample.threads
                if (pool := step.story.pools.get((pid, tid)))
                and pool.owner == others[0]
                and _is_settled(step, pid, tid, sample)
            )
            for sample in pinned
        ]
        wall = sum(sample.wall for sample in pinned)
        computing = sum(sum(sample.caller) + sum(each[1] for each in sample.threads) for sample in pinned) > wall / 2
        waiting = sum(sample.caller[1] for sample in pinned) / wall
        after = Conditions(mask=cpu_list(narrow), waiting=round(min(waiting, 1), 3))
        yield step.experiment(site, others[0], before, after, computing and 2 * sum(outside) < len(outside))


def _is_settled(step: _Step, pid: int, tid: int, sample: Sample) -> bool:
    """A pool that a library starts as it loads spins for a moment, whether or not it is ever used."""
    birth = next(birth for birth in step.story.births[pid] if tid in birth.tids)
    return not birth.pool.at_import or sample.at > birth.at + SETTLED


def _queued_callers(step: _Step) -> Iterator[Experiment]:
    """The program's own workers inherit the mask too, and then queue for the CPUs in it."""
    narrow, story = cpu_set(step.event.after), step.story
    queued, callers = 0.0, 0
    for window in (each for each in story.outcome.watcher.windows if each.at > step.event.at):
        inside = [each for key, each in window.threads.items() if key not in story.pools and each.mask <= narrow]
        if len(inside) > len(narrow) and sum(each.wait for each in inside) > _QUEUEING * window.seconds:
            queued, callers = queued + window.seconds, max(callers, len(inside))
    heirs = [
        site for journal in story.heirs(step.journal, step.event.at)[1:] for site in journal.sites if site.hits > 1
    ]
    if queued >= 0.25 and heirs:
        site = max(heirs, key=lambda site: site.total)
        before, after = (Conditions(mask=cpu_list(cpu_set(mask))) for mask in (step.event.before, step.event.after))
        experiment = step.experiment(site, story.library(site), before, after, True)
        yield replace(experiment, workload=f"{workload(site)} in {count(callers, 'worker')}")


def _shrunk_lines(step: _Step) -> Iterator[Experiment]:
    victim = step.story.libraries.name(step.event.subject)
    before, after = (Conditions(threads=int(number or 0)) for number in (step.event.before, step.event.after))
    changes = (each for each in step.journal.all("change") if each.subject == step.event.subject)
    if victim and victim != step.owner and [*changes][-1].after == step.event.after:
        for _, site, _ in step.later_work():
            if step.story.library(site) == victim:
                yield step.experiment(site, victim, before, after, True)


def confined(story: Story) -> list[Experiment]:
    found: dict[object, Experiment] = {}
    for journal in story.journals:
        for event in journal.all("change"):
            owner = story.owner(event.step)
            if not owner or event.kind not in ("mask", "count"):
                continue
            step, experiments = _Step(story, journal, event, owner), []
            if event.kind == "mask" and len(cpu_set(event.after)) < len(cpu_set(event.before)):
                experiments = [*_pinned_lines(step)] or [*_queued_callers(step)]
            elif event.kind == "count" and int(event.after or 0) < int(event.before or 0):
                experiments = [*_shrunk_lines(step)]
            for experiment in experiments[:_MOST_VICTIMS]:
                found.setdefault((owner, event.kind, experiment.victim_location), experiment)
    return list(found.values())
