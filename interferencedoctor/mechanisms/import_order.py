"""Each library works alone; together, in some order, they fail, crash or hang."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from . import _findings as shared
from ._knobs import Knobs, import_first
from .duplicate_runtime import claims
from .environment import restored_variables

NAME = "import-order"


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for failure in record.failures:
        if failure.context in ("together", "program") and not (claims(record, failure) or shared.is_solitary(failure)):
            finding = shared.from_failure(NAME, record, failure)
            if failure.orders_tried and not failure.working_order:
                finding.advice = ["Keep these libraries in separate processes, or install versions that agree."]
            yield finding


def remedies(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    for failure in knobs.record.failures:
        if shared.from_failure(NAME, knobs.record, failure).id == finding.id and len(failure.libraries) > 1:
            yield import_first(knobs, failure.working_order or failure.libraries[::-1])
    yield from knobs.own(NAME)
    yield from restored_variables(finding, knobs)
