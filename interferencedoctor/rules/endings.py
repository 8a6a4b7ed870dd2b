"""Why a watched program failed. Being on the stack is a lead; blame takes a run that goes well without the cause."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..model.failure import Failure
from ..model.findings import ExplainedFailure
from ..model.observations import Change
from ..model.record import Record
from ..model.triage import Idea
from ..model.watch import Pool, Watch
from ..words import count, listed, signal_name
from . import copies, devices, retries
from .knobs import Knobs

_STOPS = {
    "duration": "stopped by --duration",
    "hang": "stopped because it hung",
    "interrupt": "interrupted",
    "overrun": "did not end",
    "outrun": "was stopped once it had lost",
    "served": "stopped after --load",
    "vanished": "ended while watched",
}


def ending_of(watch: Watch) -> str:
    if watch.stopped:
        return _STOPS[watch.stopped]
    if watch.exit_code is None:
        return "still running"
    if watch.exit_code >= 0:
        return f"exited with code {watch.exit_code}"
    return f"was killed by {signal_name(-watch.exit_code)}"


def trouble_of(watch: Watch) -> str:
    """Why a run does not count as a good one, if it does not."""
    if watch.succeeded:
        return ""
    if watch.load_code:
        return f"the client of --load exited with code {watch.load_code}"
    if watch.check_code:
        return f"--check exited with code {watch.check_code}"
    return (
        f"the program {ending_of(watch)}{' before the client of --load was done' * watch.unserved}"
    )


def first_ending(watch: Watch) -> Failure | None:
    """Null for a run that went well. One with no trace of its failure gets the words of its exit."""
    if watch.failures or watch.succeeded or watch.stopped == "interrupt":
        return next(iter(watch.failures), None)
    fate = Failure(kind="wrong" if watch.check_code else "error", message=trouble_of(watch))
    if (watch.exit_code or 0) < 0 or watch.stopped == "overrun":
        fate = replace(fate, kind="hang" if watch.stopped else "crash")
    return fate


def company_of(watch: Watch, library: str) -> list[str]:
    """The libraries whose order may matter. Nearly every one imports NumPy, so that has no place of its own."""
    order = list(dict.fromkeys([*watch.used, library]))
    return [name for name in order if name != "numpy" or name == library or len(order) <= 2]


def _parents_pools(watch: Watch, ending: Failure) -> list[Pool]:
    """Those that the parent had at the fork. One that a call started is likelier than one from an import."""
    child = watch.process(ending.pid)
    children = [child] if child.forked else [each for each in watch.processes if each.forked]
    pools = [
        pool
        for pool in watch.pools
        if any(pool.pid == c.parent and pool.started < c.started for c in children)
    ]
    return sorted(pools, key=lambda pool: pool.at_import)


def _lost_pool(record: Record, watch: Watch, ending: Failure) -> Pool | None:
    """The pool that a forked child waits for or dies of, going by its stack or by the knob that cures it."""
    pools = _parents_pools(watch, ending)
    turned = [
        name for idea in retries.cures(record) if idea.kind == "setting" for name in idea.libraries
    ]
    if (
        ending.kind not in ("hang", "spin") and not turned
    ):  # a bad argument crashes a child as it would anyone
        pools = [pool for pool in pools if not pool.at_import]
    if names := turned or ending.libraries:
        return next((pool for name in names for pool in pools if pool.owner == name), None)
    return next((pool for pool in pools if ending.certain and not pool.at_import), None)


def _of_cuda_fork(watch: Watch, seen: ExplainedFailure, start: Change) -> ExplainedFailure:
    child = next(each for each in watch.processes if each.forked and each.parent == start.pid)
    starter = start.location.within_file.capitalize() if start.location else start.step
    evidence = [f"{starter} started CUDA, which a forked child can neither use nor start again"]
    evidence += [f"{child.forked_at} forked: {child.fork_source}"] if child.forked_at else []
    whose = {
        "library": start.owner,
        "libraries": [start.owner or ""],
        "step": start.step,
        "location": start.location,
    }
    return replace(seen, context="fork", cause="cuda", evidence=evidence + seen.evidence, **whose)


def _of_fork(
    watch: Watch, ending: Failure, seen: ExplainedFailure, pool: Pool | None
) -> ExplainedFailure:
    child, evidence = watch.process(ending.pid), []
    if pool:
        starter = pool.location.within_file.capitalize() if pool.location else pool.step
        evidence.append(
            f"{starter} started {count(pool.size, 'thread')}, which a forked child does not inherit"
        )
    if child.forked_at:
        evidence.append(f"{child.forked_at} forked: {child.fork_source}")
    if ending.location:
        evidence.append(f"The child got no further than {ending.location}: {ending.step}")
    forked = replace(seen, context="fork", evidence=evidence + seen.evidence)
    if not pool:
        return replace(forked, library=None, libraries=[], step="a fork")
    return replace(
        forked,
        library=pool.owner,
        libraries=[pool.owner or ""],
        step=pool.step,
        location=pool.location,
    )


def _after_fork(
    record: Record, watch: Watch, ending: Failure, seen: ExplainedFailure
) -> ExplainedFailure | None:
    child, kinds = watch.process(ending.pid), {idea.kind for idea in retries.cures(record)}
    if (
        child.forked and child.lines == "outside"
    ):  # no pool's owner is known, but the stack shows who waits for one
        return replace(seen, context="fork", step="a fork")
    pool = _lost_pool(record, watch, ending)
    if start := devices.start_before_fork(record, watch):
        is_said = devices.cannot_start(ending) and (
            kinds or not record.retries or "fork" in ending.message
        )
        if is_said or ("start" in kinds and (not pool or pool.location == start.location)):
            return _of_cuda_fork(watch, seen, start)
    if "start" in kinds or (child.forked and pool and "setting" in kinds):
        return _of_fork(watch, ending, seen, pool)
    is_stuck = ending.kind == "hang" or (ending.kind == "spin" and ending.certain)
    is_unchallenged = ending.kind == "crash" and not record.retries
    return (
        _of_fork(watch, ending, seen, pool)
        if child.forked and pool and not kinds and (is_stuck or is_unchallenged)
        else None
    )


def _was_crowded_out(record: Record, ending: Failure) -> bool:
    """Of a GPU's memory. Once a knob that frees it has been tried, that decides."""
    holding = devices.reservation(record, ending)
    freeing = {
        each.key
        for each in Knobs(record, [each.name for each in record.environment.libraries]).on_demand()
    }
    tried = [idea for idea in retries.tried(record) if idea.remedy.key in freeing]
    if not holding or retries.is_erratic(record) and not retries.cures(record):
        return False
    if any(idea.remedy.key in freeing for idea in retries.cures(record)):
        return True
    return devices.would_have_fitted(ending, holding) and (not tried or bool(retries.cures(record)))


def _of_clash(
    record: Record, ending: Failure, seen: ExplainedFailure, culprits: list[str], victim: str | None
) -> ExplainedFailure:
    libraries = [*culprits, *filter(None, [victim])]
    evidence = [*seen.evidence, *copies.evidence(record, libraries, ending.stack)]
    if moved := retries.moved(record, ending.called):
        assert moved.fate
        gist = moved.fate.message.partition("\n")[0]
        evidence.insert(
            0, f"Loading {ending.called} first only moves the failure to {moved.called}: {gist}"
        )
    return replace(seen, cause="clash", library=victim, libraries=libraries, evidence=evidence)


def _cured_by(
    record: Record, ending: Failure, seen: ExplainedFailure, idea: Idea
) -> ExplainedFailure:
    if idea.kind == "state":
        return replace(
            seen, cause="state", library=ending.called, libraries=idea.libraries, undone=idea.undone
        )
    if idea.kind in ("absence", "rehearsal"):
        clash = _of_clash(record, ending, seen, idea.libraries, ending.called)
        return replace(
            clash, evidence=[f"The program works without {listed(idea.libraries)}", *clash.evidence]
        )
    if rivals := idea.kind == "order" and retries.rivals(record, idea):
        pair = [*rivals, *idea.libraries]
        victim = ending.called if ending.called in pair else pair[-1]
        clash = _of_clash(record, ending, seen, [name for name in pair if name != victim], victim)
        return replace(clash, working_order=[*idea.libraries, *rivals])
    return replace(
        seen,
        cause="setting",
        libraries=[name for name in idea.libraries if name in ending.libraries],
    )


def _said(record: Record, watch: Watch, fate: Failure) -> Iterator[str]:
    """What a program writes to a terminal is not read, but a rerun's is."""
    said = watch.said or next(
        (retry.said for retry in retries.runs_of(record, None) if retry.said), ""
    )
    if said and said[-40:] not in fate.message:
        yield f"Just before, it printed: {said}"


def _explained(
    record: Record, watch: Watch, ending: Failure, imports: list[ExplainedFailure]
) -> ExplainedFailure:
    fate = ending
    seen = ExplainedFailure(
        context="program",
        kind=fate.kind,
        library=fate.library,
        step=fate.step,
        message=fate.message,
        stack=fate.stack,
        libraries=company_of(watch, fate.library) if fate.library else [],
        location=ending.location,
        evidence=list(_said(record, watch, fate)),
        certain=ending.certain,
    )
    if forked := _after_fork(record, watch, ending, seen):
        return forked
    if _was_crowded_out(record, ending):
        return replace(seen, cause="memory", library=ending.called)
    proof = next((each for each in imports if each.library == ending.called), None)
    for idea in retries.cures(record)[:1]:
        if idea.kind != "setting" or not proof or proof.context == "alone":
            return _cured_by(record, ending, seen, idea)
    if proof:
        evidence = [
            *seen.evidence,
            *proof.evidence,
            *copies.evidence(record, proof.libraries, fate.stack),
        ]
        as_seen = {
            name: getattr(seen, name) for name in ("kind", "step", "message", "stack", "location")
        }
        return replace(proof, evidence=evidence, **as_seen)
    if moved := retries.moved(record, ending.called):
        return _of_clash(record, ending, seen, [moved.called or ""], ending.called)
    return seen


def of_program(
    record: Record, watch: Watch, imports: list[ExplainedFailure]
) -> list[ExplainedFailure]:
    """`imports` failed when they were tried apart from the program. Reruns speak for the first ending."""
    first = first_ending(watch) if record.command != "attach" else None
    endings = [first] if first and (record.retries or not watch.failures) else watch.failures
    found: dict[object, ExplainedFailure] = {}
    for ending in endings:
        failure = _explained(record, watch, ending, imports)
        found.setdefault((failure.context, failure.library), failure)
    explained = [each for each in found.values() if each.context != "program"]
    return explained or list(found.values())[:1]
