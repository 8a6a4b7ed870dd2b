"""Idle workers of one pool burn the CPUs that the next library needs."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from . import _findings as shared
from ._knobs import Knobs

NAME = "spin"
PRIORITY = 40
BURNING = 0.25  # of a CPU
_PASSIVE: dict[str, str | None] = {"OMP_WAIT_POLICY": "PASSIVE"}
_NO_SPIN: dict[str, dict[str, str | None]] = {
    "openblas": {"OPENBLAS_THREAD_TIMEOUT": "4"},
    "gomp": _PASSIVE,
    "kmp": {"KMP_BLOCKTIME": "0"},
}


def _endless(experiment: Experiment) -> bool:
    return experiment.after.burn_at_rest - (experiment.before.burn_at_rest if experiment.before else 0) >= BURNING


def explains(experiment: Experiment) -> bool:
    return _endless(experiment) or (experiment.pattern == "alternating" and experiment.after.burn_after_call >= BURNING)


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    reported = set()
    for finding, lead in shared.from_slowdowns(NAME, slowed):
        culprit, victims = shared.culprit_title(record, finding.culprit), shared.victim_titles(record, finding)
        if _endless(lead):
            finding.title = f"{culprit}'s idle threads never stop spinning, and slow {victims}"
            finding.evidence = [f"Long after any call, idle threads still want {lead.after.burn_at_rest:.1f} CPUs"]
        else:
            finding.title = f"{culprit}'s idle threads spin after each call, and slow {victims} when calls alternate"
            finding.evidence = [f"After a call returns, idle threads still want {lead.after.burn_after_call:.1f} CPUs"]
        finding.evidence += [f"Spinning: {pool}" for pool in lead.after.burners]
        finding.evidence += shared.contention_evidence(lead.before, lead.after)
        reported.add(finding.culprit)
        yield finding
    for owner, (change, *_) in shared.changes_by_owner(record, "restless").items():
        if owner not in reported:  # burning a CPU for ever is harm enough, whoever else is there
            title = f"{record.environment.title(owner)}'s idle threads never stop spinning"
            evidence = [f"Long after any call, idle threads still want {change.after} CPUs"]
            yield shared.from_change(NAME, "error", change, title, evidence)


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    spinning = [name for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME") if name in knobs.variables]
    if spinning:
        yield Fix(env=dict.fromkeys(spinning, None) | _PASSIVE)
    general = {kind: Fix(env=_NO_SPIN[kind]) for kind in knobs.runtimes if kind in _NO_SPIN}
    # An OpenMP runtime is loaded because the library uses it; OpenBLAS may only have come with NumPy.
    yield from (fix for kind, fix in general.items() if kind != "openblas")
    yield from knobs.own(NAME)
    yield from (fix for kind, fix in general.items() if kind == "openblas")
    if len(general) > 1:
        yield Fix(env={name: value for fix in general.values() for name, value in fix.env.items()})
    yield from knobs.discovered("SPIN|BLOCKTIME|BUSY|ACTIVE_WAIT", "0")
    if knobs.runtimes:
        yield knobs.threadpool_limits(finding, 1, "openmp" if knobs.runtimes[0] in ("gomp", "kmp") else "blas")
    yield from knobs.thread_limits(1)
    yield Fix(env=_PASSIVE, usual=True)
