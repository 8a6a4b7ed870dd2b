"""What the searches among settings and among packages had to choose from, and what they chose."""

from typing import Literal

from msgspec import Struct

from ..interventions import Variant


class Tuning(Struct, kw_only=True):
    settings: list[Variant]
    best: Variant = ()  # so far


class PackageDifference(Struct, frozen=True):
    """A package that differs between two sides. A version is null on the side that lacks it."""

    name: str
    good: str | None
    bad: str | None
    build: str = ""  # the good side's, as a requirement, where its version does not name it

    def __str__(self) -> str:
        if self.good == self.bad:
            return f"{self.name} {self.good} -> another build of {self.bad}"
        return f"{self.name} {self.good or 'absent'} -> {self.bad or 'absent'}"


class Bisection(Struct, kw_only=True):
    moves: list[PackageDifference] = []
    untried: list[str] = []  # differences that no throwaway environment can have
    symptom: Literal["failure", "slowdown"] | None = None
    # What the search settled on.
    guilty: list[str] = []
    companions: list[str] = []  # they must move with the guilty ones
    pinned: list[str] = []  # to be put back on the bad side
    releases: list[str] = []  # of the first guilty package, from the good one to the bad one
