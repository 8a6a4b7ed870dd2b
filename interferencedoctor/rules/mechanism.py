"""What a mechanism's file offers, and what its rule is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..interventions import Variant
from ..model.base import Gap
from ..model.findings import Experiment, ExplainedFailure, Finding
from ..model.record import Record
from .suspicions import Suspicion


@dataclass(frozen=True)
class Evidence:
    record: Record
    experiments: list[Experiment]
    failures: list[ExplainedFailure]
    slowed: list[Experiment]  # those that show harm, and that this mechanism explains


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    name: str
    findings: Callable[[Evidence], Iterable[Finding]] = _nothing
    # The signs in a program that works, which only whole runs with a cure can prove to be waste.
    suspicions: Callable[[Evidence], Iterable[Suspicion]] = _nothing
    # Narrowest first. A guess costs only the time to try it, since nothing is recommended untried.
    candidates: Callable[[Finding, Evidence], Iterable[Variant]] = _nothing
    # What one of its findings leaves unknown.
    gaps: Callable[[Finding, Evidence], Iterable[Gap]] = _nothing
    # The slowdowns that show in a watched program, given those that earlier mechanisms saw.
    observe: Callable[[Record, list[Experiment]], Iterable[Experiment]] = _nothing
    # Whether a slowdown bears its marks. The lowest `order` is asked first,
    # so that a cause comes before its effects.
    explains: Callable[[Experiment, Record], bool] | None = None
    order: int = 100
    breaks: bool = False  # its findings that have no measurement are failures
    budget: bool = False  # it slows every line, and its cure is a thread budget
    last_resort: bool = False  # said only of a program about which nothing else is
