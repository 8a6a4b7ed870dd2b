"""The native code that a program's threads were found in."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ..words import file_name

Vectors = Literal["sse", "avx2", "avx512"]  # of x86-64, the oldest first
VECTORS: tuple[Vectors, ...] = ("sse", "avx2", "avx512")
Instruction = Literal["pause"] | Vectors

Activity = Literal[
    "work",
    "spin",  # polling for work
    "kernel",
    "gil",  # asleep in the queue for it
]


def is_interpreter(path: str) -> bool:
    return file_name(path).startswith(("python", "libpython3."))


class Code(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The time that the threads of one pool spent in one function, imports aside."""

    pid: int
    pool: int
    activity: Activity = "work"
    object: str = ""  # the file's path; empty for the kernel, and for code made at run time
    symbol: str = ""
    library: str | None = None  # null: the interpreter's or the system's
    seconds: float
    samples: int = 0
    vectors: Vectors | None = None  # the newest instructions among the samples, if many have any
    subnormal: float = 0  # of the samples that read the flag, those in which it was raised

    def __str__(self) -> str:
        if self.activity == "gil":
            return "waiting for the GIL"
        if self.activity == "kernel":
            return "the kernel"
        file = file_name(self.object)
        name = " in ".join(filter(None, [self.symbol, file])) or "code made at run time"
        return f"{name}, spinning" if self.activity == "spin" else name


def time_in(code: Iterable[Code]) -> float:
    return sum(one.seconds for one in code)


def by_function(code: Iterable[Code]) -> list[tuple[str, float]]:
    """Return each function's seconds over all pools and processes, the costliest first."""
    totals: dict[str, float] = defaultdict(float)
    for one in code:
        totals[str(one)] += one.seconds
    return sorted(totals.items(), key=lambda total: -total[1])
