"""Candidate fixes for a finding, and the order in which tried ones are shown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .mechanisms import MECHANISMS
from .mechanisms._knobs import Knobs
from .model.probe import Probe
from .model.report import Finding, Record
from .model.scenario import Fix

_BEST_FIRST = ("verified", "partial", "untested", "ineffective", "harmful")


def candidates(finding: Finding, record: Record, probes: Mapping[str, Probe]) -> list[Fix]:
    """Untested, narrowest first, with the usual remedies last. One that is already in force is no candidate."""
    propose = getattr(MECHANISMS[finding.mechanism], "remedies", None)
    if propose is None:
        return list(finding.fixes)
    knobs = Knobs(record, probes, [finding.culprit] if finding.culprit else finding.suspects)
    unique: dict[object, Fix] = {}
    for fix in propose(finding, knobs):
        if fix.code or any(knobs.variables.get(name) != value for name, value in fix.env.items()):
            unique.setdefault(fix.key, fix)
    return sorted(unique.values(), key=lambda fix: fix.usual)


def ranked(fixes: Iterable[Fix]) -> list[Fix]:
    return sorted(fixes, key=lambda fix: _BEST_FIRST.index(fix.status))
