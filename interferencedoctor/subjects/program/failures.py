"""Where a process crashed, hung or raised, and which libraries were on its stack."""

import itertools
import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...exit_codes import ABORTS
from ...inventory.refusals import Cause
from ...model.failure import Failure, FailureKind
from ...platforms.stacks import Frame, shown
from ...rules.thresholds import TIGHT_LOOP_LINES, TIGHT_LOOP_SHARE
from ...symbols import with_short_symbols
from ...watch.hangs import Halt, library_frames
from ..loading_facts import with_facts
from . import printed_errors
from .attribution import Attribution, is_import, location
from .execution import is_in_package
from .journal import Event, Journal, Place, Site, Step
from .loaded_files import process_of

_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|Fatal Python error|Windows fatal")
_WARNING = re.compile(r"(?i:warn|ignor|falling back)|(^| )[WI]\d{0,4} ")
_HINT = "OMP: Hint"  # it is long, and advises what is no cure
_MOST_LINES_SAID = 12
_MOST_LETTERS_SAID = 500
_LOADERS_EXCEPTIONS = ("ImportError", "OSError", "AttributeError", "FileNotFoundError")
_LOADERS_WORDS = re.compile(
    # Linux
    r"undefined symbol|cannot open shared object|version [`'].*' not found|static TLS"
    r"|symbol .* not defined in file|wrong ELF class|invalid ELF header|: file too short"
    r"|failed to map segment|cannot enable executable stack|ELF load command"
    r"|Error (loading shared library|relocating)"
    # macOS
    r"|[Ss]ymbol not found|Library not loaded|dlopen\(.*\): "
    # Windows
    r"|DLL load failed|Could not find module .*dependencies|WinError (126|127|193|1114)\b"
)


def _place(run: Attribution, frame: Frame) -> Place | None:
    return None if frame.native else run.users_place(frame.file, frame.line)


def users_line(run: Attribution, frames: list[Frame]) -> Place | None:
    """Return the innermost line of the user's on a stack."""
    for frame in frames:
        if place := _place(run, frame):
            return place
    return None


def _libraries_of_line(run: Attribution, place: Place | None) -> list[str]:
    """Return those that a line uses. One that never finished may be only a last position."""
    lines: list[Site | Step] = [site for journal in run.journals for site in journal.sites]
    lines += [journal.position for journal in run.journals]
    names = []
    for line in lines:
        if place and line.place == place:
            names += line.libraries
    return run.libraries.names(names)


def _python_libraries(run: Attribution, frames: list[Frame]) -> list[str]:
    """Return the libraries of the Python frames inside the user's line, going by their files."""
    libraries = []
    for frame in frames:
        if _place(run, frame):
            break
        if not frame.native:
            folders = os.path.splitext(frame.file)[0].split(os.sep)
            packages = [folder for folder in folders if folder in run.imported]
            libraries += packages[-1:]
    return libraries


def _on_stack(run: Attribution, frames: list[Frame]) -> tuple[list[str], str | None]:
    """Return the libraries inside the user's line, innermost first, and the outermost one."""
    objects = [frame.file for frame in library_frames(frames)]
    native = run.libraries.names(objects)
    python = _python_libraries(run, frames)
    # An object that fails as it loads was never recorded. The module that loads it says more.
    known = [name for name in native if name in run.libraries.loaded]
    outermost_first = python[::-1] + run.libraries.names(objects[::-1])
    return list(dict.fromkeys([*known, *python, *native])), next(iter(outermost_first), None)


def _being_imported(source: str, frames: list[Frame], message: str) -> str | None:
    """Return which module of an import statement failed.

    A shared object that fails to load leaves no frame, so the message is searched too.
    """
    statement = re.match(r"from (\w+)|import (.*)", source)
    if not statement:
        return None
    names: list[str] = re.findall(r"(?:^|,) *(\w+)", statement[1] or statement[2])
    traces = " ".join([message, *(frame.file for frame in frames)])
    for name in reversed(names):
        if re.search(rf"\b{name}\b", traces):
            return name
    return names[-1] if names else None


def _failure(
    run: Attribution, pid: int, kind: FailureKind, frames: list[Frame], message: str
) -> Failure:
    place = users_line(run, frames)
    source = run.source_at(place)
    on_stack, outermost = _on_stack(run, frames)
    imported = _being_imported(source, frames, message)
    called = imported or outermost or next(iter(_libraries_of_line(run, place)), None)
    inside = next(iter(on_stack), imported)
    if kind == "error" and imported:
        inside = imported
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


def _as_last_seen(run: Attribution, journal: Journal, message: str) -> Failure:
    """Describe a crash that left no stack. An import under way is certain; a line is a lead."""
    position = journal.position
    importing = [
        name for name in position.chain if name in run.imported or run.libraries.is_native(name)
    ]
    package = next(iter(importing), None)
    libraries = [package] if package else run.libraries.names(position.libraries)
    is_past = not package and is_import(position.source)
    place = None if is_past else position.place
    return Failure(
        pid=journal.pid,
        kind="crash",
        message=message,
        library=package,
        step=run.source_at(place),
        libraries=libraries,
        called=next(iter(libraries), None),
        location=place and location(place),
        estimated=not package,
    )


def _without_hints(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.startswith(_HINT)]


def _last_lines(run: Attribution) -> list[str]:
    return _without_hints(run.errors().strip().splitlines())


def _of_halt(run: Attribution, halt: Halt) -> Failure:
    message = str(halt)
    if halt.signal in ABORTS and run.outcome.errors.strip():
        message += ": " + " ".join(_last_lines(run)[-3:])[:600]
    journals = [journal for journal in run.journals if journal.pid == halt.pid]
    if halt.kind == "crash" and not halt.frames and journals:
        return _as_last_seen(run, journals[-1], message)
    failure = _failure(run, halt.pid, halt.kind, halt.frames, message)
    failure = replace(failure, certain=halt.certain)
    if halt.no_stacks and not failure.library:
        return replace(failure, library=failure.called)
    return failure


def _gist(message: str) -> str:
    """Shorten a long message. It starts with its kind, and mostly ends with its cause."""
    lines = [line for line in message.splitlines() if line.strip()]
    if len(lines) > 7:
        lines = [*lines[:3], "...", *lines[-3:]]
    return "\n".join(lines)


def _with_facts(run: Attribution, failure: Failure, causes: list[Cause]) -> Failure:
    """An unobserved run does not tell what it had loaded, so its facts would mislead."""
    if run.outcome.quiet:
        return failure
    return with_facts(failure, causes, process_of(run, failure.pid))


def _of_exception(run: Attribution, pid: int, event: Event) -> Failure:
    frames = [Frame(*frame) for frame in event.stack]
    message = with_short_symbols(_gist(event.message or event.name))
    failure = _failure(run, pid, "error", frames, message)
    failure = replace(failure, in_thread=event.event == "thread_exception")
    if event.name in ("ModuleNotFoundError", "SyntaxError") and len(failure.stack) < 2:
        return replace(failure, library=None, libraries=[], called=None)
    return _with_facts(run, failure, event.causes)


def is_among(failure: Failure, others: list[Failure]) -> bool:
    return any(failure.is_same_as(other) for other in others)


def _is_loader_error(event: Event) -> bool:
    return any(
        kind in _LOADERS_EXCEPTIONS and _LOADERS_WORDS.search(message)
        for kind, message, _ in event.causes
    )


def _uncaught_events(run: Attribution) -> Iterator[tuple[int, Event]]:
    """Yield each exception that ended a thread or a process, with the id of the process."""
    for journal in run.journals:
        for event in journal.events:
            # Only an `Exception` has a message. KeyboardInterrupt and SystemExit are asked for.
            if event.uncaught and event.message:
                yield journal.pid, event


def uncaught_exceptions(run: Attribution, of_loader: bool = False) -> list[Failure]:
    """Return the distinct exceptions that ended a thread or a process, or only the loader's."""
    seen = set()
    distinct: dict[object, Failure] = {}
    for pid, event in _uncaught_events(run):
        key = event.message, tuple(event.stack)
        if key in seen or (of_loader and not _is_loader_error(event)):
            continue
        seen.add(key)
        failure = _of_exception(run, pid, event)
        distinct.setdefault((failure.signature, failure.location), failure)
    return list(distinct.values())


def _last_exceptions(run: Attribution) -> Iterator[Failure]:
    """Yield each process's last one. Native code may have printed others, and gone on."""
    for journal in run.journals:
        events = journal.all("exception")
        if events and events[-1].name != "fix":
            yield _of_exception(run, journal.pid, events[-1])


def _is_plain_python(run: Attribution, frames: list[Frame]) -> bool:
    on_stack, _ = _on_stack(run, frames)
    return bool(users_line(run, frames)) and not on_stack


def _are_near(one: Place, other: Place) -> bool:
    return one[0] == other[0] and abs(one[1] - other[1]) < TIGHT_LOOP_LINES


def _seconds_in_loop(run: Attribution, journal: Journal, frames: list[Frame]) -> float:
    """Return for how long a few plain lines, this stack's among them, had a process, or else 0."""
    sites = [site for site in journal.sites if not site.imports]
    sites.sort(key=lambda site: -site.total)
    loop = [site for site in sites[:TIGHT_LOOP_LINES] if not site.libraries]
    # Python stops for a sample only at some of a loop's lines, and the stack may be at any.
    place = users_line(run, frames)
    if not place or not any(_are_near(place, site.place) for site in loop):
        return 0
    seconds = sum(site.total for site in loop)
    whole = max(sum(site.total for site in sites), run.outcome.seconds / 2)
    return seconds if seconds > TIGHT_LOOP_SHARE * whole else 0


def _stays_in_loop(run: Attribution, stacks: list[list[Frame]]) -> bool:
    """Tell whether all the stacks of an unobserved process are in a few plain lines."""
    for frames in stacks:
        called = itertools.takewhile(lambda frame: not _place(run, frame), frames)
        if any(map(is_in_package, called)) or not _is_plain_python(run, frames):
            return False
    return 0 < len({users_line(run, frames) for frames in stacks}) <= TIGHT_LOOP_LINES


def _own_loops(run: Attribution) -> Iterator[Failure]:
    """Yield the loops of plain Python that had their process to themselves until it was stopped."""
    outcome = run.outcome
    for journal in run.journals:
        frames = outcome.stood.get(journal.pid)
        life = outcome.watcher.lives.get((journal.pid, journal.pid))
        if not frames or not life or not _is_plain_python(run, frames):
            continue
        if life.total.cpu + life.total.wait < TIGHT_LOOP_SHARE * life.seconds:
            continue
        seconds = _seconds_in_loop(run, journal, frames)
        if _stays_in_loop(run, outcome.stood_later.get(journal.pid, [])):
            seconds = life.seconds
        if seconds:
            message = f"It was still in this loop after {seconds:.1f} s"
            # Which of the loop's lines it was stopped at is chance.
            yield replace(_failure(run, journal.pid, "spin", frames, message), estimated=True)


def _said_by(run: Attribution, halt: Halt) -> list[Cause]:
    """Return the words with which a process aborted. An earlier warning is none of them."""
    lines = _last_lines(run)[-2:] if halt.signal in ABORTS else []
    return [("", line, "") for line in lines if not _WARNING.search(line)]


def _of_output(run: Attribution) -> list[Failure]:
    """Return a load's error that left no exception: it ended a process, or a test caught it."""
    output = f"{run.outcome.errors}\n{run.outcome.printed}"
    line = printed_errors.error_in(output)
    if not line or not run.journals:
        return []
    message, stack = with_short_symbols(line), printed_errors.stack_above(line, output)
    failure = Failure(kind="error", message=message, stack=stack, pid=run.journals[-1].pid)
    return [_with_facts(run, failure, [("", line, "")])]


def _fatal_failures(run: Attribution) -> list[Failure]:
    outcome = run.outcome
    if outcome.halts:
        return [
            _with_facts(run, _of_halt(run, halt), _said_by(run, halt)) for halt in outcome.halts
        ]
    if outcome.stopped:
        return list(_own_loops(run)) if outcome.should_end else []
    if not outcome.exit_code:
        return []
    raised = list(_last_exceptions(run))
    if all(failure.message.startswith("CalledProcessError") for failure in raised):
        return _of_output(run) or raised
    return raised


def failures(run: Attribution) -> list[Failure]:
    """Return the program's failures. An uncaught loader error is one, wherever it happened."""
    of_loader = uncaught_exceptions(run, of_loader=True)
    # A load that fails halfway can leave a process to crash as it exits. The load is the cause.
    exiting = {failure.pid for failure in of_loader if not failure.in_thread}
    fatal = [one for one in _fatal_failures(run) if one.kind != "crash" or one.pid not in exiting]
    found = fatal + [failure for failure in of_loader if not is_among(failure, fatal)]
    watcher = run.outcome.watcher
    return [replace(one, in_child=watcher.parents.get(one.pid) in watcher.pythons) for one in found]


def last_words(errors: str) -> str:
    """Return what was printed just before the traceback or the end.

    That is where a runtime says why it gives up.
    """
    before = _TRACEBACK.split(errors)[0]
    lines = _without_hints([line.strip() for line in before.splitlines() if line.strip()])
    return " ".join(lines[-_MOST_LINES_SAID:])[:_MOST_LETTERS_SAID]
