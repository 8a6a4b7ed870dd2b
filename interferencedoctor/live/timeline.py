"""Which line changed what, in the order that it happened."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..model.evidence import Change
from ..words import cpu_list, cpu_set
from .journal import Event, Journal, Step
from .story import Story, location

_MOST_CHANGES = 300
# Asking a library for just this change makes it the user's.
_ASKED_FOR = {"float": re.compile("denormal|fesetround|fesetenv"), "variable": re.compile(r"environ|putenv")}


def _change(story: Story, journal: Journal, at: float, step: Step, **fields: Any) -> Change:
    asked = _ASKED_FOR.get(fields["kind"])
    return Change(
        owner=None if asked and not step.chain and asked.search(step.source) else story.owner(step),
        step=story.label(step),
        chain=step.chain,
        location=location(step.place) if step.place else None,
        at=round(at - story.outcome.began, 3),
        pid=journal.pid,
        **fields,
    )


def _setting(story: Story, journal: Journal, event: Event, given: frozenset[int]) -> Change:
    fields = {"kind": event.kind, "subject": event.subject, "before": event.before, "after": event.after}
    if event.kind == "mask":
        fields |= {"before": cpu_list(cpu_set(event.before)), "after": cpu_list(cpu_set(event.after))}
        if not cpu_set(event.after) <= given:
            fields |= {"kind": "escape", "before": cpu_list(given)}
    elif event.kind == "count":
        fields["subject"] = story.libraries.name(event.subject) or event.subject
    return _change(story, journal, event.at, event.step, **fields)


def _of_process(story: Story, journal: Journal, given: frozenset[int]) -> Iterator[Change]:
    threads, lives = 1, story.outcome.watcher.lives
    for event in journal.events:
        if event.event == "change":
            yield _setting(story, journal, event, given)
        for runtime in (each for each in event.objects if each.kind):
            yield _change(story, journal, event.at, event.step, kind="runtime", subject=runtime.path)
        born = [tid for tid in event.tids if event.event == "threads" and (journal.pid, tid) in story.pools]
        if born:
            counts = {"before": str(threads), "after": str(threads := threads + len(born))}
            yield _change(story, journal, event.at, event.step, kind="threads", **counts)
        reach = {cpu for tid in born if (journal.pid, tid) in lives for cpu in lives[journal.pid, tid].total.mask}
        if not reach <= given.union(event.mask):
            masks = {"before": cpu_list(given), "after": cpu_list(reach)}
            yield _change(story, journal, event.at, event.step, kind="escape", **masks)


def _undone(change: Change, changes: list[Change]) -> bool:
    """A setting that the user's code puts back is under the user's control."""
    alike = (
        each for each in changes if (each.kind, each.subject, each.pid) == (change.kind, change.subject, change.pid)
    )
    following = next((each for each in alike if each is not change and (each.at or 0) >= (change.at or 0)), None)
    return bool(following and not following.owner and following.after == change.before)


def timeline(story: Story, given: frozenset[int]) -> list[Change]:
    """What several workers do alike is shown once."""
    changes = [change for journal in story.journals for change in _of_process(story, journal, given)]
    changes = [
        replace(each, owner=None) if each.kind in ("float", "count") and _undone(each, changes) else each
        for each in changes
    ]
    first: dict[tuple[object, ...], Change] = {}
    for change in sorted(changes, key=lambda change: change.at or 0):
        value = None if change.kind in ("threads", "signal", "variable") else change.after
        first.setdefault((change.kind, change.subject, change.owner, change.location, value), change)
    kept = list(first.values())
    minor = [change for change in kept if change.kind in ("threads", "variable", "signal")][_MOST_CHANGES:]
    return [change for change in kept if change not in minor]
