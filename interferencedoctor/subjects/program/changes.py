"""Which line changed what, in the order that it happened."""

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
_ASKED_OF_LIBRARIES = (
    "float",
    "variable",
    "locale",
)  # asking a library for just this change makes it the user's


def _file_asks_for(run: Attribution, step: Step, kind: str) -> bool:
    paths = [step.place[0]] if step.place else []
    return any(ASKS_FOR[kind].search(line) for path in paths for line in run.source_lines(path))


def _is_untraced_pin(run: Attribution, step: Step) -> bool:
    """Inside a call of plain Python, or in a file that asks for no such thing, any library may have done it."""
    owner = run.owner(step)
    if step.chain or (owner and run.libraries.is_native(owner)):
        return False
    if step.libraries or step.suspects:
        return not ASKS_FOR["mask"].search(step.source) and not USERS_TOOLS.intersection(
            step.libraries
        )
    return not _file_asks_for(run, step, "mask")


def _is_untraced(run: Attribution, step: Step, kind: str) -> bool:
    """Whether some library made the change, and it is not known which."""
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
    """A thread count that was 1 at the end is put down to the import of the one library whose source sets it."""
    variables = journal.start.python.variables if journal.start.python else {}
    is_given = any("THREAD" in name and value == "1" for name, value in variables.items())
    counted = [
        run.libraries.name(change.subject)
        for change in journal.all("change")
        if change.kind == "count"
    ]
    imports = [start for start in journal.all("import") if [start.name] == event.names]
    if imports and not is_given and event.subject not in counted:
        step = replace(
            imports[0].step, chain=[*imports[0].step.chain, imports[0].name], estimated=True
        )
        change = Change(kind="count", subject=event.subject, before=event.before, after="1")
        yield _placed(run, journal, imports[0], step, change)


def _of_process(run: Attribution, journal: Journal, given: frozenset[int]) -> Iterator[Change]:
    threads = 1
    for event in journal.events:
        place = partial(_placed, run, journal, event)
        for runtime in (found for found in event.objects if found.kind):
            yield place(run.step_of_objects(event), Change(kind="runtime", subject=runtime.path))
        if event.event == "change" and event.kind:
            yield place(
                run.estimates.of_change(event.step, event.kind, event.subject),
                _setting(run, event, given),
            )
        if event.event == "limited":
            yield from _of_limit(run, journal, event)
        for step, tids in run.steps_of_threads(journal, event) if event.event == "threads" else ():
            if run.owner(step):
                yield place(
                    step,
                    Change(kind="threads", before=str(threads), after=str(threads + len(tids))),
                )
                yield from (
                    place(step, change)
                    for change in _of_threads(run, journal.pid, event, tids, given)
                )
                threads += len(tids)


def _is_undone(change: Change, changes: list[Change]) -> bool:
    """A setting that the user's code puts back is under the user's control, unless other threads keep it."""
    setting = change.kind, change.subject, change.pid
    alike = (
        each
        for each in changes
        if (each.kind, each.subject, each.pid) == setting and each is not change
    )
    following = next((each for each in alike if (each.at or 0) >= (change.at or 0)), None)
    heirs = (each.owner for each in changes if (each.kind, each.step) == ("inherited", change.step))
    lives_on = change.kind == "float" and any(heir != change.owner for heir in heirs)
    return bool(
        following and not following.owner and following.after == change.before and not lives_on
    )


def _without_passing(changes: list[Change]) -> list[Change]:
    """A variable that a step sets for itself, and puts back before it ends, is no change."""

    def spell(change: Change) -> tuple[object, ...]:
        return change.kind, change.subject, change.owner, change.location, change.pid

    before = {spell(change): change.before for change in reversed(changes)}
    after = {spell(change): change.after for change in changes}
    return [
        each
        for each in changes
        if each.kind != "variable" or before[spell(each)] != after[spell(each)]
    ]


def _add_outside_view(
    run: Attribution, changes: list[Change], pid: int, given: frozenset[int]
) -> None:
    """The observer may see a pin late, and does not see it at all if it is blind."""
    journal = next((each for each in run.journals if each.pid == pid), None)
    at_start = frozenset(journal.start.mask if journal else ())
    for pin in summary.pins(
        run.outcome.watcher, pid, at_start or (given if pid == run.outcome.pid else at_start)
    ):
        own = [each for each in changes if each.kind in ("mask", "escape") and each.pid == pid]
        traced = next((each for each in own if each.after == pin.after), None)
        if traced:
            changes[changes.index(traced)] = replace(traced, at=min(traced.at or 0, pin.at or 0))
        elif cpu_set(pin.after) != at_start:
            changes.append(pin)


def timeline(run: Attribution, processes: list[Process], given: frozenset[int]) -> list[Change]:
    """What several workers do alike is shown once."""
    changes = _without_passing(
        [change for journal in run.journals for change in _of_process(run, journal, given)]
    )
    for index, change in enumerate(changes):
        if change.kind in ("float", "count") and _is_undone(change, changes):
            changes[index] = replace(change, owner=None)
    for process in processes:
        if process.lines != "outside":
            _add_outside_view(run, changes, process.pid, given)
    first: dict[tuple[object, ...], Change] = {}
    for change in sorted(changes, key=lambda change: change.at or 0):
        value = None if change.kind in _MINOR else change.after
        first.setdefault(
            (change.kind, change.subject, change.owner, change.location, value), change
        )
    surplus = [change for change in first.values() if change.kind in _MINOR][_MOST_MINOR:]
    return [change for change in first.values() if change not in surplus]
