"""From a crash, a hang or an uncaught exception to the library behind it, if there is one."""

from __future__ import annotations

import itertools
import linecache
import os
from collections.abc import Iterator

from ..host.stacks import Frame, shown
from ..model.evidence import Failure, FailureKind
from ..words import count
from .casualties import Casualty, library_frames
from .journal import Journal, Place
from .story import Birth, Story, location


def fate(casualty: Casualty) -> str:
    if casualty.kind == "crash":
        return f"Process {casualty.pid} died of {casualty.signal}"
    verb = "spun in one call" if casualty.kind == "spin" else "waited for another thread"
    lone = ", and no thread is left to wake it" if casualty.certain else ""
    return f"Process {casualty.pid} {verb} for {casualty.seconds:.1f} s{lone}"


def _python_library(story: Story, frame: Frame) -> str | None:
    """The library that a Python frame belongs to, by its place on disk."""
    parts = os.path.splitext(frame.file)[0].split(os.sep)
    return next((part for part in reversed(parts) if part in story.imported), None)


def _is_users(story: Story, frame: Frame) -> bool:
    return not frame.native and os.path.abspath(frame.file) in story.files


def _users_line(story: Story, frames: list[Frame]) -> Place | None:
    return next(((os.path.abspath(each.file), each.line) for each in frames if _is_users(story, each)), None)


def _source(place: Place | None) -> str:
    return linecache.getline(*place).strip()[:200] if place else "the program"


def _involved(story: Story, frames: list[Frame]) -> list[str]:
    """Innermost first, as far out as the user's line."""
    native = story.libraries.names([frame.file for frame in library_frames(frames)])
    inner = itertools.takewhile(lambda frame: not _is_users(story, frame), frames)
    python = (_python_library(story, frame) for frame in inner if not frame.native)
    # An object that fails as it loads was never recorded, and is better known by the module that loads it.
    known = [name for name in native if name in story.libraries.loaded]
    return list(dict.fromkeys(filter(None, [*known, *python, *native])))


def _lost_pool(story: Story, child: Journal, involved: list[str]) -> Birth | None:
    """The pool that the parent had at the fork. One that a call started is likelier than one from an import."""
    births = [birth for birth in story.births.get(child.start.parent, []) if birth.at < child.start.at]
    births = [birth for birth in births if birth.pool.owner in involved or not (involved or birth.pool.at_import)]
    order = {name: index for index, name in enumerate(involved)}
    return min(births, key=lambda birth: (birth.pool.at_import, order.get(birth.pool.owner or "", 0)), default=None)


def _after_fork(story: Story, child: Journal, casualty: Casualty, involved: list[str]) -> Failure | None:
    birth = _lost_pool(story, child, involved)
    if not birth:
        return None
    stuck, forked = _users_line(story, casualty.frames), child.start.place
    started = f"Line {birth.pool.place[1]}" if birth.pool.place else birth.pool.step
    evidence = [f"{started} started {count(len(birth.tids), 'thread')}, which a forked child does not inherit"]
    evidence += [f"{location(forked)} forked: {_source(forked)}"] if forked else []
    evidence += [f"The child got no further than {location(stuck)}: {_source(stuck)}"] if stuck else []
    return Failure(
        context="fork",
        kind=casualty.kind,
        library=birth.pool.owner,
        step=birth.pool.step,
        message=fate(casualty),
        stack=shown(casualty.frames),
        libraries=[birth.pool.owner or ""],
        evidence=evidence,
        location=location(birth.pool.place) if birth.pool.place else None,
    )


def _in_program(story: Story, kind: FailureKind, library: str, frames: list[Frame], message: str) -> Failure:
    place = _users_line(story, frames)
    return Failure(
        context="program",
        kind=kind,
        library=library,
        step=_source(place),
        message=message,
        stack=shown(frames),
        libraries=[library],
        location=location(place) if place else None,
    )


def _of_casualty(story: Story, casualty: Casualty) -> Failure | None:
    involved, journal = _involved(story, casualty.frames), story.journal(casualty.pid)
    if not involved and casualty.no_stacks:
        place = _users_line(story, casualty.frames)
        involved = [
            name for site in story.sites if site.place == place for name in story.libraries.names(site.libraries)
        ]
    if journal and journal.start.forked and (involved or casualty.certain):
        forked = _after_fork(story, journal, casualty, involved)
        if forked:
            return forked
    if not involved or casualty.kind == "spin":
        return None
    said = " ".join(story.outcome.errors.strip().splitlines()[-3:])[:600] if casualty.signal == "SIGABRT" else ""
    return _in_program(
        story, casualty.kind, involved[0], casualty.frames, ": ".join(filter(None, [fate(casualty), said]))
    )


def _of_exception(story: Story, journal: Journal) -> Iterator[Failure]:
    """Only an import can be judged: it can be tried alone. The caller drops it unless that works."""
    for event in journal.all("exception"):
        frames = [Frame(*frame) for frame in event.stack]
        sites = (site for site in journal.sites if site.place == _users_line(story, frames))
        imported = [module.partition(".")[0] for site in sites for module in site.imports]
        if imported and event.name not in ("ModuleNotFoundError", "KeyboardInterrupt", "SyntaxError"):
            folders = {part for frame in frames for part in os.path.splitext(frame.file)[0].split(os.sep)}
            library = next((name for name in imported if name in folders or name in event.message), imported[-1])
            yield _in_program(story, "error", library, frames, event.message)


def failures(story: Story) -> list[Failure]:
    found = [failure for each in story.outcome.casualties if (failure := _of_casualty(story, each))]
    if story.outcome.exit_code and not found:
        found = [failure for journal in story.journals for failure in _of_exception(story, journal)]
    return list({(each.context, each.library): each for each in reversed(found)}.values())
