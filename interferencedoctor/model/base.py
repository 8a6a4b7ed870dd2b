"""Small values that the other parts of the model share."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
# The kernel's notation, 0-3,8. Bounded, because a loaded report is expanded into sets of CPUs.
Mask = Annotated[
    str, Meta(pattern=r"^(\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*)?$", max_length=20000)
]


class Interval(Struct, frozen=True):
    """A ratio of latencies, with its 95% interval."""

    ratio: float
    low: float
    high: float

    def __str__(self) -> str:
        figures = self.ratio, self.low, self.high
        ratio, low, high = (f"{figure:.{2 if figure < 10 else 0}f}" for figure in figures)
        if self.high > 5 * self.ratio:
            return f"{ratio}x (at least {low}x)"
        return f"{ratio}x ({low}-{high})"


class Location(Struct, frozen=True, omit_defaults=True):
    file: str
    line: int
    cell: int | None = None  # of a notebook, from 1, counting cells of text too

    @property
    def within_file(self) -> str:
        return f"cell {self.cell}, line {self.line}" if self.cell else f"line {self.line}"

    def __str__(self) -> str:
        return (
            f"{self.file}:cell {self.cell}:{self.line}" if self.cell else f"{self.file}:{self.line}"
        )


class Gap(Struct, frozen=True):
    """A check that was not made, or gave no answer.

    `could_hide` is the worst that it might have found.
    """

    check: str
    reason: str
    could_hide: Severity = "error"
