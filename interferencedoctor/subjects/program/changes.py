"""Works out which line changed what, in the order that it happened."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from ...model.observations import Change
from ...model.watch import Process
from ...watch import summary
from ...words import cpu_list, cpu_set
from .attribution import Attribution, location
from .estimates import ASKS_FOR, USERS_TOOLS
from .journal import Event, Journal, Step

_MINOR = ("threads", "variable", "signal")
_MOST_MINOR = 300
# Asking a library for just such a change makes it the user's.
_ASKED_OF_LIBRARIES = ("float", "variable", "locale")


def _file_asks_for(run: Attribution, step: Step, kind: str) -> bool:
    if not step.place:
        return False
    return any(map(ASKS_FOR[kind].search, run.source_lines(step.place[0])))


def _is_untraced_pin(run: Attribution, step: Step) -> bool:
    """Tell whether any library may have made a pin.

    That is so inside a call of plain Python, and in a file that asks for no such thing.
    """
    owner = run.owner(step)
    if step.chain or (owner and run.libraries.is_native(owner)):
        return False
    if step.libraries or step.suspects:
        is_asked = ASKS_FOR["mask"].search(step.source) or USERS_TOOLS.intersection(step.libraries)
        return not is_asked
    return not _file_asks_for(run, step, "mask")


def _is_untraced(run: Attribution, step: Step, kind: str) -> bool:
    """Tell whether some library made the change, and it is not known which."""
    if kind == "mask":
        return _is_untraced_pin(run, step)
    is_open = step.estimated and not step.chain and not step.libraries
    return is_open and kind in ("float", "count") and not _file_asks_for(run, step, kind)


def _placed(run: Attribution, journal: Journal, event: Event, step: Step, change: Change) -> Change:
    users_own = (
        change.kind in _ASKED_OF_LIBRARIES
        and not step.chain
        and ASKS_FOR[change.kind].search(step.source)
    )
    untraced = not users_own and _is_untraced(run, step, change.kind)
    return replace(
        change,
        owner=None if users_own or untraced else run.owner(step),
        untraced=untraced,
        step=run.label(step),
        imported=run.imported_by(step),
        chain=step.chain,
        location=step.place and location(step.place),
        estimated=step.estimated,
        lines=step.span,
        at=run.since_start(step.seen or event.at),
        pid=journal.pid,
    )


def _setting(run: Attribution, event: Event, given: frozenset[int]) -> Change:
    assert event.kind
    if event.kind == "mask":
        mask = cpu_set(event.after)
        if not mask <= given:
            return Change(kind="escape", before=cpu_list(given), after=cpu_list(mask))
        return Change(kind="mask", before=cpu_list(cpu_set(event.before)), after=cpu_list(mask))
    library = run.libraries.name(event.subject) if event.kind == "count" else None
    return Change(
        kind=event.kind, subject=library or event.subject, before=event.before, after=event.after
    )


def _of_threads(
    run: Attribution, pid: int, event: Event, tids: list[int], given: frozenset[int]
) -> Iterator[Change]:
    lives = run.outcome.watcher.lives
    if event.before != "default":
        yield Change(kind="inherited", after=event.before)
    reach = {cpu for tid in tids if (pid, tid) in lives for cpu in lives[pid, tid].total.mask}
    if not reach <= given.union(event.mask):
        yield Change(kind="escape", before=cpu_list(given), after=cpu_list(reach))


def _of_limit(run: Attribution, journal: Journal, event: Event) -> Iterator[Change]:
    """Put a thread count of 1 at the end down to the one library whose source sets it."""
    variables = journal.start.python.variables if journal.start.python else {}
    is_given = any("THREAD" in name and value == "1" for name, value in variables.items())
    counts = [change for change in journal.all("change") if change.kind == "count"]
    counted = [run.libraries.name(change.subject) for change in counts]
    imports = [start for start in journal.all("import") if [start.name] == event.names]
    if imports and not is_given and event.subject not in counted:
        chain = [*imports[0].step.chain, imports[0].name]
        step = replace(imports[0].step, chain=chain, estimated=True)
        change = Change(kind="count", subject=event.subject, before=event.before, after="1")
        yield _placed(run, journal, imports[0], step, change)


def _of_process(run: Attribution, journal: Journal, given: frozenset[int]) -> Iterator[Change]:
    threads = 1
    for event in journal.events:
        place = partial(_placed, run, journal, event)
        for found in event.objects:
            if found.kind:
                yield place(run.step_of_objects(event), Change(kind="runtime", subject=found.path))
        if event.event == "change" and event.kind:
            step = run.estimates.of_change(event.step, event.kind, event.subject)
            yield place(step, _setting(run, event, given))
        elif event.event == "limited":
            yield from _of_limit(run, journal, event)
        elif event.event == "threads":
            for step, tids in run.steps_of_threads(journal, event):
                if not run.owner(step):
                    continue
                growth = Change(kind="threads", before=str(threads), after=str(threads + len(tids)))
                for change in [growth, *_of_threads(run, journal.pid, event, tids, given)]:
                    yield place(step, change)
                threads += len(tids)


def _next_of_setting(change: Change, changes: list[Change]) -> Change | None:
    """Return the next change to the same setting of the same process."""
    setting = change.kind, change.subject, change.pid
    for other in changes:
        is_later = other is not change and (other.at or 0) >= (change.at or 0)
        if is_later and (other.kind, other.subject, other.pid) == setting:
            return other
    return None


def _is_undone(change: Change, changes: list[Change]) -> bool:
    """Tell whether the user's code puts a setting back, and no other library's threads keep it."""
    following = _next_of_setting(change, changes)
    if not following or following.owner or following.after != change.before:
        return False
    if change.kind != "float":
        return True
    heirs = [other for other in changes if (other.kind, other.step) == ("inherited", change.step)]
    return all(heir.owner == change.owner for heir in heirs)


def _without_passing(changes: list[Change]) -> list[Change]:
    """Leave out each variable that a step sets for itself, and puts back before it ends."""

    def key(change: Change) -> tuple[object, ...]:
        return change.kind, change.subject, change.owner, change.location, change.pid

    before = {key(change): change.before for change in reversed(changes)}
    after = {key(change): change.after for change in changes}
    lasting = []
    for change in changes:
        if change.kind != "variable" or before[key(change)] != after[key(change)]:
            lasting.append(change)
    return lasting


def _mask_at_start(run: Attribution, pid: int) -> frozenset[int]:
    """Return the mask that a process told of as it began. It is empty if there is no journal."""
    for journal in run.journals:
        if journal.pid == pid:
            return frozenset(journal.start.mask)
    return frozenset()


def _add_outside_view(
    run: Attribution, changes: list[Change], pid: int, given: frozenset[int]
) -> None:
    """Add the pins that the watcher saw. The observer may see one late, or be blind."""
    at_start = _mask_at_start(run, pid)
    wide = at_start
    if not wide and pid == run.outcome.pid:
        wide = given
    for pin in summary.pins(run.outcome.watcher, pid, wide):
        masks = [change for change in changes if change.kind in ("mask", "escape")]
        same = [change for change in masks if (change.pid, change.after) == (pid, pin.after)]
        if same:
            earliest = min(same[0].at or 0, pin.at or 0)
            changes[changes.index(same[0])] = replace(same[0], at=earliest)
        elif cpu_set(pin.after) != at_start:
            changes.append(pin)


def _pins_of_program(run: Attribution, process: Process, given: frozenset[int]) -> Iterator[Change]:
    """Yield the pins of a child that is no Python, unless it inherited them or was asked to."""
    lines = [line for path in set(run.files.values()) for line in run.source_lines(path)]
    if any(map(ASKS_FOR["mask"].search, lines)) or not run.libraries.may_pin(process.program):
        return
    parents_masks = run.outcome.watcher.masks.get(process.parent, {})
    for pin in summary.pins(run.outcome.watcher, process.pid, given):
        if cpu_set(pin.after) not in parents_masks:
            step = f"starting {process.program}"
            yield replace(pin, owner=process.program, untraced=False, step=step)


def timeline(run: Attribution, processes: list[Process], given: frozenset[int]) -> list[Change]:
    """Return the changes of a run in order. What several workers do alike is shown once."""
    changes: list[Change] = []
    for journal in run.journals:
        changes += _of_process(run, journal, given)
    changes = _without_passing(changes)
    for index, change in enumerate(changes):
        if change.kind in ("float", "count") and _is_undone(change, changes):
            changes[index] = replace(change, owner=None)
    for process in processes:
        if process.lines != "outside":
            _add_outside_view(run, changes, process.pid, given)
        elif process.program:
            changes += _pins_of_program(run, process, given)
    first: dict[tuple[object, ...], Change] = {}
    for change in sorted(changes, key=lambda change: change.at or 0):
        value = None if change.kind in _MINOR else change.after
        key = change.kind, change.subject, change.owner, change.location, value
        first.setdefault(key, change)
    surplus = [change for change in first.values() if change.kind in _MINOR][_MOST_MINOR:]
    return [change for change in first.values() if change not in surplus]
