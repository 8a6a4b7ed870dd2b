"""Where a process crashed, hung, raised or was stopped, and which libraries were on its stack."""

import itertools
import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.failure import Failure, FailureKind
from ...platforms.stacks import Frame, shown
from ...rules.thresholds import TIGHT_LOOP_LINES, TIGHT_LOOP_SHARE
from ...watch.hangs import Halt, library_frames
from .attribution import Attribution, location
from .journal import Event, Place, Site, Step

_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|Fatal Python error")
_IMPORT = re.compile(r"(import|from) ")
_MOST_SAID = 12, 500  # lines, letters


def _folders(frame: Frame) -> list[str]:
    return os.path.splitext(frame.file)[0].split(os.sep)


def _place(run: Attribution, frame: Frame) -> Place | None:
    return None if frame.native else run.users_place(frame.file, frame.line)


def users_line(run: Attribution, frames: list[Frame]) -> Place | None:
    return next(filter(None, (_place(run, frame) for frame in frames)), None)


def _records_of(run: Attribution, place: Place | None) -> list[Site | Step]:
    """A line that never finished may be known only as a process's last position."""
    lines: list[Site | Step] = [site for journal in run.journals for site in journal.sites]
    lines += [journal.position for journal in run.journals]
    return [line for line in lines if place and line.place == place]


def _on_stack(run: Attribution, frames: list[Frame]) -> tuple[list[str], str | None]:
    """Innermost first, as far out as the user's line; and the outermost. A Python frame is known by its file."""
    native = run.libraries.names([frame.file for frame in library_frames(frames)])
    python = []
    for frame in itertools.takewhile(lambda frame: not _place(run, frame), frames):
        python += [part for part in _folders(frame) if part in run.imported and not frame.native][
            -1:
        ]
    # An object that fails as it loads was never recorded, and is better known by the module that loads it.
    known = [name for name in native if name in run.libraries.loaded]
    last_native = run.libraries.names([frame.file for frame in library_frames(frames)[::-1]])
    return list(dict.fromkeys([*known, *python, *native])), next(
        iter(python[::-1] + last_native), None
    )


def _being_imported(source: str, frames: list[Frame], message: str) -> str | None:
    """Of the modules that an import statement names. A shared object that fails to load leaves no frame."""
    statement = re.match(r"from (\w+)|import (.*)", source)
    names = re.findall(r"(?:^|,) *(\w+)", statement[1] or statement[2]) if statement else []
    traces = " ".join([message, *(frame.file for frame in frames)])
    return next(
        (name for name in names[::-1] if re.search(rf"\b{name}\b", traces)),
        names[-1] if names else None,
    )


def _ending(
    run: Attribution, pid: int, kind: FailureKind, frames: list[Frame], message: str
) -> Failure:
    place = users_line(run, frames)
    source = run.source_at(place)
    on_stack, outermost = _on_stack(run, frames)
    imported = _being_imported(source, frames, message)
    on_line = run.libraries.names(
        [name for line in _records_of(run, place) for name in line.libraries]
    )
    called = imported or outermost or next(iter(on_line), None)
    inside = (imported if kind == "error" else None) or next(iter(on_stack), imported)
    return Failure(
        pid=pid,
        kind=kind,
        message=message,
        library=inside,
        step=source,
        stack=shown(frames),
        libraries=list(dict.fromkeys(filter(None, [inside, *on_stack, called]))),
        called=called,
        location=place and location(place),
    )


def _as_last_seen(run: Attribution, pid: int, message: str) -> Failure:
    """A crash leaves no stack in the user's own run. An import under way is known for certain; a line is a lead."""
    position = next(journal.position for journal in reversed(run.journals) if journal.pid == pid)
    package = next(
        (name for name in position.chain if name in run.imported or run.libraries.is_native(name)),
        None,
    )
    libraries = [package] if package else run.libraries.names(position.libraries)
    is_past = not package and bool(_IMPORT.match(position.source))
    place = None if is_past else position.place
    return Failure(
        pid=pid,
        kind="crash",
        message=message,
        library=package,
        step=run.source_at(place),
        libraries=libraries,
        called=next(iter(libraries), None),
        location=place and location(place),
        estimated=not package,
    )


def _of_halt(run: Attribution, halt: Halt) -> Failure:
    message = str(halt)
    if halt.signal == "SIGABRT" and run.outcome.errors.strip():
        message += ": " + " ".join(run.errors().strip().splitlines()[-3:])[:600]
    if (
        halt.kind == "crash"
        and not halt.frames
        and any(journal.pid == halt.pid for journal in run.journals)
    ):
        return _as_last_seen(run, halt.pid, message)
    ending = replace(_ending(run, halt.pid, halt.kind, halt.frames, message), certain=halt.certain)
    if halt.no_stacks and not ending.library:
        return replace(ending, library=ending.called)
    return ending


def _of_exception(run: Attribution, pid: int, event: Event) -> Failure:
    ending = _ending(
        run,
        pid,
        "error",
        [Frame(*frame) for frame in event.stack],
        _gist(event.message or event.name),
    )
    if event.name in ("ModuleNotFoundError", "SyntaxError") and not ending.stack[1:]:
        return replace(ending, library=None, libraries=[], called=None)
    return ending


def _gist(message: str) -> str:
    """A long message starts with its kind, and mostly ends with its cause."""
    lines = [line for line in message.splitlines() if line.strip()]
    return "\n".join([*lines[:3], "...", *lines[-3:]] if len(lines) > 7 else lines)


def _own_loops(run: Attribution) -> Iterator[Failure]:
    """A few lines of plain Python that had the process to themselves, until it was stopped."""
    for journal in run.journals:
        frames, life = (
            run.outcome.stood.get(journal.pid),
            run.outcome.watcher.lives.get((journal.pid, journal.pid)),
        )
        if (
            not frames
            or not life
            or life.total.cpu + life.total.wait < TIGHT_LOOP_SHARE * life.seconds
        ):
            continue
        sites = sorted(
            (site for site in journal.sites if not site.imports), key=lambda site: -site.total
        )
        loop = [site for site in sites[:TIGHT_LOOP_LINES] if not site.libraries]
        seconds, rest = sum(site.total for site in loop), sum(site.total for site in sites)
        is_there = (
            users_line(run, frames) in [site.place for site in loop]
            and not _on_stack(run, frames)[0]
        )
        if is_there and seconds > TIGHT_LOOP_SHARE * max(rest, run.outcome.seconds / 2):
            yield _ending(
                run, journal.pid, "spin", frames, f"It was still in this loop after {seconds:.1f} s"
            )


def endings(run: Attribution) -> list[Failure]:
    outcome = run.outcome
    if outcome.halts:
        return [_of_halt(run, halt) for halt in outcome.halts]
    if outcome.stopped:
        return list(_own_loops(run)) if outcome.should_end else []
    # Native code may print an exception through the same hook, and go on.
    raised = [
        (journal.pid, event) for journal in run.journals for event in journal.all("exception")[-1:]
    ]
    return [
        _of_exception(run, pid, event)
        for pid, event in raised
        if outcome.exit_code and event.name != "fix"
    ]


def last_words(errors: str) -> str:
    """What was printed just before the traceback or the end, where a runtime says why it gives up."""
    before = _TRACEBACK.split(errors)[0]
    lines = [line.strip() for line in before.splitlines() if line.strip()]
    return " ".join(lines[-_MOST_SAID[0] :])[: _MOST_SAID[1]]
