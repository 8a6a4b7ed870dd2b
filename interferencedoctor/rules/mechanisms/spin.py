"""Idle workers of one pool burn the CPUs that the next library needs, or that nobody does."""

from collections.abc import Iterator

from ...interventions import Variant
from ...interventions.variants import marked, variables
from ...model.code import Code, by_function, time_in
from ...model.findings import Experiment, Finding
from ...model.host import OPENMP
from ...model.record import Record
from ...model.watch import CALLERS, Watch
from .. import native, wording
from ..knobs import NO_SPIN, PASSIVE, SPIN_WORDS, Knobs, threadpool_limits
from ..mechanism import Evidence, Mechanism
from ..suspicions import Suspicion, suspect
from ..symptoms import spinning
from ..thresholds import BURNING, SUSTAINED, VICTIM_SHARE
from .oversubscription import crowding

NAME = "spin"

_FAINT_BURN, _PLAIN_BURN = 1.5, 4  # the CPU time of a pool's thread, over that of its callers
_SPINS, _PLAINLY_SPINS = 0.2, 0.35  # of a pool's own CPU time
_LONG_BURN = 1.0  # seconds for each thread; a few calls leave less than that behind


def _is_endless(experiment: Experiment) -> bool:
    usual = experiment.before.burn_at_rest if experiment.before else 0
    return experiment.after.burn_at_rest - usual >= BURNING


def explains(experiment: Experiment, record: Record) -> bool:
    after_calls = (
        experiment.pattern == "alternating" and experiment.after.burn_after_call >= BURNING
    )
    return after_calls or _is_endless(experiment)


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    """Look for spinning, unless a quota or a crowd explains why threads wait behind other pools."""
    watch = record.watch or Watch()
    crowded = crowding(record)
    if record.command == "attach":
        return [] if earlier or crowded else spinning.from_outside(record, watch)
    is_throttled = any(experiment.pattern == "quota" for experiment in earlier)
    if is_throttled or (crowded and crowded.after.callers > 1):
        return []
    return spinning.from_lines(record, watch)


def _title(record: Record, finding: Finding, lead: Experiment) -> str:
    culprit = wording.culprit_title(record, finding.culprit)
    victims = wording.victim_titles(record, finding)
    if _is_endless(lead):
        return f"{culprit}'s idle threads never stop spinning, and slow {victims}"
    if lead.location and lead.location == lead.victim_location and lead.victim != lead.culprit:
        return f"{culprit}'s idle threads spin while those of {victims} work, inside one call"
    if finding.victims == [finding.culprit]:
        return f"{culprit} has several pools, and the idle ones spin while another works"
    return f"{culprit}'s idle threads spin after each call, and slow {victims} when calls alternate"


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        finding.title = _title(record, finding, lead)
        if _is_endless(lead):
            when, cpus = "Long after any call", lead.after.burn_at_rest
        else:
            when, cpus = "After a call returns", lead.after.burn_after_call
        finding.evidence = [f"{when}, idle threads still want {cpus:.1f} CPUs"]
        finding.evidence += [
            f"The spinning threads are those of {pool}" for pool in lead.after.burners
        ]
        finding.evidence += _where_it_spins(record.watch or Watch())
        finding.evidence += wording.contention_evidence(lead.before, lead.after)
        yield finding
    # Burning a CPU for ever is harm enough, whoever else is there.
    for owner, (change, *_) in wording.changes_by_owner(record, "restless").items():
        title = f"{record.environment.title(owner)}'s idle threads never stop spinning"
        burn = f"Long after any call, idle threads still want {change.after} CPUs"
        yield wording.from_change(NAME, "error", change, title, [burn])


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record, knobs = evidence.record, Knobs.of(finding, evidence.record)
    in_force = [
        name
        for name in (*PASSIVE, "GOMP_SPINCOUNT", "KMP_BLOCKTIME")
        if name in record.environment.variables
    ]
    if in_force:
        yield variables({**dict.fromkeys(in_force), **PASSIVE})
    general = {kind: NO_SPIN[kind] for kind in knobs.runtimes if kind in NO_SPIN}
    # An OpenMP runtime is loaded because it is used; OpenBLAS may only have come with NumPy.
    yield from (variables(env) for kind, env in general.items() if kind != "openblas")
    yield from knobs.own(NAME)
    yield variables(general.get("openblas", {}))
    yield variables({name: value for env in general.values() for name, value in env.items()})
    yield from knobs.discovered(SPIN_WORDS, "0")
    if knobs.runtimes:
        api = "openmp" if knobs.runtimes[0] in OPENMP else "blas"
        yield threadpool_limits(finding, record, f"1, '{api}'")
    yield from knobs.thread_limits(1)
    yield marked(variables(PASSIVE), usual=True)


def _where_it_spins(watch: Watch) -> list[str]:
    whole = native.cpu_seconds(watch)
    spinning = by_function(native.doing(watch, "spin"))[:3]
    functions = [(name, seconds) for name, seconds in spinning if seconds >= VICTIM_SHARE * whole]
    return [f"{seconds / whole:.0%} of the CPU time is in {name}" for name, seconds in functions]


def _ways_to_rest(record: Record, owner: str, spinning: list[Code]) -> Iterator[Variant]:
    knobs, paths = Knobs(record, [owner]), {code.object for code in spinning}
    paths.update(record.environment.library(owner).runtimes)
    yield from knobs.own(NAME)
    for runtime in record.environment.runtimes:
        if runtime.path in paths:
            yield variables(NO_SPIN.get(runtime.kind, {}))
    yield from knobs.discovered(SPIN_WORDS, "0")
    yield from knobs.own_limits(1)


def _burn(record: Record, watch: Watch, number: int, owner: str) -> Iterator[Suspicion]:
    """Only a part of a polling loop shows in its instructions, so a pool counts as a whole."""
    awake = native.doing(watch, "work", "spin", "kernel")
    pool, own = watch.pool(number), [code for code in awake if code.pool == number]
    spinning = [code for code in own if code.activity == "spin"]
    callers = time_in(code for code in awake if (code.pid, code.pool) == (pool.pid, CALLERS))
    each = time_in(own) / max(pool.size, 1)
    if each < max(SUSTAINED, _FAINT_BURN * callers) or time_in(spinning) < _SPINS * time_in(own):
        return
    share = f"{time_in(own) / time_in(awake):.0%}"
    burns_much = each >= max(_LONG_BURN, _PLAIN_BURN * callers)
    finding = suspect(
        NAME,
        owner,
        "cpu",
        f"{record.environment.title(owner)}'s idle threads spin between calls, and burn CPU time",
        [f"Its threads use {share} of the program's CPU time", *_where_it_spins(watch)],
        culprit=owner,
        site=native.line_of(watch, owner),
        is_plain=burns_much and time_in(spinning) >= _PLAINLY_SPINS * time_in(own),
    )
    yield Suspicion(finding, list(_ways_to_rest(record, owner, spinning)))


def suspicions(evidence: Evidence) -> Iterator[Suspicion]:
    watch = evidence.record.watch or Watch()
    for number, pool in enumerate(watch.pools):
        if pool.owner:
            yield from _burn(evidence.record, watch, number, pool.owner)


MECHANISM = Mechanism(
    name=NAME,
    order=30,
    observe=observe,
    explains=explains,
    findings=findings,
    suspicions=suspicions,
    candidates=candidates,
)
