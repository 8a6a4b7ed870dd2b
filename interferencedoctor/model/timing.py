"""Timed calls, and the conditions that they ran under."""

from msgspec import Struct

from .base import Mask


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
    burners: list[str] = []  # their pools
    callers: int = 1
    throttled: float = 0  # the share of quota periods
    float_mode: str = "default"


class Block(Struct, frozen=True, omit_defaults=True):
    """One turn of one arm, in milliseconds per call."""

    calls: list[float]
    between: list[float] = []
    waiting: float = 0  # CPUs' worth of its threads that waited to run


class Pair(Struct, frozen=True):
    """Two processes timed in turns."""

    control: list[Block]
    treatment: list[Block]
    foreign: float = 0  # CPUs' worth of other load meanwhile
    demand: float = 0  # CPUs that the control wanted
    retimed: bool = False  # it got more turns because of what its first ones showed
