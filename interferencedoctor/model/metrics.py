"""What is measured of a trial, and what a comparison tries to make better."""

from typing import Literal

from msgspec import Struct

from .base import Interval, Location

Metric = Literal[
    "failure",  # whether it fails
    "state",  # whether a library's change to the process is still there
    "seconds",  # the clock's time of the whole program, or of its client
    "loop",  # the time of one iteration of a long job's steady loop
    "cpu",  # the CPU time of the whole program, or of one such iteration
    "memory",  # the most that its processes hold at once
    "figure",  # the number that --metric finds in the output
    "line",  # the time of one hit of a line, or of all the repeated lines
    "calls",  # the time of a worker's calls, taken in turns with its twin's
]
Resource = Literal["time", "cpu", "memory"]


def gain_in(metric: Metric) -> str:
    """Return the words that follow a ratio such as 2x."""
    words = {
        "figure": "as good by the figure of --metric",
        "cpu": "less CPU time",
        "memory": "less memory",
    }
    return words.get(metric, "as fast")


class Pace(Struct, frozen=True):
    """Some iterations of a long job's loop, after its start-up and its first few."""

    iterations: int = 0
    seconds: float = 0
    cpu: float = 0


class Metrics(Struct, frozen=True, omit_defaults=True):
    seconds: float = 0  # of the program, or of the client of --load
    cpu: float = 0  # seconds, over all the program's processes
    figure: float | None = None  # what --metric found
    memory_mb: float = 0  # the most that all its processes held at once; shared pages count once
    foreign: float = 0  # CPUs' worth of other load meanwhile
    kernel: float = 0  # the part of `cpu` that was spent there
    faults: int = 0  # of pages
    pace: Pace | None = None  # if its loop was counted


class Work(Struct, frozen=True, omit_defaults=True):
    """What a trial got done. A cure must leave this as it is."""

    tests_passed: int = 0
    tests_failed: int = 0  # errors too
    tests_skipped: int = 0
    children_passed: int = 0  # Python children that ended with status 0
    children_failed: int = 0  # those that ended with another, and that the program did not stop
    files: list[str] = []  # written and not empty, without caches and temporary files
    missed_line: bool = False  # it never reached the line at which the program fails
    answers: dict[str, float | None] = {}  # by library, a digest of what its workload computed


class Objective(Struct, frozen=True, omit_defaults=True):
    """What makes one trial better than another.

    Every objective is guarded: no slower by the clock, no new failure, and the same work.
    """

    metric: Metric = "seconds"
    higher_is_better: bool = False
    least_effect: float = 1.1  # a smaller ratio does not matter
    location: Location | None = None  # for `line`; null stands for all the repeated lines
    pattern: str = ""  # that of --metric, whose figure stands for the speed

    @property
    def saves(self) -> bool:
        """Whether it is about something other than speed, which must then stay the same."""
        return self.metric in ("cpu", "memory")


class Gain(Struct, frozen=True, kw_only=True):
    """The whole program without and with a cure: means over pairs of unobserved runs."""

    before: Metrics
    after: Metrics
    ratio: Interval | None  # how many times better; null with too few pairs
    pairs: int
    metric: Metric = "seconds"  # that the ratio is of
