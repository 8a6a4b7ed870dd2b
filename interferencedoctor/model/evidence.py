"""What was seen: changed state, threads, timings and failures. `scan`, `run` and `attach` all record these."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .base import Interval, Location, Mask
from .scenario import Pattern, Scenario

Verdict = Literal["slower", "clear", "inconclusive"]
FailureKind = Literal["error", "crash", "hang", "spin", "flood", "wrong"]


class Change(Struct, frozen=True, kw_only=True):
    """One step changed something that the whole process shares."""

    kind: Literal["mask", "escape", "float", "variable", "signal", "dlopen", "count", "threads", "runtime", "restless"]
    subject: str = ""  # the variable, signal, runtime, or library whose thread count changed
    before: str | None = None
    after: str | None = None
    owner: str | None = None  # null: the user's own code
    step: str = ""
    chain: list[str] = []  # packages being imported at the time, outermost first
    location: Location | None = None
    at: float | None = None  # seconds since the program started
    pid: int | None = None
    scenario: Scenario | None = None


class Thread(Struct, frozen=True, kw_only=True):
    process: str
    tid: int
    name: str
    pool: str  # the step that created it, or its group where that is unknown
    mask: Mask
    # Shares of one CPU over the time watched.
    busy: float = 0
    waiting: float = 0
    idle_burn: float | None = None
    forced_switches: int = 0


class Conditions(Struct, frozen=True, kw_only=True):
    """What the victim's calls ran under."""

    mask: Mask = ""  # the caller's
    reach: Mask = ""  # of all the threads that did work
    threads: int | None = None  # as the victim reports it
    working: int = 0  # threads that did work
    demand: float = 0  # CPUs' worth of threads running or waiting to run
    waiting: float = 0  # the part of that demand spent waiting
    forced_switches: float = 0  # a second
    burn_after_call: float = 0  # CPUs that idle threads want right after a call of the culprit
    burn_at_rest: float = 0  # the same, long after any call
    burners: list[str] = []
    callers: int = 1
    throttled: float = 0  # the share of quota periods
    float_mode: str = "default"


class Block(Struct, frozen=True, omit_defaults=True):
    """One turn of one arm, in milliseconds per call."""

    calls: list[float]
    between: list[float] = []
    waiting: float = 0


class Pair(Struct, frozen=True):
    """Two processes timed in turns. `foreign` is the CPUs' worth of other load meanwhile."""

    control: list[Block]
    treatment: list[Block]
    foreign: float = 0


class Experiment(Struct, frozen=True, kw_only=True):
    """One victim's workload with and without a culprit. `observed`: seen in a program, not staged."""

    pattern: Pattern
    stage: Literal["screen", "confirm", "observed"]
    verdict: Verdict
    culprit: str | None
    victim: str | None
    workload: str
    trigger: str = ""
    suspects: list[str] = []
    slowdown: Interval | None = None
    before_ms: float | None = None
    after_ms: float | None = None
    tail_ms: tuple[float, float] | None = None  # 99th percentile, before and after
    blurred: bool = False
    before: Conditions | None = None
    after: Conditions = Conditions()
    pairs: list[Pair] = []
    scenario: Scenario | None = None
    location: Location | None = None
    victim_location: Location | None = None


class Failure(Struct, frozen=True, kw_only=True):
    """`together`: each library works alone. `program`: in the user's program, with no such proof."""

    context: Literal["alone", "together", "fork", "program"] = "alone"
    kind: FailureKind
    library: str | None  # whose step failed
    step: str
    message: str
    stack: list[str] = []  # innermost first
    libraries: list[str] = []  # the smallest set, in the order that fails
    working_order: list[str] | None = None
    orders_tried: int = 0
    evidence: list[str] = []
    scenario: Scenario | None = None
    location: Location | None = None

    @property
    def summary(self) -> str:
        verbs = {"error": "fails", "crash": "crashes", "hang": "hangs", "spin": "never returns"}
        return (verbs | {"flood": "floods its output", "wrong": "gives another answer"})[self.kind]
