"""Why a watched program failed.

Being on the stack is a lead. Blame takes a run that goes well without the cause.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from ..interventions import RestoreState, Variant
from ..interventions.variants import key_of, libraries_of, setup_of
from ..model.failure import Failure
from ..model.findings import ExplainedFailure, FailureCause
from ..model.observations import Change
from ..model.record import Record
from ..model.watch import Pool, Watch
from ..words import count, listed
from . import copies, counts, devices, failure_cures, forks, loading_causes, swaps
from .knobs import THREAD_WORDS, Knobs, has_word
from .messages import matches
from .outcomes import fails_only_when_observed, program_failure, runs_as_it_is


def load_order_of(watch: Watch, library: str) -> list[str]:
    """Return the libraries whose order may matter. Nearly all import NumPy, so that is left out."""
    order = list(dict.fromkeys([*watch.used, library]))
    return [name for name in order if name != "numpy" or name == library or len(order) <= 2]


def _with_cause(cures: list[Variant], cause: str) -> list[Variant]:
    return [cure for cure in cures if cure[-1].cause == cause]


def _parents_pools(watch: Watch, failure: Failure) -> list[Pool]:
    """Return those that the parent had at the fork. One that a call started is the likelier."""
    child = watch.process(failure.pid)
    children = [child] if child.forked else [other for other in watch.processes if other.forked]
    pools = []
    for pool in watch.pools:
        if any(pool.pid == child.parent and pool.started < child.started for child in children):
            pools.append(pool)
    return sorted(pools, key=lambda pool: pool.at_import)


def _lost_pool(watch: Watch, failure: Failure, cures: list[Variant]) -> Pool | None:
    """Return the pool that a forked child waits for or dies of, by its stack or by its cure."""
    pools = _parents_pools(watch, failure)
    turned = [name for cure in _with_cause(cures, "setting") for name in libraries_of(cure)]
    # A bad argument crashes a child as it would any process.
    if failure.kind not in ("hang", "spin") and not turned:
        pools = [pool for pool in pools if not pool.at_import]
    if names := turned or failure.libraries:
        return next((pool for name in names for pool in pools if pool.owner == name), None)
    return next((pool for pool in pools if failure.certain and not pool.at_import), None)


def _starter(start: Change | Pool) -> str:
    return start.location.within_file.capitalize() if start.location else start.step


def _of_cuda_fork(watch: Watch, seen: ExplainedFailure, start: Change) -> ExplainedFailure:
    children = [process for process in watch.processes if process.parent == start.pid]
    child = next(child for child in children if child.forked)
    evidence = [
        f"{_starter(start)} started CUDA, which a forked child can neither use nor start again"
    ]
    if child.forked_at:
        evidence.append(f"{child.forked_at} forked: {child.fork_source}")
    return replace(
        seen,
        context="fork",
        cause="cuda",
        evidence=evidence + seen.evidence,
        library=start.owner,
        libraries=[start.owner or ""],
        step=start.step,
        location=start.location,
    )


def _of_fork(
    watch: Watch, failure: Failure, seen: ExplainedFailure, pool: Pool | None
) -> ExplainedFailure:
    evidence = []
    if pool:
        threads = count(pool.size, "thread")
        evidence.append(
            f"{_starter(pool)} started {threads}, which a forked child does not inherit"
        )
    evidence += forks.whereabouts(watch, failure)
    # A stuck child prints nothing, so the last output is that of other processes.
    if failure.kind not in ("hang", "spin"):
        evidence += seen.evidence
    forked = replace(seen, context="fork", evidence=evidence)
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
    record: Record, failure: Failure, seen: ExplainedFailure, cures: list[Variant]
) -> ExplainedFailure | None:
    watch = record.watch or Watch()
    child = watch.process(failure.pid)
    if child.forked and child.lines == "outside":  # no pool's owner is known, only who waits
        return replace(seen, context="fork", step="a fork")
    pool = _lost_pool(watch, failure, cures)
    was_tried, starts_cure = failure_cures.tried(record), _with_cause(cures, "start")
    if start := devices.start_before_fork(record, watch):
        is_borne_out = cures or not was_tried or "fork" in failure.message
        is_that_step = not pool or pool.location == start.location
        if (devices.cannot_start(failure) and is_borne_out) or (starts_cure and is_that_step):
            return _of_cuda_fork(watch, seen, start)
    if library := forks.supported_library(record, cures):
        return replace(_of_fork(watch, failure, seen, pool), library=library, libraries=[library])
    if starts_cure or (child.forked and pool and _with_cause(cures, "setting")):
        return _of_fork(watch, failure, seen, pool)
    is_stuck = failure.kind == "hang" or (failure.kind == "spin" and failure.certain)
    is_unchallenged = failure.kind == "crash" and not runs_as_it_is(record, "unobserved")
    if child.forked and pool and not cures and (is_stuck or is_unchallenged):
        return _of_fork(watch, failure, seen, pool)
    return None


def _was_crowded_out(record: Record, failure: Failure, cures: list[Variant]) -> bool:
    """Of a GPU's memory. Once a knob that frees it has been tried, that decides."""
    holding = devices.reservation(record, failure)
    if not holding or (failure_cures.comes_and_goes(record) and not cures):
        return False
    knobs = Knobs(record, [library.name for library in record.environment.libraries])
    freeing = {intervention.key for variant in knobs.on_demand() for intervention in variant}
    if any(key_of(cure) & freeing for cure in cures):
        return True
    was_tried = any(key_of(variant) & freeing for variant in failure_cures.tried(record))
    return devices.would_have_fitted(failure, holding) and (not was_tried or bool(cures))


def _of_clash(
    record: Record,
    failure: Failure,
    seen: ExplainedFailure,
    culprits: list[str],
    victim: str | None,
) -> ExplainedFailure:
    libraries = [*culprits, victim] if victim else culprits
    evidence = [*seen.evidence, *copies.evidence(record, libraries, failure.stack)]
    if moved := failure_cures.moved_failure(record, failure.called):
        instead = f"only moves the failure to {moved.called}: {moved.first_line}"
        evidence.insert(0, f"Loading {failure.called} first {instead}")
    return replace(seen, cause="clash", library=victim, libraries=libraries, evidence=evidence)


def _undone(record: Record, cure: Variant) -> list[Change]:
    """Return the changes that a cure puts back. A later one may show only in a trial."""
    changes = [*record.changes, *(change for trial in record.trials for change in trial.changes)]
    first: dict[tuple[str, str, str | None], Change] = {}
    for change in changes:
        first.setdefault((change.kind, change.subject, change.owner), change)
    restored = [one for one in cure if isinstance(one, RestoreState)]
    keys = [(one.setting, one.subject, one.owner) for one in restored]
    return [first[key] for key in keys if key in first]


def _with_victim(seen: ExplainedFailure, failure: Failure) -> ExplainedFailure:
    """Once the cause is known, the library that the line calls is the one that suffers."""
    return replace(seen, library=failure.called or failure.library)


def _was_refused_a_thread(seen: ExplainedFailure, cure: Variant) -> bool:
    """It takes both a runtime's own words for that, and a cure that limits threads."""
    said = matches("\n".join([seen.message, *seen.evidence]))
    is_limit = any(has_word(name, THREAD_WORDS) for name in setup_of(cure).env)
    return is_limit and any(match.name == "no-more-threads" for match in said)


def _cured_by(
    record: Record, failure: Failure, seen: ExplainedFailure, cures: list[Variant]
) -> ExplainedFailure:
    cure = cures[0]
    libraries = libraries_of(cure)
    if cure[-1].cause in ("absence", "first-call"):
        clash = _of_clash(record, failure, seen, libraries, failure.called)
        works = f"The program works without {listed(libraries)}"
        return replace(clash, evidence=[works, *clash.evidence])
    if rivals := failure_cures.rivals(record, cure):
        involved = [*rivals, *libraries]
        victim = failure.called if failure.called in involved else involved[-1]
        culprits = [name for name in involved if name != victim]
        clash = _of_clash(record, failure, seen, culprits, victim)
        return replace(clash, working_order=[*libraries, *rivals])
    if explained := loading_causes.by_cures(record, _with_victim(seen, failure), cures):
        return explained
    on_stack = [name for name in libraries if name in failure.libraries]
    cause: FailureCause = "threads" if _was_refused_a_thread(seen, cure) else "setting"
    return replace(seen, cause=cause, libraries=on_stack)


def _last_words(record: Record, failure: Failure) -> Iterator[str]:
    """What a program writes to a terminal is not read, but a trial's output is."""
    watches = [record.watch, *(trial.watch for trial in runs_as_it_is(record))]
    said = next((watch.said for watch in watches if watch and watch.said), "")
    if said and said[-40:] not in failure.message:
        yield f"Just before, it printed: {said}"


def _as_seen(record: Record, failure: Failure) -> ExplainedFailure:
    watch = record.watch or Watch()
    return ExplainedFailure(
        context="program",
        kind=failure.kind,
        library=failure.library,
        step=failure.step,
        message=failure.message,
        stack=failure.stack,
        libraries=load_order_of(watch, failure.library) if failure.library else [],
        location=failure.location,
        evidence=list(_last_words(record, failure)),
        certain=failure.certain,
        load=failure.load,
        mismatch=failure.mismatch,
    )


def _explained(
    record: Record, failure: Failure, imports: list[ExplainedFailure], cures: list[Variant]
) -> ExplainedFailure:
    seen = _as_seen(record, failure)
    if fails_only_when_observed(record):
        return seen
    if forked := _after_fork(record, failure, seen, cures):
        return forked
    if _was_crowded_out(record, failure, cures):
        return replace(seen, cause="memory", library=failure.called)
    cure = cures[0] if cures else ()
    if undone := _undone(record, cure) or counts.undone_by(record, cure):
        culprits = libraries_of(cure)
        return replace(
            seen, cause="state", library=failure.called, libraries=culprits, undone=undone
        )
    if overwritten := loading_causes.by_reinstalling(record, seen, cure):
        return overwritten
    if loading_causes.is_settled(failure):
        return loading_causes.by_facts(_with_victim(seen, failure))
    if cure and not failure.load:
        seen = replace(seen, swaps=swaps.telling(record, cure))
    proof = next((other for other in imports if other.library == failure.called), None)
    moved = failure_cures.moved_failure(record, failure.called)
    has_clash = moved or (proof and proof.context != "alone")
    if cure and (cure[-1].cause not in ("setting", "package") or not has_clash):
        cured = _cured_by(record, failure, seen, cures)
        if proof and cured.cause == "files" and cured.load:
            return replace(cured, working_order=proof.working_order)
        return cured
    if proof:
        bindings = copies.evidence(record, proof.libraries, failure.stack)
        return replace(
            proof,
            evidence=[*seen.evidence, *proof.evidence, *bindings],
            kind=seen.kind,
            step=seen.step,
            message=seen.message,
            stack=seen.stack,
            location=seen.location,
            load=seen.load,
        )
    if moved:
        return _of_clash(record, failure, seen, [moved.called or ""], failure.called)
    is_plain = seen.load and seen.load.problem != "older"  # most old copies do no harm
    return loading_causes.by_facts(_with_victim(seen, failure)) if is_plain else seen


def of_program(
    record: Record, watch: Watch, imports: list[ExplainedFailure]
) -> list[ExplainedFailure]:
    """`imports` failed when they were tried apart from the program."""
    first = program_failure(record) if record.command != "attach" else None
    cures = failure_cures.cures(record)
    if first and cures and len(parts := failure_cures.parts(cures[0])) > 1:
        failures = [failure_cures.failure_without(record, cures[0], part) for part in parts]
        return [
            _explained(record, failure or first, [], [part])
            for failure, part in zip(failures, parts)
        ]
    # Trials speak only for the first failure.
    is_first_alone = first and (runs_as_it_is(record, "unobserved") or not watch.failures)
    found: dict[object, ExplainedFailure] = {}
    for failure in [first] if first and is_first_alone else watch.failures:
        explained = _explained(record, failure, imports, cures)
        found.setdefault((explained.context, explained.library), explained)
    with_cause = [explained for explained in found.values() if explained.context != "program"]
    return with_cause or list(found.values())[:1]
